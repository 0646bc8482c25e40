/* A trial measures a benchmark's variants with one parameter. Their rounds are interleaved, so that
 * they see the same noise. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench/harness.h"

struct variant_run {
	struct subject subject;
	struct result *result;
	uint64_t batch[2]; /* iterations in a round: bare, and traced */
};

struct trial {
	struct harness *harness;
	const struct benchmark *benchmark;
	ARRAY(struct variant_run) variant_runs;
	uint64_t calibrated_ns;
	double calibrated_pace;
};

/* Runs the set-up and the warm-up. A `batch` of 0 is chosen to last about a millisecond. */
void trial_add_variant(struct trial *trial, const bench_part *variant, int64_t parameter,
		       struct result *result, uint64_t warm_up_ns, uint64_t batch);
void trial_round(struct trial *trial);
/* Runs the teardown. */
void trial_end(struct trial *trial);

#endif
