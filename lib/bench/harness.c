#include "bench/harness.h"

#include <math.h>

#include "common/fail.h"
#include "os/sys.h"

#define CALIBRATIONS 7
#define SPANS_A_CALIBRATION 16
#define PACE_STEPS 600

void harness_open(struct harness *harness, const char *metrics,
		  const struct tickprof_metric *const *own)
{
	struct tickprof_collector_opts opts = TICKPROF_COLLECTOR_OPTS_INIT;
	const struct tickprof_collector_summary *summary;
	int error;

	opts.mode = TICKPROF_COLLECT_TREE;
	opts.capacity = 4096;
	opts.metrics = metrics;
	opts.own_metrics = own;
	error = tickprof_collector_create(&opts, &harness->collector);
	if (error == -EINVAL)
		exit(STATUS_USAGE);
	if (!error)
		error = tickprof_collector_attach(harness->collector);
	if (error)
		fail("cannot attach a collector: %s", strerror(-error));
	tickprof_collector_pause(harness->collector);
	summary = tickprof_collector_summary_get(harness->collector);
	harness->metrics = (struct metrics){ summary->metric_count, summary->metrics };
	harness->root = tickprof_method_register("[iteration]", NULL, 0);
}

void harness_close(struct harness *harness)
{
	tickprof_collector_destroy(harness->collector);
}

static void run_batch(struct harness *harness, struct subject *subject, uint64_t iterations,
		      bool traced)
{
	unsigned depth = tickprof_depth();

	tickprof_collector_resume(harness->collector);
	tickprof_push(harness->root);
	if (!traced)
		tickprof_collector_pause(harness->collector);
	subject->loop(&subject->bench, iterations);
	if (!traced)
		tickprof_collector_resume(harness->collector);
	tickprof_pop_to(depth);
	tickprof_collector_pause(harness->collector);
}

const struct tickprof_span_node *harness_run(struct harness *harness, struct subject *subject,
					     uint64_t iterations, bool traced)
{
	const struct tickprof_span_node *root;

	tickprof_collector_clear(harness->collector);
	if (!subject->reset)
		run_batch(harness, subject, iterations, traced);
	for (; subject->reset && iterations > 0; iterations--) {
		subject->reset(&subject->bench);
		run_batch(harness, subject, 1, traced);
	}
	root = tickprof_collector_tree(harness->collector);
	if (!root)
		fail("a benchmark has left the thread without its collector, as a fork does");
	return root;
}

static void do_nothing(struct tickprof_bench *bench)
{
	(void)bench;
}

static void loop_over_nothing(struct tickprof_bench *bench, uint64_t iterations)
{
	(void)bench;
	(void)iterations;
}

static void loop_over_empty_frames(struct tickprof_bench *bench, uint64_t iterations)
{
	(void)bench;
	for (; iterations > 0; iterations--) {
		TICKPROF_SCOPE("[calibration]");
	}
}

static double each_of(int64_t result)
{
	return result == TICKPROF_UNAVAILABLE ? NAN : (double)result / SPANS_A_CALIBRATION;
}

static double take_median(double tries[static CALIBRATIONS])
{
	double median = median_of(&(struct values){ tries, CALIBRATIONS, CALIBRATIONS });

	return isnan(median) ? 0 : median;
}

void harness_calibrate(struct harness *harness)
{
	struct subject nothing = { .loop = loop_over_nothing, .reset = do_nothing };
	struct subject frames = { .loop = loop_over_empty_frames };
	double bare[TICKPROF_METRICS_MAX][CALIBRATIONS];
	double inner[TICKPROF_METRICS_MAX][CALIBRATIONS];
	double outer[TICKPROF_METRICS_MAX][CALIBRATIONS];

	for (size_t try = 0; try < CALIBRATIONS; try++) {
		const struct tickprof_span_node *root =
			harness_run(harness, &nothing, SPANS_A_CALIBRATION, false);

		for (size_t at = 0; at < harness->metrics.count; at++)
			bare[at][try] = each_of(root->results[at]);
		root = harness_run(harness, &frames, SPANS_A_CALIBRATION, true);
		for (size_t at = 0; at < harness->metrics.count; at++) {
			inner[at][try] = each_of(root->first_child->results[at]);
			outer[at][try] =
				each_of(root->results[at]) - inner[at][try] / SPANS_A_CALIBRATION;
		}
	}
	for (size_t at = 0; at < harness->metrics.count; at++) {
		harness->costs.bare[at] = take_median(bare[at]);
		harness->costs.inner[at] = take_median(inner[at]);
		harness->costs.outer[at] = take_median(outer[at]);
	}
}

double harness_cost(const struct harness *harness, const struct tickprof_span_node *node,
		    size_t metric, bool traced)
{
	const struct costs *costs = &harness->costs;

	if (metric_at(&harness->metrics, metric)->flags & TICKPROF_METRIC_LEVEL)
		return 0;
	return (double)node->calls * (traced ? costs->inner : costs->bare)[metric] +
	       (double)node->descendants * costs->outer[metric];
}

/* Instructions that do nothing are limited only by the decoder, which two threads on a core must
 * share. In assembly, it is the same work however the library was compiled. */
double measure_pace(void)
{
	uint64_t start_ns = tkp_now_ns();

	for (unsigned step = 0; step < PACE_STEPS; step++)
		__asm__ volatile(".rept 512\n\tnop\n\t.endr");
	return (double)(tkp_now_ns() - start_ns);
}
