#include "attach/recorder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "aggregate/states.h"
#include "attach/log.h"
#include "attach/looks.h"
#include "attach/refusals.h"
#include "attach/stacks.h"
#include "common/fail.h"

/* A record reaches its ring within this time, so older ones can be put in order. */
#define REORDER_WINDOW_NS (200 * TKP_US)
/* Looks stop after this long, for the rings' sake, and go on at once. */
#define LOOKS_MAX_NS (2 * TKP_MS)
#define PERIODS_A_LOOK 5
#define LOOK_PERIOD_MIN_NS (5 * TKP_MS)
#define LOOK_PERIOD_MAX_NS (50 * TKP_MS)
/* The period is a little longer than asked, so that work with a round period does not keep step. */
#define PERIOD_EXCESS_SHARE 73
#define LISTINGS_MAX 8
#define BRIEF_THREADS_NOTED 20
#define URGENT_NICENESS (-15)

static struct {
	struct recording recording;
	struct perf_events events;
	int epoll_fd;
	int timer_fd;
	ARRAY(struct attached_process *) processes;
	struct attached_process *last_found;
	pid_t awaited_child; /* until its exec */
	uint64_t looked;     /* the ticks that have had their looks */
	uint64_t flush_ns;   /* when the next is due */
	bool must_list;	     /* records were lost, so threads and mappings are not all known */
	uint64_t brief_threads;

	uint64_t own_cpu_ns;	/* as far as it has been told */
	uint64_t closed_cpu_ns; /* that the profiles of the processes that have gone explain */
	uint64_t missed_max_ns; /* the most that they can have left out */
} recorder;

static bool has_events(void)
{
	return recorder.events.rings.count > 0;
}

static struct attached_process *find_process(pid_t pid)
{
	struct attached_process *found = recorder.last_found;

	for (size_t at = recorder.processes.count;
	     at > 0 && !(found && found->pid == pid && !found->ended_ns);)
		found = recorder.processes.items[--at];
	if (!found || found->pid != pid || found->ended_ns)
		return NULL;
	recorder.last_found = found;
	process_make_current(found);
	return found;
}

static struct attached_process *add_process(pid_t pid, uint64_t time_ns,
					    const struct attached_process *earlier)
{
	struct attached_process *process = process_open(&recorder.recording, pid, time_ns, earlier);

	ARRAY_PUSH(&recorder.processes) = process;
	return process;
}

static void rename_thread(struct tkp_thread *thread, const char *name)
{
	char padded[TKP_THREAD_NAME_SIZE] = "";

	tkp_text_copy(padded, sizeof padded, name);
	if (thread)
		tkp_thread_rename(thread, padded);
}

static void take_birth(const struct perf_news *news)
{
	struct attached_process *parent = find_process(news->parent.pid);
	const struct tkp_thread *creator =
		parent ? process_find_thread(parent, news->parent.tid) : NULL;
	struct attached_process *process = find_process(news->pid);

	if (!process && parent && recorder.recording.settings->opts.children == TICKPROF_ON) {
		process = add_process(news->pid, news->time_ns, parent);
		process_set_program(process, parent->writer.process.program);
		address_space_inherit(&process->space, &parent->space);
	}
	if (process && !process_find_thread(process, news->tid))
		rename_thread(process_add_thread(process, news->tid, news->time_ns, 0),
			      creator ? creator->name : "");
}

/* The thread that called exec takes the process's ID, and keeps its CPU clock. */
static void take_exec(const struct perf_news *news, struct attached_process *before)
{
	uint64_t thread_ns = 0;
	uint64_t process_ns = 0;
	struct attached_process *process;

	if (before) {
		TKP_EACH_THREAD (thread, &before->threads, TKP_HELD_BY_FLUSHER) {
			if (is_live(before, thread))
				thread_ns = watched(before, thread)->estimated_ns;
		}
		process_end(before, news->time_ns);
		process_ns = before->first_cpu_ns + before->estimator.explained_cpu_ns;
	}
	process = add_process(news->pid, news->time_ns, before);
	process->first_cpu_ns = process_ns;
	process->is_starting = true;
	tkp_text_copy(process->name, sizeof process->name, news->name);
	rename_thread(process_add_thread(process, news->pid, news->time_ns, thread_ns), news->name);
}

static void take_sample(const struct perf_news *news, struct attached_process *process,
			struct tkp_thread *thread)
{
	struct watched_thread *state = watched(process, thread);
	struct tkp_location location = { 0 };

	process_make_room(process);
	location.stack = stacks_of_sample(process, &news->sample, news->time_ns);
	tkp_states_add_capture(&process->estimator, thread, news->time_ns, location,
			       recorder.recording.period_ns);
	state->estimated_ns += recorder.recording.period_ns;
	state->may_have_run = true;
}

static void take_exit(const struct perf_news *news, struct attached_process *process,
		      struct tkp_thread *thread)
{
	if (watched(process, thread)->estimated_ns < 2 * recorder.recording.period_ns &&
	    ++recorder.brief_threads == BRIEF_THREADS_NOTED)
		tkp_log("threads or processes end within two sampling periods, and their time after their last sample shows as [unsampled]; raise --hz, or start the program with tickprof record");
	process_end_thread(process, thread, news->time_ns);
}

static void take_loss(const struct perf_news *news)
{
	if (recorder.processes.count)
		process_make_current(recorder.processes.items[0]);
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, news->lost);
	tkp_log("the recorder fell behind, and the time of the samples that it lost shows as [unsampled] or [kernel]; lower --hz, or raise ulimit -l");
	recorder.must_list = true;
}

static void take_news(const struct perf_news *news)
{
	struct attached_process *process = find_process(news->pid);
	struct tkp_thread *thread = process ? process_find_thread(process, news->tid) : NULL;

	if (news->kind == PERF_LOST) {
		take_loss(news);
	} else if (news->kind == PERF_THROTTLED) {
		tkp_log("the kernel throttled the task clock; lower --hz, or raise kernel.perf_event_max_sample_rate");
	} else if (news->kind == PERF_BORN) {
		take_birth(news);
	} else if (news->kind == PERF_EXECUTED &&
		   (process || news->pid == recorder.awaited_child)) {
		take_exec(news, process);
		recorder.awaited_child = 0;
	} else if (news->kind == PERF_MAPPED && process) {
		if (!*process->writer.process.program)
			process_set_program(process, news->mapping.path);
		address_space_map(&process->space, &news->mapping);
	} else if (news->kind == PERF_RENAMED) {
		rename_thread(thread, news->name);
	} else if (news->kind == PERF_SAMPLED && thread) {
		take_sample(news, process, thread);
	} else if (news->kind == PERF_EXITED && thread) {
		take_exit(news, process, thread);
	}
}

static void drain(uint64_t lag_ns)
{
	/* So that generated code is read afresh for these samples. */
	for (size_t at = 0; at < recorder.processes.count; at++) {
		struct attached_process *process = recorder.processes.items[at];

		tkp_generated_code_update(&process->unwinder.code_cache.generated,
					  &process->space.image);
	}
	events_drain(&recorder.events, tkp_now_ns() - lag_ns, take_news);
}

struct listing {
	struct attached_process *process;
	bool is_first; /* the threads are older than the recording, and need events of their own */
	bool has_added;
};

static bool has_left(const struct attached_process *process, pid_t tid)
{
	char stat[1024];

	return process_read_thread_file(process, tid, "stat", stat, sizeof stat) <= 0 ||
	       *tkp_stat_field(stat, 3) == 'Z';
}

static void add_listed_thread(void *context, const char *name)
{
	struct listing *listing = context;
	struct attached_process *process = listing->process;
	pid_t tid = (pid_t)strtol(name, NULL, 10);
	struct watched_thread clock = { 0 };
	struct tkp_thread *thread;
	int error = 0;

	/* A thread that has inherited events is known by the news of its birth. */
	if (listing->is_first)
		events_drain(&recorder.events, tkp_now_ns(), take_news);
	if (tid <= 0 || process->ended_ns || tkp_estimator_find_thread(&process->estimator, tid) ||
	    has_left(process, tid))
		return;
	if (listing->is_first)
		error = events_add_thread(&recorder.events, tid, false);
	if (error == -ESRCH || !process_read_clock(process, tid, &clock))
		return;
	process_make_current(process);
	thread = process_add_thread(process, tid, tkp_now_ns(),
				    listing->is_first || has_events() ? clock.clock_ns : 0);
	if (!thread)
		return;
	listing->has_added = true;
	process_read_thread_name(process, thread);
	if (process->live_threads == 1)
		process->space.tid = tid;
	if (process->live_threads == 1 && listing->is_first)
		address_space_list(&process->space);
	if (error) {
		tkp_times_of(&process->estimator, thread)->coverage = TKP_COVERED_BY_LOOKS;
		tkp_log("some threads' CPU time has no stacks: %s", refusal_of_events(error, 2));
	}
}

/* Returns whether it found a new one. */
static bool list_threads(struct attached_process *process, bool is_first)
{
	struct listing listing = { process, is_first, false };
	int fd = openat(process->space.routes.proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		tkp_list_directory(fd, add_listed_thread, &listing);
	tkp_close(fd);
	return listing.has_added;
}

/* In place of the news that was lost, or that there never is. */
static void catch_up(struct attached_process *process)
{
	struct tkp_thread *first = process_find_thread(process, process->pid);

	process_make_current(process);
	list_threads(process, false);
	if (first && has_left(process, process->pid))
		process_end_thread(process, first, tkp_now_ns());
	address_space_list(&process->space);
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
		.period_ns = period_ns + period_ns / PERIOD_EXCESS_SHARE,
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
	set_timer(tkp_now_ns());
	return recorder.epoll_fd;
}

/* Only now, so that our own child does not inherit them. Either may be refused. */
static void take_resources(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	setpriority(PRIO_PROCESS, 0, URGENT_NICENESS);
}

static void read_program(struct attached_process *process)
{
	char path[PATH_MAX] = "";
	char *deleted = readlinkat(process->space.routes.proc_fd, "exe", path, sizeof path - 1) > 0
				? strstr(path, " (deleted)")
				: NULL;

	if (deleted)
		*deleted = '\0';
	process_set_program(process, *path || !process->space.loaded.count
					     ? path
					     : process->space.loaded.items[0].facts.path);
}

void recorder_add(pid_t pid)
{
	struct attached_process *process = find_process(pid);
	uint64_t thread_clocks_ns = 0;

	if (process)
		return;
	take_resources();
	process = add_process(pid, tkp_now_ns(), NULL);
	read_program(process);
	for (int listings = 0; listings < LISTINGS_MAX && list_threads(process, true);)
		listings++;
	if (!*process->writer.process.program)
		read_program(process);
	/* Its clock counts from when each thread's does. */
	process->first_cpu_ns = process_cpu_ns(process);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		struct watched_thread *state = watched(process, thread);

		if (is_live(process, thread) && process_read_clock(process, thread->tid, state))
			thread_clocks_ns += tkp_sat_sub(
				state->clock_ns, tkp_times_of(&process->estimator, thread)->cpu_ns);
	}
	process->first_cpu_ns = tkp_sat_sub(process->first_cpu_ns,
					    thread_clocks_ns + process->estimator.explained_cpu_ns);
	if (!process->live_threads)
		process_end(process, tkp_now_ns());
}

void recorder_add_child(pid_t pid)
{
	int error;

	take_resources();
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
				 first->ended_ns ? first->ended_ns : tkp_now_ns(), missed_ns)
		->values[TKP_METRIC_WALL] = missed_ns;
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
				tkp_min(process->ended_ns - process->writer.process.start_ns,
					recorder.recording.settings->opts.flush_ns);
		else if (!process->ended_ns && (recorder.must_list || !has_events()))
			catch_up(process);
	}
	recorder.must_list = false;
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
		tkp_count(TKP_LATE_TICKS, due - recorder.looked - 1);
	}
	recorder.looked = due;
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
	has_looked = take_looks(tkp_now_ns());
	if (tkp_now_ns() >= recorder.flush_ns) {
		drain(REORDER_WINDOW_NS);
		flush(false);
		recorder.flush_ns = tkp_now_ns() + recorder.recording.settings->opts.flush_ns;
	}
	set_timer(has_looked
			  ? tkp_min(tkp_tick_instant(&recorder.recording.schedule, recorder.looked),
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
	events_close(&recorder.events);
	object_files_close(keep);
	stacks_free();
	close(recorder.timer_fd);
	close(recorder.epoll_fd);
	free(recorder.processes.items);
	memset(&recorder, 0, sizeof recorder);
}
