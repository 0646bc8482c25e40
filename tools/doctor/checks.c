#include "doctor/checks.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "attach/events.h"
#include "attach/refusals.h"
#include "attach/stacks.h"
#include "common/containers.h"
#include "config.h"
#include "ftrace/tracer.h"
#include "os/descriptors.h"
#include "os/perf.h"
#include "os/procfs.h"
#include "os/slice.h"
#include "record/installed.h"
#include "settings/settings.h"
#include "source/frames/switches.h"
#include "source/native/task_clock.h"

static const char *failure(const char *call, long error)
{
	static char text[200];

	snprintf(text, sizeof text, "%s: %s", call, strerror((int)-error));
	return error ? text : NULL;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static const char *explicit_frames(void)
{
	pthread_t thread;
	uint64_t ns;
	int error = pthread_create(&thread, NULL, do_nothing, NULL);

	if (error)
		return failure("pthread_create", -error);
	pthread_join(thread, NULL);
	return tkp_thread_cpu_ns(tkp_gettid(), &ns) ? NULL : "threads' CPU clocks cannot be read";
}

static const char *private_descriptors(void)
{
	return tkp_can_leave_host_descriptors() ? NULL : TKP_NO_CLOSE_RANGE;
}

/* The library avoids calls that a seccomp filter might kill it for. This applies the same rule. */
static const char *filter_obstacle(void)
{
	if (tkp_settings_perf() == TICKPROF_ON || !tkp_may_be_filtered())
		return NULL;
	return "a seccomp filter is or may be in force; if it does not kill for this, set TICKPROF_PERF=1";
}

static const char *perf_obstacle(void)
{
	return tkp_settings_perf() == TICKPROF_OFF ? "TICKPROF_PERF is 0" : filter_obstacle();
}

static const char *explain_perf(long error, int level_needed)
{
	return error ? refusal_of_events(error, level_needed) : NULL;
}

static const char *switch_events(void)
{
	void *ring;

	return perf_obstacle() ? perf_obstacle() : explain_perf(tkp_switches_open(0, &ring), 2);
}

static const char *short_slices(void)
{
	struct tkp_scheduling now = { 0 };

	if (filter_obstacle())
		return filter_obstacle();
	if (tkp_ask_for_short_slices() && tkp_read_scheduling(&now) && now.runtime == TKP_SLICE_NS)
		return NULL;
	return "it needs Linux 6.12, and the normal scheduling policy";
}

static const char *native_stacks(void)
{
	return tkp_task_count() > 0 ? private_descriptors() : "/proc is not mounted";
}

static const char *task_clock(bool user_only)
{
	struct perf_event_attr attributes =
		tkp_task_clock_event(TKP_MS, TKP_TASK_RING_USUAL, user_only);
	void *ring;

	if (perf_obstacle())
		return perf_obstacle();
	return explain_perf(tkp_perf_map(&attributes, 0, TKP_TASK_RING_USUAL, true, &ring),
			    1 + user_only);
}

static const char *user_task_clock(void)
{
	return task_clock(true);
}

static const char *kernel_task_clock(void)
{
	return task_clock(false);
}

static const char *cpu_timers(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_NONE };
	int timer;

	return failure(
		"timer_create",
		TKP_SYS(SYS_timer_create, tkp_thread_tick_clock(tkp_gettid()), &event, &timer));
}

static const char *blocked_stacks(void)
{
	char text[256];
	long length = tkp_task_read(tkp_gettid(), "syscall", text, sizeof text);

	return failure("/proc/self/task/*/syscall", length < 0 ? length : 0);
}

static const char *preloading(void)
{
	char *library = find_preload_library();
	bool is_there = library != NULL;

	free(library);
	return is_there ? NULL : PRELOAD_LIBRARY " is not in " LIBDIR;
}

static const char *attaching(void)
{
	char text[96];

	if (tkp_read_file("/proc/self/schedstat", text, sizeof text) <= 0)
		return "it needs /proc/PID/schedstat, from CONFIG_SCHED_INFO";
	return refusal_by_seccomp();
}

static const char *attached_events(bool with_kernel)
{
	struct perf_events events = { 0 };
	int error = events_open(&events, TKP_MS, -1);

	if (!error && with_kernel && events.attributes.exclude_kernel)
		error = -EACCES;
	events_close(&events);
	return explain_perf(error, with_kernel ? 1 : 2);
}

static const char *attached_cpu_stacks(void)
{
	return attached_events(false);
}

static const char *kernel_frames(void)
{
	const char *obstacle = attached_events(true);

	if (obstacle)
		return obstacle;
	return stacks_load_kernel_names()
		       ? NULL
		       : "/proc/kallsyms hides its addresses; that takes CAP_SYSLOG, and kernel.kptr_restrict below 2";
}

/* Our parent is, like a service, a process of this user that we did not start. */
static const char *attached_waits(void)
{
	char *path = format_text("/proc/%d/syscall", getppid());
	char text[256];
	long length = tkp_read_file(path, text, sizeof text);

	free(path);
	return refusal_of_waits(length < 0 ? length : TKP_SYS(SYS_process_vm_readv, getppid()));
}

static const char *hardware_counters(void)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .config = PERF_COUNT_HW_INSTRUCTIONS,
					      .exclude_kernel = 1,
					      .exclude_hv = 1 };
	long fd;

	if (perf_obstacle())
		return perf_obstacle();
	fd = TKP_SYS(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	if (tkp_perf_lacks_event(fd))
		return "this machine has none; virtual machines often have none";
	return explain_perf(fd < 0 ? fd : 0, 2);
}

static const char *source_lines(void)
{
#ifdef HAVE_DW
	return NULL;
#else
	return "this tickprof was built without libdw (Debian: libdw-dev)";
#endif
}

static const char *uploads(void)
{
#ifdef HAVE_CURL
	return NULL;
#else
	return "this tickprof was built without libcurl (Debian: libcurl4-openssl-dev)";
#endif
}

const struct check checks[] = {
	{ "explicit frames", explicit_frames, NULL },
	{ "  with context-switch events", switch_events,
	  "the portable method, from threads' clocks" },
	{ "  with a timer that goes first", short_slices, "on a busy CPU, more ticks are late" },
	{ "native stacks", native_stacks, NULL },
	{ "  on CPU timers", cpu_timers, NULL },
	{ "  on the task clock, without signals", user_task_clock,
	  "threads that cannot take our signal have no CPU samples" },
	{ "  on the task clock, in the kernel too", kernel_task_clock,
	  "such threads' time in the kernel has no stack" },
	{ "  of blocked threads", blocked_stacks, "their time shows without a stack" },
	{ "tickprof record", preloading, NULL },
	{ "tickprof record -p", attaching, NULL },
	{ "  with stacks of CPU time", attached_cpu_stacks, "CPU time is counted, without stacks" },
	{ "  with the kernel's frames", kernel_frames, "time in the kernel shows as [kernel]" },
	{ "  with stacks of waits", attached_waits, "their time shows without a stack" },
	{ "tickprof record --sched", tracer_obstacle, NULL },
	{ "tickprof ctl", private_descriptors, NULL },
	{ "tickprof push", uploads, NULL },
	{ "source lines and inlined calls", source_lines, NULL },
	{ "hardware counters for spans", hardware_counters, NULL },
	{ 0 },
};
