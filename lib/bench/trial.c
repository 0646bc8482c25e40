#include "bench/trial.h"

#include <math.h>

#include "os/sys.h"

#define BATCH_NS TKP_MS
#define STACK_SHIFT_MAX 4096
#define GROWTH_MAX 10
#define CALIBRATION_GAP_NS (100 * TKP_MS)
#define PACE_DRIFT_MAX 0.2
/* A benchmark that has shown no frames is traced only now and then. */
#define ROUNDS_A_RETRACE 16

static void run_step(const struct trial *trial, enum tickprof_abi_bench_kind kind,
		     struct tickprof_bench *bench)
{
	if (trial->benchmark->steps[kind])
		trial->benchmark->steps[kind]->step(bench);
}

static uint64_t warm_up(struct harness *harness, struct subject *subject, bool traced,
			uint64_t length_ns)
{
	uint64_t end_ns = tkp_now_ns() + length_ns;
	uint64_t batch = 1;

	for (;;) {
		uint64_t start_ns = tkp_now_ns();
		uint64_t took_ns;

		harness_run(harness, subject, batch, traced);
		took_ns = tkp_now_ns() - start_ns + 1;
		batch = tkp_max(tkp_min(tkp_mul_div(batch, BATCH_NS, took_ns), batch * GROWTH_MAX),
				1);
		if (took_ns >= BATCH_NS / 2 && start_ns + took_ns >= end_ns)
			return batch;
	}
}

void trial_add_variant(struct trial *trial, const bench_part *variant, int64_t parameter,
		       struct result *result, uint64_t warm_up_ns, uint64_t batch)
{
	const bench_part *reset = trial->benchmark->steps[TICKPROF_BENCH_RESET_];
	struct variant_run *variant_run = &ARRAY_PUSH(&trial->variant_runs);

	variant_run->subject = (struct subject){ variant->loop,
						 reset ? reset->step : NULL,
						 { .parameter = parameter } };
	variant_run->result = result;
	span_add(result, NO_SPAN, string_from(result->name));
	result->spans.items->file = string_from(variant->file);
	result->spans.items->line = variant->line;
	run_step(trial, TICKPROF_BENCH_SETUP_, &variant_run->subject.bench);
	for (int traced = 0; traced < 2; traced++) {
		uint64_t chosen =
			warm_up(trial->harness, &variant_run->subject, traced, warm_up_ns / 2);

		variant_run->batch[traced] = batch ? batch : chosen;
	}
}

static double value_of(const struct harness *harness, const struct tickprof_span_node *node,
		       size_t metric, uint64_t iterations, bool traced)
{
	const struct tickprof_metric *kind = metric_at(&harness->metrics, metric);
	double result = (double)node->results[metric];
	double value = (result - harness_cost(harness, node, metric, traced)) / (double)iterations;

	if (node->results[metric] == TICKPROF_UNAVAILABLE)
		return NAN;
	if (kind->flags & TICKPROF_METRIC_LEVEL)
		return result;
	return result >= 0 ? fmax(value, 0) : value;
}

/* Frames with one name are one span, wherever they are in the source. */
static void take_node(const struct harness *harness, struct result *result, size_t number,
		      const struct tickprof_span_node *node, uint64_t iterations)
{
	struct span_result *span = &result->spans.items[number];

	span->calls += node->calls;
	span->cost += harness_cost(harness, node, 0, number > 0) / (double)iterations;
	for (size_t at = 0; at < harness->metrics.count; at++) {
		double value = value_of(harness, node, at, iterations, number > 0);
		double *slot = &ARRAY_AT(&span->values[at], result->paces.count);

		if (!(metric_at(&harness->metrics, at)->flags & TICKPROF_METRIC_LEVEL))
			*slot += value;
		else if (*slot == 0 || value > *slot)
			*slot = value;
	}
}

static void take_spans(const struct harness *harness, struct result *result, size_t parent,
		       const struct tickprof_span_node *node, uint64_t iterations)
{
	for (; node; node = node->next_sibling) {
		string_id name = string_from(node->name);
		size_t span = span_find(result, parent, name);

		if (span == NO_SPAN) {
			span = span_add(result, parent, name);
			result->spans.items[span].file = string_from(node->file);
			result->spans.items[span].line = node->line;
		}
		take_node(harness, result, span, node, iterations);
		take_spans(harness, result, span, node->first_child, iterations);
	}
}

static void trace(struct harness *harness, struct variant_run *variant_run)
{
	struct result *result = variant_run->result;
	uint64_t batch = variant_run->batch[true];
	const struct tickprof_span_node *root =
		harness_run(harness, &variant_run->subject, batch, true);
	double whole = value_of(harness, root, 0, batch, true);

	/* The frames of other fibers are siblings of the root. */
	for (const struct tickprof_span_node *node = root->next_sibling; node;
	     node = node->next_sibling)
		whole += value_of(harness, node, 0, batch, true);
	ARRAY_PUSH(&result->traced) = whole;
	take_spans(harness, result, 0, root->first_child, batch);
	take_spans(harness, result, 0, root->next_sibling, batch);
	result->traced_iterations += batch;
	result->dropped_spans += tickprof_collector_summary_get(harness->collector)->dropped_spans;
}

/* A span that did not occur in a round has 0 for it. */
static void fill_gaps(const struct harness *harness, struct result *result)
{
	for (size_t span = 0; span < result->spans.count; span++) {
		for (size_t at = 0; at < harness->metrics.count; at++)
			(void)ARRAY_AT(&result->spans.items[span].values[at], result->paces.count);
	}
}

static double begin_turn(struct trial *trial)
{
	double pace = measure_pace();

	if (tkp_now_ns() - trial->calibrated_ns < CALIBRATION_GAP_NS &&
	    fabs(pace - trial->calibrated_pace) < PACE_DRIFT_MAX * pace)
		return pace;
	harness_calibrate(trial->harness);
	trial->calibrated_ns = tkp_now_ns();
	trial->calibrated_pace = pace;
	return pace;
}

static void run_half(struct harness *harness, struct variant_run *variant_run, bool traced)
{
	struct result *result = variant_run->result;
	uint64_t batch = variant_run->batch[false];

	if (!traced) {
		take_node(harness, result, 0,
			  harness_run(harness, &variant_run->subject, batch, false), batch);
		result->iterations += batch;
	} else if (result->spans.count > 1 || result->paces.count % ROUNDS_A_RETRACE == 0) {
		trace(harness, variant_run);
	}
}

/* The caller randomizes the order of the halves, since periodic work could otherwise always fall in
 * the same one. */
__attribute__((noinline)) static void run_variants(struct trial *trial, bool traced_first)
{
	for (size_t at = 0; at < trial->variant_runs.count; at++) {
		struct variant_run *variant_run = &trial->variant_runs.items[at];
		struct result *result = variant_run->result;
		double paces[3] = { begin_turn(trial) };

		run_half(trial->harness, variant_run, traced_first);
		paces[1] = measure_pace();
		run_half(trial->harness, variant_run, !traced_first);
		paces[2] = measure_pace();
		fill_gaps(trial->harness, result);
		ARRAY_PUSH(&result->paces) = mean_of(&(struct values){ paces, 3, 3 });
		result->bytes = variant_run->subject.bench.bytes;
		result->items = variant_run->subject.bench.items;
	}
}

/* The stack's offset within a page is arbitrary, and changes the speed of some code by a tenth. So
 * each round uses a random offset. */
void trial_round(struct trial *trial)
{
	uint64_t noise = tkp_mix(tkp_now_ns());
	char *volatile shift = __builtin_alloca(1 + noise % STACK_SHIFT_MAX);

	run_variants(trial, noise >> 63);
	(void)shift;
}

void trial_end(struct trial *trial)
{
	for (size_t at = 0; at < trial->variant_runs.count; at++)
		run_step(trial, TICKPROF_BENCH_TEARDOWN_,
			 &trial->variant_runs.items[at].subject.bench);
	free(trial->variant_runs.items);
}
