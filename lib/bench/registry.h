/* The benchmarks, put together from the parts that the macros register. */
#ifndef BENCH_REGISTRY_H
#define BENCH_REGISTRY_H

#include <tickprof/bench.h>

#include "common/containers.h"

typedef struct tickprof_abi_bench_part bench_part;

struct benchmark {
	const char *name;
	ARRAY(const bench_part *) variants;
	const bench_part *steps[TICKPROF_BENCH_TEARDOWN_ + 1]; /* by kind */
	ARRAY(int64_t) parameters;
};

struct registry {
	ARRAY(struct benchmark) benchmarks;
	ARRAY(const struct tickprof_metric *) metrics; /* ends with a NULL */
};

/* A mistake ends the program, with its place in the source. */
const struct registry *registry_assemble(void);

#endif
