/* The process that is being profiled: its threads, clocks, memory and modules. The parts that run
 * on our own threads learn of it only through here. */
#ifndef TKP_TARGET_TARGET_H
#define TKP_TARGET_TARGET_H

#include <link.h>

#include "os/image.h"
#include "os/procfs.h"

struct tkp_target;

struct tkp_object {
	const struct dl_phdr_info *info; /* only its address, name and segments are set */
	/* How many objects have ever been loaded and unloaded. */
	uint64_t loads;
	uint64_t unloads;
	bool in_other_namespace;
};

typedef int tkp_object_fn(const struct tkp_object *object, void *context);

/* Each takes the target first. Those that return a number give -errno on failure. */
struct tkp_target {
	struct tkp_image memory;

	/* The profiler's own threads are listed and counted too, if they are in the process. */
	long (*count_threads)(const struct tkp_target *target);
	int (*list_threads)(const struct tkp_target *target,
			    void (*visit)(void *context, pid_t tid), void *context);
	bool (*is_profiler_thread)(const struct tkp_target *target, pid_t tid);

	/* False once the thread has ended. */
	bool (*thread_cpu_ns)(const struct tkp_target *target, pid_t tid, uint64_t *cpu_ns);
	/* The same for its profiling clock, which counts the kernel's ticks that found it on a CPU.
	 */
	bool (*thread_tick_ns)(const struct tkp_target *target, pid_t tid, uint64_t *ns);
	/* The process's CPU clock, and the part of it that the profiler's threads have used. */
	uint64_t (*process_cpu_ns)(const struct tkp_target *target);
	uint64_t (*profiler_cpu_ns)(const struct tkp_target *target);

	/* A file in the thread's procfs directory. */
	int (*open_thread_file)(const struct tkp_target *target, pid_t tid, const char *name);
	/* An address in the thread's struct pthread, which glibc puts at the top of its stack; or
	 * 0. */
	uint64_t (*tcb_addr)(const struct tkp_target *target, pid_t tid);

	/* Visits the loaded objects as dl_iterate_phdr() does, and then those of other namespaces;
	 * -EDEADLK if that is not safe. */
	int (*list_objects)(const struct tkp_target *target, tkp_object_fn *visit, void *context);
};

extern const struct tkp_target tkp_this_process;

/* As tkp_read_text(), of a file in the thread's procfs directory. */
static inline long tkp_target_read_text(const struct tkp_target *target, pid_t tid,
					const char *name, char *text, size_t size)
{
	return tkp_read_and_close(target->open_thread_file(target, tid, name), text, size);
}

bool tkp_target_thread_name(const struct tkp_target *target, pid_t tid,
			    char name[static TKP_THREAD_NAME_SIZE]);

#endif
