/* For harness.py: three phases of a hundred equal steps. SLOWER names one that takes 130. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tickprof/bench.h>

#include "../../samples/pipeline/pipeline.h"

static int steps[3];

TICKPROF_BENCH_SETUP(phases)
{
	const char *names[] = { "parse", "process", "serialize" };
	const char *slower = getenv("SLOWER");

	for (int at = 0; at < 3; at++)
		steps[at] = slower && strcmp(slower, names[at]) == 0 ? 130 : 100;
}

TICKPROF_BENCH(phases)
{
	struct order orders[16] = { 0 };
	char text[64];

	{
		TICKPROF_SCOPE("parse");

		for (int step = 0; step < 16 * steps[0]; step++)
			TICKPROF_BENCH_KEEP(strtol("1234567", NULL, 10));
	}
	{
		TICKPROF_SCOPE("process");

		for (int step = 0; step < steps[1]; step++) {
			for (long at = 0; at < 16; at++)
				orders[at].customer = at * 7 % 16;
			sort_with_qsort(orders, 16);
		}
	}
	TICKPROF_SCOPE("serialize");
	for (int step = 0; step < 4 * steps[2]; step++) {
		snprintf(text, sizeof text, "\"%ld\":%d", orders[3].customer, steps[0]);
		TICKPROF_BENCH_KEEP(&text);
	}
}

TICKPROF_BENCH_MAIN()
