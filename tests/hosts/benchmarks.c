/* Benchmarks whose every count is known. WORK sets how much the phase "middle" does. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tickprof/bench.h>

static int64_t work_done;

static int64_t read_work(void *instance)
{
	(void)instance;
	return work_done;
}

static int64_t work_since(void *instance, int64_t started)
{
	return read_work(instance) - started;
}

static const struct tickprof_metric work = {
	.size = sizeof work, .name = "work", .unit = "ops", .start = read_work, .end = work_since
};
static const struct tickprof_metric gain = { .size = sizeof gain,
					     .flags = TICKPROF_METRIC_MORE_IS_BETTER,
					     .name = "gain",
					     .start = read_work,
					     .end = work_since };

TICKPROF_BENCH_METRIC(&work);
TICKPROF_BENCH_METRIC(&gain);

static void work_in(const char *name, int64_t amount)
{
	tickprof_push(tickprof_method_register(name, NULL, 0));
	work_done += amount;
	tickprof_pop();
}

TICKPROF_BENCH(phases)
{
	const char *amount = getenv("WORK");

	work_in("first", 900);
	{
		TICKPROF_SCOPE("outer");

		work_in("middle", amount ? strtol(amount, NULL, 10) : 100);
		for (int round = 0; round < 3; round++)
			work_in("odd\x1b[31m\xff", 100);
	}
}

TICKPROF_BENCH_SETUP(phases)
{
	work_in("unseen", 5000);
	bench->bytes = 1000;
}

TICKPROF_BENCH(memory)
{
	size_t size = 25 * (size_t)getpagesize();
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *blocks[3];

	madvise(pages, size, MADV_NOHUGEPAGE);
	{
		TICKPROF_SCOPE("touch");

		for (size_t at = 0; at < size; at += (size_t)getpagesize())
			pages[at] = 1;
	}
	munmap(pages, size);
	{
		TICKPROF_SCOPE("take");

		blocks[0] = malloc(24);
		blocks[1] = calloc(10, 100);
		blocks[2] = realloc(malloc(40), 5000);
		TICKPROF_BENCH_KEEP(&blocks);
	}
	TICKPROF_SCOPE("give");
	for (int at = 0; at < 3; at++)
		free(blocks[at]);
}

TICKPROF_BENCH(fibers)
{
	struct tickprof_fiber *fiber;

	tickprof_fiber_create(&fiber);
	work_in("before", 10);
	tickprof_fiber_switch(fiber);
	work_in("task", 20);
	tickprof_fiber_destroy(fiber);
	work_done += 10;
}

/* The heap library must not lose the host's error by looking its functions up. */
__attribute__((constructor)) static void check_dlerror(void)
{
	void *library = dlopen("/missing", RTLD_NOW);
	void *volatile block = aligned_alloc(64, 64);

	free(block);
	if (library || !dlerror())
		abort();
}

TICKPROF_BENCH_RANGE(sized, 0, 20, 4);
TICKPROF_BENCH_STEPS(sized, 30, 41, 10);
TICKPROF_BENCH_LIST(sized, 4, -1);

TICKPROF_BENCH_SETUP(sized)
{
	bench->input = calloc(1, sizeof(int64_t));
}

TICKPROF_BENCH_RESET(sized)
{
	*(int64_t *)bench->input = bench->parameter;
	work_in("unseen", 5000);
}

TICKPROF_BENCH_VARIANT(sized, once)
{
	work_done += *(int64_t *)bench->input;
	*(int64_t *)bench->input = 0;
}

TICKPROF_BENCH_VARIANT(sized, twice)
{
	work_done += 2 * *(int64_t *)bench->input;
	*(int64_t *)bench->input = 0;
}

TICKPROF_BENCH_TEARDOWN(sized)
{
	fprintf(stderr, "torn down %d\n", (int)bench->parameter);
	free(bench->input);
}

TICKPROF_BENCH_MAIN()
