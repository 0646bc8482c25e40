/* The target that the library is loaded into. */
#include "os/safe_read.h"
#include "os/sys.h"
#include "runtime/fork_guard.h"
#include "runtime/workers.h"
#include "target/namespaces.h"

#define TARGET const struct tkp_target *target __attribute__((unused))

static size_t read_memory(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	(void)image;
	return tkp_safe_read(to, address, size);
}

static long count_threads(TARGET)
{
	return tkp_task_count();
}

static int list_threads(TARGET, void (*visit)(void *context, pid_t tid), void *context)
{
	return tkp_task_list(visit, context);
}

static bool is_profiler_thread(TARGET, pid_t tid)
{
	return tkp_workers_includes(tid);
}

static bool thread_cpu_ns(TARGET, pid_t tid, uint64_t *cpu_ns)
{
	return tkp_thread_cpu_ns(tid, cpu_ns);
}

static bool thread_tick_ns(TARGET, pid_t tid, uint64_t *ns)
{
	return tkp_thread_tick_ns(tid, ns);
}

static uint64_t process_cpu_ns(TARGET)
{
	return tkp_process_cpu_ns();
}

static uint64_t profiler_cpu_ns(TARGET)
{
	return tkp_workers_cpu_ns();
}

static int open_thread_file(TARGET, pid_t tid, const char *name)
{
	return tkp_task_open(tid, name);
}

static uint64_t tcb_addr(TARGET, pid_t tid)
{
	return tkp_thread_tcb_addr(tid);
}

static int list_objects(TARGET, tkp_object_fn *visit, void *context)
{
	int result;

	if (!tkp_fork_guard_enter())
		return -EDEADLK;
	result = tkp_namespaces_list(visit, context);
	tkp_fork_guard_leave();
	return result;
}

const struct tkp_target tkp_this_process = {
	.memory = { read_memory, -1 },
	.count_threads = count_threads,
	.list_threads = list_threads,
	.is_profiler_thread = is_profiler_thread,
	.thread_cpu_ns = thread_cpu_ns,
	.thread_tick_ns = thread_tick_ns,
	.process_cpu_ns = process_cpu_ns,
	.profiler_cpu_ns = profiler_cpu_ns,
	.open_thread_file = open_thread_file,
	.tcb_addr = tcb_addr,
	.list_objects = list_objects,
};
