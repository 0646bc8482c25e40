/* cc -O2 bench.c pipeline.c $(pkg-config --cflags --libs tickprof-bench) */
#include <stdlib.h>
#include <string.h>

#include <tickprof/bench.h>

#include "pipeline.h"

/* A metric of our own: how far a counter of the program moves. */
static int64_t read_counter(void *instance)
{
	(void)instance;
	return pipeline_bytes_read;
}

static int64_t counter_change(void *instance, int64_t started)
{
	return read_counter(instance) - started;
}

static const struct tickprof_metric bytes_read = {
	.size = sizeof bytes_read,
	.name = "read",
	.unit = "B",
	.scale = TICKPROF_SCALE_BINARY,
	.start = read_counter,
	.end = counter_change,
};

TICKPROF_BENCH_METRIC(&bytes_read);

/* One benchmark of the whole reports every phase. */
TICKPROF_BENCH_RANGE(pipeline, 100, 10000, 10);

TICKPROF_BENCH_SETUP(pipeline)
{
	bench->items = (uint64_t)bench->parameter;
	bench->input = make_orders(bench->items);
	bench->bytes = strlen(bench->input);
}

TICKPROF_BENCH(pipeline)
{
	char *json = run_pipeline(bench->input);

	TICKPROF_BENCH_KEEP(json);
	free(json);
}

TICKPROF_BENCH_TEARDOWN(pipeline)
{
	free(bench->input);
}

/* Two ways to sort, side by side. Each iteration needs its input out of order again. */
static struct order orders[1000];

TICKPROF_BENCH_LIST(sort, 30, 1000);

TICKPROF_BENCH_RESET(sort)
{
	for (long at = 0; at < bench->parameter; at++)
		orders[at].customer = at * 7919 % 1009;
}

TICKPROF_BENCH_VARIANT(sort, qsort)
{
	sort_with_qsort(orders, (size_t)bench->parameter);
}

TICKPROF_BENCH_VARIANT(sort, insertion)
{
	sort_by_insertion(orders, (size_t)bench->parameter);
}

TICKPROF_BENCH_MAIN()
