// For harness.py: the same functions under either harness. "--google" as the first argument
// chooses Google Benchmark.
#include <cstdlib>
#include <cstring>

#include <benchmark/benchmark.h>
#include <tickprof/bench.h>

#include "../../samples/pipeline/pipeline.h"

[[gnu::noinline]] static void multiply(int rounds)
{
	uint64_t value = 1;

	for (int round = 0; round < rounds; round++) {
		value = value * 6364136223846793005U + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

[[gnu::noinline]] static void convert()
{
	TICKPROF_BENCH_KEEP(std::strtod("12345.678", nullptr));
}

[[gnu::noinline]] static void sum_orders()
{
	static const char *const text = make_orders(1000);

	std::free(run_pipeline(text));
}

#define UNDER_BOTH(name, call)                                                                     \
	TICKPROF_BENCH(name)                                                                       \
	{                                                                                          \
		(call);                                                                            \
	}                                                                                          \
	static void name(benchmark::State &state)                                                  \
	{                                                                                          \
		for ([[maybe_unused]] auto iteration : state)                                      \
			(call);                                                                    \
	}                                                                                          \
	BENCHMARK(name)

// NOLINTBEGIN(cert-err58-cpp,clang-analyzer-*): they are about Google Benchmark's macros
UNDER_BOTH(multiply_100, multiply(100));
UNDER_BOTH(multiply_100000, multiply(100000));
UNDER_BOTH(parse_double, convert());
UNDER_BOTH(pipeline_1000, sum_orders());
// NOLINTEND(cert-err58-cpp,clang-analyzer-*)

int main(int argc, char **argv)
{
	if (argc < 2 || std::strcmp(argv[1], "--google") != 0)
		return tickprof_bench_main(argc, argv);
	benchmark::Initialize(&argc, argv);
	return benchmark::RunSpecifiedBenchmarks() == 0;
}
