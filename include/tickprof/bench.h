/* Benchmarks that report every frame inside them. pkg-config: tickprof-bench.
 *
 *	TICKPROF_BENCH(pipeline) { TICKPROF_BENCH_KEEP(run(bench->input)); }
 *	TICKPROF_BENCH_MAIN()
 *
 * The macros go at file scope, in any order and any file. Each block has `bench` to hand. */
#ifndef TICKPROF_BENCH_H
#define TICKPROF_BENCH_H

#include <tickprof/spans.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One variant with one parameter. The harness owns it, and later versions may append fields. */
struct tickprof_bench {
	int64_t parameter; /* 0 if there are none */
	/* These start at zero, and are the benchmark's to set. */
	void *input;
	uint64_t bytes; /* of one iteration, for the throughput */
	uint64_t items;
};

/* The block is one iteration. */
#define TICKPROF_BENCH(name) TICKPROF_BENCH_BODY_(#name, "", __COUNTER__)

/* One of several ways to do the same. They are measured in turns, and compared with the first. */
#define TICKPROF_BENCH_VARIANT(name, variant) TICKPROF_BENCH_BODY_(#name, #variant, __COUNTER__)

/* Outside the measurement: once for each variant and parameter, to make the input; before each
 * iteration, if that uses the input up; and at the end. */
#define TICKPROF_BENCH_SETUP(name) TICKPROF_BENCH_STEP_(#name, TICKPROF_BENCH_SETUP_, __COUNTER__)
#define TICKPROF_BENCH_RESET(name) TICKPROF_BENCH_STEP_(#name, TICKPROF_BENCH_RESET_, __COUNTER__)
#define TICKPROF_BENCH_TEARDOWN(name)                                                              \
	TICKPROF_BENCH_STEP_(#name, TICKPROF_BENCH_TEARDOWN_, __COUNTER__)

/* The parameters: these; `first`, `first * factor` and so on, and `last`; or the same by adding. */
#define TICKPROF_BENCH_LIST(name, ...)                                                             \
	TICKPROF_BENCH_VALUES_(#name, TICKPROF_BENCH_LIST_, __COUNTER__, __VA_ARGS__)
#define TICKPROF_BENCH_RANGE(name, first, last, factor)                                            \
	TICKPROF_BENCH_VALUES_(#name, TICKPROF_BENCH_RANGE_, __COUNTER__, first, last, factor)
#define TICKPROF_BENCH_STEPS(name, first, last, step)                                              \
	TICKPROF_BENCH_VALUES_(#name, TICKPROF_BENCH_STEPS_, __COUNTER__, first, last, step)

/* Takes the address of a struct tickprof_metric. It is measured unless --metrics leaves it out. */
#define TICKPROF_BENCH_METRIC(metric) TICKPROF_BENCH_METRIC_AT_(metric, __COUNTER__)

/* The optimiser must compute the value, and take all memory to be read and written here. */
#define TICKPROF_BENCH_KEEP(...) __asm__ __volatile__("" : : "r,m"((__VA_ARGS__)) : "memory")
/* The optimiser must forget what it knew of the variable. */
#define TICKPROF_BENCH_HIDE(variable) __asm__ __volatile__("" : "+m"(variable) : : "memory")

#define TICKPROF_BENCH_MAIN()                                                                      \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return tickprof_bench_main(argc, argv);                                            \
	}

/* For a main of your own. Call it once. It exits by itself after --help and after a failure.
 * Return: 0, or 3 if there is a regression. */
TICKPROF_EXPORT_ int tickprof_bench_main(int argc, char **argv);

/* ---- The rest serves the macros. It is compiled into programs, and so is ABI. ---- */

enum tickprof_abi_bench_kind {
	TICKPROF_BENCH_LOOP_,
	TICKPROF_BENCH_SETUP_,
	TICKPROF_BENCH_RESET_,
	TICKPROF_BENCH_TEARDOWN_,
	TICKPROF_BENCH_LIST_,
	TICKPROF_BENCH_RANGE_,
	TICKPROF_BENCH_STEPS_,
	TICKPROF_BENCH_METRIC_,
};

struct tickprof_abi_bench_part {
	uint32_t kind;
	uint32_t line;
	const char *file;
	const char *name;
	const char *variant;
	void (*loop)(struct tickprof_bench *bench, uint64_t iterations);
	void (*step)(struct tickprof_bench *bench);
	const void *data;
	size_t count;
};

/* Copies the part, but not what it points to. */
TICKPROF_EXPORT_ void tickprof_abi_bench_add(const struct tickprof_abi_bench_part *part);

#ifdef __cplusplus
#define TICKPROF_BENCH_NONE_ nullptr
#else
#define TICKPROF_BENCH_NONE_ NULL
#endif

#define TICKPROF_BENCH_ADD_(unique, kind, ...)                                                     \
	__attribute__((constructor)) static void tickprof_bench_add_##unique(void)                 \
	{                                                                                          \
		const struct tickprof_abi_bench_part part = { kind, __LINE__, __FILE__,            \
							      __VA_ARGS__ };                       \
		tickprof_abi_bench_add(&part);                                                     \
	}

#define TICKPROF_BENCH_BLOCK_(unique)                                                              \
	static __inline__ __attribute__((no_instrument_function)) void tickprof_bench_##unique(    \
		struct tickprof_bench *bench __attribute__((unused)))

/* The loop is compiled with the block, so an iteration costs no call. */
#define TICKPROF_BENCH_BODY_(name, variant, unique) TICKPROF_BENCH_BODY_AT_(name, variant, unique)
#define TICKPROF_BENCH_BODY_AT_(name, variant, unique)                                             \
	TICKPROF_BENCH_BLOCK_(unique);                                                             \
	__attribute__((no_instrument_function)) static void tickprof_bench_loop_##unique(          \
		struct tickprof_bench *bench, uint64_t iterations)                                 \
	{                                                                                          \
		for (; iterations > 0; iterations--) {                                             \
			tickprof_bench_##unique(bench);                                            \
			__asm__ __volatile__("");                                                  \
		}                                                                                  \
	}                                                                                          \
	TICKPROF_BENCH_ADD_(unique, TICKPROF_BENCH_LOOP_, name, variant,                           \
			    tickprof_bench_loop_##unique, TICKPROF_BENCH_NONE_,                    \
			    TICKPROF_BENCH_NONE_, 0)                                               \
	TICKPROF_BENCH_BLOCK_(unique)

#define TICKPROF_BENCH_STEP_(name, kind, unique) TICKPROF_BENCH_STEP_AT_(name, kind, unique)
#define TICKPROF_BENCH_STEP_AT_(name, kind, unique)                                                \
	TICKPROF_BENCH_BLOCK_(unique);                                                             \
	TICKPROF_BENCH_ADD_(unique, kind, name, "", TICKPROF_BENCH_NONE_, tickprof_bench_##unique, \
			    TICKPROF_BENCH_NONE_, 0)                                               \
	TICKPROF_BENCH_BLOCK_(unique)

/* These end in a declaration, which takes the user's semicolon. */
#define TICKPROF_BENCH_VALUES_(name, kind, unique, ...)                                            \
	TICKPROF_BENCH_VALUES_AT_(name, kind, unique, __VA_ARGS__)
#define TICKPROF_BENCH_VALUES_AT_(name, kind, unique, ...)                                         \
	static const int64_t tickprof_bench_##unique[] = { __VA_ARGS__ };                          \
	TICKPROF_BENCH_ADD_(unique, kind, name, "", TICKPROF_BENCH_NONE_, TICKPROF_BENCH_NONE_,    \
			    tickprof_bench_##unique,                                               \
			    sizeof tickprof_bench_##unique / sizeof(int64_t))                      \
	struct tickprof_bench

#define TICKPROF_BENCH_METRIC_AT_(metric, unique)                                                  \
	TICKPROF_BENCH_ADD_(unique, TICKPROF_BENCH_METRIC_, "", "", TICKPROF_BENCH_NONE_,          \
			    TICKPROF_BENCH_NONE_, metric, 0)                                       \
	struct tickprof_bench

#ifdef __cplusplus
}
#endif

#endif
