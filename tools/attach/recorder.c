#include "attach/recorder.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "attach/brief_threads.h"
#include "attach/log.h"
#include "attach/looks.h"
#include "attach/refusals.h"
#include "attach/stacks.h"
#include "attach/state.h"
#include "common/fail.h"

/* A record reaches its ring within this time, so older ones can be put in order. */
#define REORDER_WINDOW_NS (200 * TKP_US)
/* Looks stop after this long, for the rings' sake, and go on at once. */
#define LOOKS_MAX_NS (2 * TKP_MS)
#define PERIODS_A_LOOK 10
#define LOOK_PERIOD_MIN_NS (5 * TKP_MS)
#define LOOK_PERIOD_MAX_NS (50 * TKP_MS)
#define BLOCK_MAX_NS (100 * TKP_MS)
/* Each round delays some of the program's work, so ticks without a look are skipped. A new thread
 * is then found late, so that waits for a time without one, which grows whenever it happens. */
#define QUIET_MIN_NS (500 * TKP_MS)
#define QUIET_MAX_NS (600 * TKP_SECOND)
#define QUIET_GROWTH 8
#define YIELDING_MAX_NS (5 * TKP_MS)
#define YIELDING_RING_MIN_NS (200 * TKP_MS)
/* The period is a little shorter than asked, so that work with a round period does not keep step.
 * A longer one would meet that work again, since taking samples delays it. */
#define PERIOD_SHORTFALL_SHARE 73
#define CROWDED_THREADS_A_CPU 4
#define URGENT_NICENESS (-15)

static void take_news_and_yield(const struct perf_news *news)
{
	take_news(news);
	if (tkp_now_ns() < recorder.yields_until_ns)
		sched_yield();
}

/* A batch takes longer than a quick request, so the program goes first if it wants this CPU. That
 * delays the looks, which is fair only while the clocks correct them. */
static bool may_yield(void)
{
	return recorder.next_round > recorder.looked &&
	       events_samples_a_ring(&recorder.events) * recorder.recording.period_ns >=
		       YIELDING_RING_MIN_NS;
}

static void drain(uint64_t lag_ns)
{
	/* So that generated code is read afresh for these samples. */
	for (size_t at = 0; at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		tkp_generated_code_update(&process->unwinder.code_cache.generated,
					  &process->space.image);
	}
	recorder.yields_until_ns = may_yield() ? tkp_now_ns() + YIELDING_MAX_NS : 0;
	events_drain(&recorder.events, tkp_now_ns() - lag_ns, take_news_and_yield);
}

static void set_timer(uint64_t time_ns)
{
	timerfd_settime(recorder.timer_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = tkp_timespec(time_ns) }, NULL);
}

static void open_events(void)
{
	struct recording *recording = &recorder.recording;
	int error = events_open(&recorder.events, recording->period_ns, recorder.epoll_fd);

	if (error) {
		recording->coverage = TKP_COVERED_BY_LOOKS;
		tkp_log("CPU time has no stacks, and children are not followed: %s",
			refusal_of_events(error, 2));
	} else if (recorder.events.attributes.exclude_kernel) {
		recording->coverage = TKP_COVERED_BY_USER_TASK_CLOCK;
		tkp_log("CPU time in the kernel has no stacks, and shows as [kernel]: %s",
			refusal_of_events(-EACCES, 1));
	} else {
		recording->coverage = TKP_COVERED_BY_TASK_CLOCK;
		if (!stacks_load_kernel_names())
			tkp_log("the kernel's functions have no names: /proc/kallsyms hides their addresses; that takes CAP_SYSLOG, and kernel.kptr_restrict below 2");
	}
	if (!error && recorder.events.attributes.sample_stack_user < 16 * TKP_KIB)
		tkp_log("stacks of over %u KiB are cut short, for want of locked memory; raise ulimit -l",
			recorder.events.attributes.sample_stack_user / 1024);
}

int recorder_open(const struct tkp_settings *settings)
{
	uint64_t period_ns = TKP_SECOND / settings->opts.hz;
	uint64_t look_period_ns = tkp_min(tkp_max(PERIODS_A_LOOK * period_ns, LOOK_PERIOD_MIN_NS),
					  tkp_max(period_ns, LOOK_PERIOD_MAX_NS));

	recorder.recording = (struct recording){
		.settings = settings,
		.schedule = { tkp_now_ns(), look_period_ns, tkp_random() },
		.block_ticks = tkp_power_of_two_in(tkp_max(BLOCK_MAX_NS / look_period_ns, 1)),
		.period_ns = tkp_round_up(period_ns - period_ns / PERIOD_SHORTFALL_SHARE,
					  (size_t)PERIOD_PARTS * TKP_WEIGHT_OF_PERIOD),
	};
	recorder.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	recorder.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (epoll_ctl(recorder.epoll_fd, EPOLL_CTL_ADD, recorder.timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0)
		fail("cannot make a timer: %s", strerror(errno));
	tkp_methods_limit(settings->opts.memory_bytes);
	open_events();
	recorder.own_cpu_ns = tkp_process_cpu_ns();
	recorder.flush_ns = tkp_now_ns() + settings->opts.flush_ns;
	recorder.quiet_ns = QUIET_MIN_NS;
	set_timer(tkp_now_ns());
	return recorder.epoll_fd;
}

/* Only now, so that our own child does not inherit it. */
static void take_descriptors(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

/* Among many threads the recorder would hardly run. Among few, going first only delays them. Linux
 * may refuse it. */
static void go_first_if_crowded(void)
{
	size_t threads = 0;

	for (size_t at = 0; !recorder.goes_first && at < recorder.processes.count; at++)
		threads += recorder.processes.items[at]->live_threads;
	if (threads <= CROWDED_THREADS_A_CPU * recorder.events.rings.count || !has_events())
		return;
	recorder.goes_first = true;
	setpriority(PRIO_PROCESS, 0, URGENT_NICENESS);
}

void recorder_add(pid_t pid)
{
	take_descriptors();
	if (!find_process(pid))
		add_running(pid, true);
}

void recorder_add_child(pid_t pid)
{
	int error;

	take_descriptors();
	error = events_add_thread(&recorder.events, pid, true);
	if (error) {
		tkp_log("CPU time has no stacks, and children are not followed: %s",
			refusal_of_events(error, 2));
		events_close(&recorder.events);
		recorder.recording.coverage = TKP_COVERED_BY_LOOKS;
	}
	recorder.awaited_child = pid;
}

static uint64_t explained_cpu_ns(void)
{
	uint64_t ns = recorder.closed_cpu_ns;

	for (size_t at = 0; at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		ns += tkp_max(process->estimator.explained_cpu_ns,
			      process->ended_ns ? 0
						: tkp_sat_sub(process_cpu_ns(process),
							      process->first_cpu_ns));
	}
	return ns;
}

/* A process's clock goes with it, and so does its time since its last sample. The events count all
 * processes together, so the first one's profile tells of that time. */
static void report_missed_time(void)
{
	struct attached_process *first = recorder.processes.items[0];
	uint64_t total_ns = events_cpu_ns(&recorder.events);
	uint64_t missed_ns =
		tkp_min(tkp_sat_sub(total_ns, explained_cpu_ns()), recorder.missed_max_ns);

	recorder.missed_max_ns = 0;
	if (missed_ns < recorder.recording.period_ns / 10)
		return;
	process_make_current(first);
	process_make_room(first);
	tkp_estimator_add_marker(&first->estimator, first->estimator.others, TKP_MARKER_UNSAMPLED,
				 first->ended_ns ? first->ended_ns : tkp_now_ns(), missed_ns);
	recorder.closed_cpu_ns += missed_ns;
}

static void flush(bool is_last)
{
	uint64_t own_cpu_ns = tkp_process_cpu_ns();
	size_t kept = 0;

	if (recorder.processes.count == 0)
		return;
	for (size_t at = 0; at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		if (process->ended_ns && recorder.recording.settings->opts.children == TICKPROF_ON)
			recorder.missed_max_ns +=
				recorder.events.rings.count *
				tkp_min(tkp_sat_sub(process->ended_ns,
						    process->writer.process.start_ns),
					recorder.recording.settings->opts.flush_ns);
	}
	if (recorder.missed_max_ns)
		report_missed_time();
	process_make_current(recorder.processes.items[0]);
	tkp_count(TKP_PROFILER_CPU_NS, own_cpu_ns - recorder.own_cpu_ns);
	recorder.own_cpu_ns = own_cpu_ns;
	for (size_t at = 0; at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		process_flush(process, is_last);
		if (!is_last && !process->ended_ns) {
			recorder.processes.items[kept++] = process;
			continue;
		}
		recorder.closed_cpu_ns += process->estimator.explained_cpu_ns;
		process_close(process);
	}
	recorder.processes.count = kept;
	recorder.last_found = NULL;
}

static uint64_t next_round(uint64_t due, uint64_t now_ns)
{
	const struct recording *recording = &recorder.recording;
	uint64_t length = recording->block_ticks;
	uint64_t start = due - due % length;
	uint64_t next = looks_shared_tick(recording, start, length);

	if (now_ns < recorder.born_ns + recorder.quiet_ns || recorder.awaited_child)
		return due;
	if (next < due)
		next = looks_shared_tick(recording, start + length, length);
	for (size_t at = 0; at < recorder.processes.count; at++) {
		if (!recorder.processes.items[at]->ended_ns)
			next = tkp_min(next, recorder.processes.items[at]->next_look);
	}
	return tkp_max(next, due);
}

/* Returns whether all have had theirs. */
static bool take_looks(uint64_t now_ns)
{
	uint64_t due = tkp_ticks_due(&recorder.recording.schedule, now_ns);

	for (size_t at = 0; due > recorder.looked && at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		if (!process->ended_ns && !looks_take(process, due, now_ns + LOOKS_MAX_NS))
			return false;
	}
	if (recorder.processes.count && due > recorder.looked) {
		process_make_current(recorder.processes.items[0]);
		tkp_count(TKP_TICKS, due - recorder.looked);
		tkp_count(TKP_LATE_TICKS, tkp_sat_sub(due - 1, recorder.next_round));
	}
	if (recorder.next_round > recorder.looked &&
	    recorder.born_ns > tkp_tick_instant(&recorder.recording.schedule, recorder.looked - 1))
		recorder.quiet_ns = tkp_min(QUIET_GROWTH * recorder.quiet_ns, QUIET_MAX_NS);
	recorder.looked = due;
	recorder.next_round = next_round(due, now_ns);
	return true;
}

void recorder_work(void)
{
	struct epoll_event ignored[64];
	bool has_looked;

	/* A ring stays ready until it has been asked. */
	epoll_wait(recorder.epoll_fd, ignored, TKP_COUNT(ignored), 0);
	if (recorder.awaited_child && !has_events()) {
		recorder_add(recorder.awaited_child);
		recorder.awaited_child = 0;
	}
	drain(REORDER_WINDOW_NS);
	if (recorder.must_list || (!has_events() && tkp_now_ns() >= recorder.flush_ns))
		catch_up_with_all();
	brief_review(tkp_now_ns());
	go_first_if_crowded();
	has_looked = take_looks(tkp_now_ns());
	if (tkp_now_ns() >= recorder.flush_ns) {
		drain(REORDER_WINDOW_NS);
		flush(false);
		recorder.flush_ns = tkp_now_ns() + recorder.recording.settings->opts.flush_ns;
	}
	set_timer(has_looked ? tkp_min(tkp_tick_instant(&recorder.recording.schedule,
							recorder.next_round),
				       recorder.flush_ns)
			     : 1);
}

bool recorder_has_processes(void)
{
	for (size_t at = 0; at < recorder.processes.count; at++) {
		if (!recorder.processes.items[at]->ended_ns)
			return true;
	}
	return false;
}

void recorder_close(void (*keep)(const char *path, const char *build_id))
{
	drain(0);
	flush(true);
	brief_close();
	events_close(&recorder.events);
	object_files_close(keep);
	stacks_free();
	close(recorder.timer_fd);
	close(recorder.epoll_fd);
	free(recorder.processes.items);
	free(recorder.unknown_children.items);
	memset(&recorder, 0, sizeof recorder);
}
