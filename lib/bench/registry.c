#include "bench/registry.h"

#include "common/fail.h"

#define PARAMETERS_MAX 10000

static ARRAY(bench_part) parts;
static struct registry registry;

void tickprof_abi_bench_add(const struct tickprof_abi_bench_part *part)
{
	ARRAY_PUSH(&parts) = *part;
}

static _Noreturn void reject(const bench_part *part, const char *problem)
{
	fail("%s:%u: benchmark \"%s\" %s", part->file, part->line, part->name, problem);
}

static struct benchmark *find(const char *name)
{
	for (size_t at = 0; at < registry.benchmarks.count; at++) {
		if (strcmp(registry.benchmarks.items[at].name, name) == 0)
			return &registry.benchmarks.items[at];
	}
	return NULL;
}

static void add_variant(const bench_part *part)
{
	struct benchmark *benchmark = find(part->name);

	if (!benchmark) {
		benchmark = &ARRAY_PUSH(&registry.benchmarks);
		benchmark->name = part->name;
	}
	for (size_t at = 0; at < benchmark->variants.count; at++) {
		if (strcmp(benchmark->variants.items[at]->variant, part->variant) == 0)
			reject(part, "is defined twice");
	}
	ARRAY_PUSH(&benchmark->variants) = part;
}

static void add_parameter(struct benchmark *benchmark, const bench_part *part, int64_t value)
{
	for (size_t at = 0; at < benchmark->parameters.count; at++) {
		if (benchmark->parameters.items[at] == value)
			return;
	}
	if (benchmark->parameters.count == PARAMETERS_MAX)
		reject(part, "has more than 10,000 parameters");
	ARRAY_PUSH(&benchmark->parameters) = value;
}

static void add_range(struct benchmark *benchmark, const bench_part *part)
{
	const int64_t *given = part->data;
	bool multiplies = part->kind == TICKPROF_BENCH_RANGE_;
	int64_t last = given[1];
	int64_t step = given[2];

	if (given[0] > last || step < 1 || (multiplies && (given[0] < 0 || step < 2)))
		reject(part, "has a range that does not lead from its first value to its last");
	for (int64_t value = given[0]; value < last;) {
		add_parameter(benchmark, part, value);
		if (multiplies && value == 0)
			value = 1;
		else if (multiplies ? __builtin_mul_overflow(value, step, &value)
				    : __builtin_add_overflow(value, step, &value))
			break;
	}
	add_parameter(benchmark, part, last);
}

static void add_detail(const bench_part *part)
{
	struct benchmark *benchmark = find(part->name);

	if (!benchmark)
		reject(part, "has no TICKPROF_BENCH or TICKPROF_BENCH_VARIANT");
	if (part->kind <= TICKPROF_BENCH_TEARDOWN_) {
		if (benchmark->steps[part->kind])
			reject(part, "has such a block already");
		benchmark->steps[part->kind] = part;
	} else if (part->kind == TICKPROF_BENCH_LIST_) {
		for (size_t at = 0; at < part->count; at++)
			add_parameter(benchmark, part, ((const int64_t *)part->data)[at]);
	} else {
		add_range(benchmark, part);
	}
}

/* Constructors need not run in the order of the source. */
static int by_place(const void *left, const void *right)
{
	const bench_part *a = left;
	const bench_part *b = right;

	if (strcmp(a->file, b->file) != 0)
		return strcmp(a->file, b->file);
	return a->line != b->line ? compare_descending(b->line, a->line)
				  : strcmp(a->variant, b->variant);
}

const struct registry *registry_assemble(void)
{
	ARRAY_SORT(&parts, by_place);
	for (size_t at = 0; at < parts.count; at++) {
		if (parts.items[at].kind == TICKPROF_BENCH_LOOP_)
			add_variant(&parts.items[at]);
	}
	for (size_t at = 0; at < parts.count; at++) {
		const bench_part *part = &parts.items[at];

		if (part->kind > TICKPROF_BENCH_METRIC_)
			reject(part, "needs a later libtickprof-bench");
		if (part->kind == TICKPROF_BENCH_METRIC_)
			ARRAY_PUSH(&registry.metrics) = part->data;
		else if (part->kind != TICKPROF_BENCH_LOOP_)
			add_detail(part);
	}
	ARRAY_PUSH(&registry.metrics) = NULL;
	return &registry;
}
