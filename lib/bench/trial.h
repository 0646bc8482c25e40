/* Measures a benchmark's variants with one parameter, in turns, so that they meet the same noise.
 */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench/harness.h"

struct contender {
	struct subject subject;
	struct result *result;
	uint64_t batch[2]; /* iterations in a round: bare, and traced */
};

struct trial {
	struct harness *harness;
	const struct benchmark *benchmark;
	ARRAY(struct contender) contenders;
	uint64_t calibrated_ns;
	double calibrated_pace;
};

/* Runs the set-up and the warm-up. A `batch` of 0 is chosen to last about a millisecond. */
void trial_enter(struct trial *trial, const bench_part *variant, int64_t parameter,
		 struct result *result, uint64_t warm_up_ns, uint64_t batch);
void trial_round(struct trial *trial);
/* Runs the teardown. */
void trial_end(struct trial *trial);

#endif
