#include "bench/rig.h"

#include <math.h>

#include "base/sys.h"
#include "common/fail.h"

#define CALIBRATIONS 7
#define SPANS_A_CALIBRATION 16
#define PACE_STEPS 600

void rig_open(struct rig *rig, const char *metrics, const struct tickprof_metric *const *own)
{
	struct tickprof_collector_opts opts = TICKPROF_COLLECTOR_OPTS_INIT;
	const struct tickprof_collector_summary *summary;
	int error;

	opts.mode = TICKPROF_COLLECT_TREE;
	opts.capacity = 4096;
	opts.metrics = metrics;
	opts.own_metrics = own;
	error = tickprof_collector_create(&opts, &rig->collector);
	if (error == -EINVAL)
		exit(STATUS_USAGE);
	if (!error)
		error = tickprof_collector_attach(rig->collector);
	if (error)
		fail("cannot attach a collector: %s", strerror(-error));
	tickprof_collector_pause(rig->collector);
	summary = tickprof_collector_summary_get(rig->collector);
	rig->metrics = (struct metrics){ summary->metric_count, summary->metrics };
	rig->root = tickprof_method_register("[iteration]", NULL, 0);
}

void rig_close(struct rig *rig)
{
	tickprof_collector_destroy(rig->collector);
}

static void run_batch(struct rig *rig, struct subject *subject, uint64_t iterations, bool traced)
{
	unsigned depth = tickprof_depth();

	tickprof_collector_resume(rig->collector);
	tickprof_push(rig->root);
	if (!traced)
		tickprof_collector_pause(rig->collector);
	subject->loop(&subject->bench, iterations);
	if (!traced)
		tickprof_collector_resume(rig->collector);
	tickprof_pop_to(depth);
	tickprof_collector_pause(rig->collector);
}

const struct tickprof_span_node *rig_run(struct rig *rig, struct subject *subject,
					 uint64_t iterations, bool traced)
{
	const struct tickprof_span_node *root;

	tickprof_collector_clear(rig->collector);
	if (!subject->reset)
		run_batch(rig, subject, iterations, traced);
	for (; subject->reset && iterations > 0; iterations--) {
		subject->reset(&subject->bench);
		run_batch(rig, subject, 1, traced);
	}
	root = tickprof_collector_tree(rig->collector);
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

void rig_calibrate(struct rig *rig)
{
	struct subject nothing = { .loop = loop_over_nothing, .reset = do_nothing };
	struct subject frames = { .loop = loop_over_empty_frames };
	double bare[TICKPROF_METRICS_MAX][CALIBRATIONS];
	double inner[TICKPROF_METRICS_MAX][CALIBRATIONS];
	double outer[TICKPROF_METRICS_MAX][CALIBRATIONS];

	for (size_t try = 0; try < CALIBRATIONS; try++) {
		const struct tickprof_span_node *root =
			rig_run(rig, &nothing, SPANS_A_CALIBRATION, false);

		for (size_t at = 0; at < rig->metrics.count; at++)
			bare[at][try] = each_of(root->results[at]);
		root = rig_run(rig, &frames, SPANS_A_CALIBRATION, true);
		for (size_t at = 0; at < rig->metrics.count; at++) {
			inner[at][try] = each_of(root->first_child->results[at]);
			outer[at][try] =
				each_of(root->results[at]) - inner[at][try] / SPANS_A_CALIBRATION;
		}
	}
	for (size_t at = 0; at < rig->metrics.count; at++) {
		rig->costs.bare[at] = take_median(bare[at]);
		rig->costs.inner[at] = take_median(inner[at]);
		rig->costs.outer[at] = take_median(outer[at]);
	}
}

double rig_cost(const struct rig *rig, const struct tickprof_span_node *node, size_t metric,
		bool traced)
{
	const struct costs *costs = &rig->costs;

	if (metric_at(&rig->metrics, metric)->flags & TICKPROF_METRIC_LEVEL)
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
