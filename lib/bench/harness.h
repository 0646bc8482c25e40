/* The collector that benchmarks run under, and what its measuring costs. Between batches it is
 * paused, so set-up is not seen. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "bench/registry.h"
#include "bench/result.h"

/* The overhead of measuring, in each metric. */
struct costs {
	double bare[TICKPROF_METRICS_MAX];  /* what an empty bare batch shows */
	double inner[TICKPROF_METRICS_MAX]; /* what an empty span shows */
	double outer[TICKPROF_METRICS_MAX]; /* what it adds to those around it */
};

struct harness {
	struct tickprof_collector *collector;
	struct metrics metrics;
	tickprof_method_id root;
	struct costs costs;
};

struct subject {
	void (*loop)(struct tickprof_bench *bench, uint64_t iterations);
	void (*reset)(struct tickprof_bench *bench); /* may be NULL */
	struct tickprof_bench bench;
};

void harness_open(struct harness *harness, const char *metrics,
		  const struct tickprof_metric *const *own);
void harness_close(struct harness *harness);
/* The costs follow the machine's speed, so this is worth repeating. */
void harness_calibrate(struct harness *harness);

/* The tree is valid until the next call. Its root stands for the iterations; unless they are
 * `traced`, it has no children. */
const struct tickprof_span_node *harness_run(struct harness *harness, struct subject *subject,
					     uint64_t iterations, bool traced)
	__attribute__((returns_nonnull));
/* The part of a node's result that is the cost of measuring. */
double harness_cost(const struct harness *harness, const struct tickprof_span_node *node,
		    size_t metric, bool traced);

/* Nanoseconds for a fixed piece of work that fills the processor's pipelines. It shows when the
 * core is slowed, or shared with another thread. */
double measure_pace(void);

#endif
