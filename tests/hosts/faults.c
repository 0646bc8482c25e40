/* Fails each system call and allocation of the libraries in turn, through the linker's --wrap, and
 * checks that nothing crashes, hangs or leaks. */
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <tickprof/reader.h>

#include "host.h"

#define WRAP(type, name, parameters)                                                               \
	type real_##name parameters __asm__("__real_" #name);                                      \
	type wrap_##name parameters __asm__("__wrap_" #name);                                      \
	type wrap_##name parameters

static atomic_long countdown = -1;

static bool is_doomed(int error)
{
	if (atomic_fetch_sub(&countdown, 1) != 0)
		return false;
	errno = error;
	return true;
}

/* With good arguments, Linux never fails these. */
static bool cannot_fail(long number)
{
	return number == SYS_futex || number == SYS_gettid || number == SYS_getpid ||
	       number == SYS_close || number == SYS_timer_delete || number == SYS_rt_sigprocmask;
}

WRAP(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
	return !cannot_fail(number) && is_doomed(EIO) ? -1 : real_syscall(number, a, b, c, d, e, f);
}

WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset))
{
	return is_doomed(ENOMEM) ? MAP_FAILED : real_mmap(at, size, protection, flags, fd, offset);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *parameter))
{
	return attributes && is_doomed(EAGAIN)
		       ? EAGAIN
		       : real_pthread_create(thread, attributes, run, parameter);
}

WRAP(void *, malloc, (size_t size))
{
	return is_doomed(ENOMEM) ? NULL : real_malloc(size);
}

WRAP(void *, calloc, (size_t count, size_t size))
{
	return is_doomed(ENOMEM) ? NULL : real_calloc(count, size);
}

WRAP(void *, reallocarray, (void *memory, size_t count, size_t size))
{
	return is_doomed(ENOMEM) ? NULL : real_reallocarray(memory, count, size);
}

static void *use_frames(void *unused)
{
	struct tickprof_fiber *fiber;

	if (tickprof_fiber_create(&fiber) == 0)
		tickprof_fiber_switch(fiber);
	for (uint64_t end_ns = now_ns() + 3 * TKP_MS; now_ns() < end_ns;) {
		TICKPROF_SCOPE("busy");
	}
	spin_in("slow", TKP_MS);
	rest(2 * TKP_MS);
	tickprof_fiber_destroy(fiber);
	return unused;
}

static void profile_once(void)
{
	int error = tickprof_start(NULL);

	pthread_join(start_thread(use_frames, NULL), NULL);
	if (error)
		return;
	CHECK(tickprof_flush() != -ETIMEDOUT);
	CHECK(tickprof_stop() != -ETIMEDOUT);
}

static int pass_over(void *context, const struct tickprof_record *record)
{
	(void)context;
	(void)record;
	return 0;
}

static void read_once(void)
{
	struct tickprof_reader *reader;
	int error = tickprof_reader_open(&argument, 1, NULL, &reader);

	if (!error)
		error = tickprof_reader_each(reader, pass_over, NULL);
	CHECK(error == 0 || error == -ENOMEM);
	tickprof_reader_close(reader);
}

/* Ends once several rounds in a row have made fewer calls than the one that was to fail. */
static void sweep(void (*attempt)(void))
{
	uint64_t threads;
	uint64_t mapped;
	long doomed = 0;

	for (int round = 0; round < 3; round++)
		attempt();
	threads = status_field("Threads");
	mapped = status_field("VmSize");
	for (int spared = 0; spared < 3; doomed++) {
		countdown = doomed;
		attempt();
		spared = atomic_exchange(&countdown, -1) >= 0 ? spared + 1 : 0;
		UNTIL (status_field("Threads") <= threads)
			rest(TKP_MS);
		CHECK(count_descriptors() == 3);
	}
	tell("failures", (uint64_t)doomed);
	tell("growth_kib", tkp_sat_sub(status_field("VmSize"), mapped));
}

SCENARIO(profiler)
{
	sweep(profile_once);
}

SCENARIO(reader)
{
	sweep(read_once);
}
