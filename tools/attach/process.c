#include "attach/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "aggregate/states.h"
#include "aggregate/wakeups.h"
#include "attach/brief_threads.h"
#include "attach/log.h"
#include "attach/look_files.h"
#include "attach/switches.h"
#include "common/fail.h"
#include "sink/sink.h"

/* The clock of a thread that is on a CPU is only as recent as the kernel's last tick. */
#define CLOCK_LAG_MAX_NS (10 * TKP_MS)
/* Of threads that seem not to have run, about so many clocks are read for each window. */
#define IDLE_CLOCKS_A_WINDOW 1000

/* Of a thread's flags in procfs. */
#define PF_EXITING 4

static struct attached_process *current;

void process_make_current(struct attached_process *process)
{
	for (unsigned counter = 0; process != current && counter < TKP_COUNTERS; counter++) {
		if (current)
			current->counts[counter] = tkp_counter(counter);
		tkp_counter_set(counter, process ? process->counts[counter] : 0);
	}
	current = process;
}

static long read_file(const struct attached_process *process, const char *name, char *text,
		      size_t size)
{
	return tkp_read_and_close(tkp_open_at(process->space.routes.proc_fd, name, O_RDONLY), text,
				  size);
}

int process_open_thread_file(const struct attached_process *process, pid_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof path, "task/%d/%s", tid, name);
	return tkp_open_at(process->space.routes.proc_fd, path, O_RDONLY);
}

long process_read_thread_file(const struct attached_process *process, pid_t tid, const char *name,
			      char *text, size_t size)
{
	return tkp_read_and_close(process_open_thread_file(process, tid, name), text, size);
}

/* The last number on a line of the status file, or 0. */
static long status_number(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *last = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return last ? strtol(last, NULL, 10) : 0;
}

static void identify(struct attached_process *process)
{
	struct tkp_other_process *other = &process->unwinder.code_cache.generated.other;
	struct stat roots[2] = { 0 };
	char text[4096] = "";

	read_file(process, "status", text, sizeof text);
	process->writer.process.parent = (pid_t)status_number(text, "\nPPid:");
	*other = (struct tkp_other_process){ .pid = process->pid,
					     .own_pid = (pid_t)status_number(text, "\nNSpid:"),
					     .user = (uid_t)status_number(text, "\nUid:") };
	other->start_real_ns =
		read_file(process, "stat", text, sizeof text) > 0 ? tkp_stat_start_ns(text) : 0;
	/* Through our own descriptor, so that a map that it writes as it exits is found. */
	if (fstatat(process->space.routes.root_fd, "tmp", &roots[0], 0) == 0 &&
	    stat("/tmp", &roots[1]) == 0 &&
	    (roots[0].st_ino != roots[1].st_ino || roots[0].st_dev != roots[1].st_dev))
		snprintf(other->root, sizeof other->root, "/proc/self/fd/%d",
			 process->space.routes.root_fd);
}

/* If we were late, the ID may be another process's by now. */
static void disown_if_newer(struct attached_process *process, uint64_t time_ns)
{
	uint64_t real_ns = tkp_real_ns() - (tkp_now_ns() - time_ns);

	if (process->unwinder.code_cache.generated.other.start_real_ns <=
	    real_ns + CLOCK_LAG_MAX_NS)
		return;
	tkp_close(process->space.routes.proc_fd);
	process->space.routes.proc_fd = -1;
	process->space.tid = 0;
}

void process_set_program(struct attached_process *process, const char *path)
{
	tkp_text_copy(process->writer.process.program, sizeof process->writer.process.program,
		      path);
}

struct attached_process *process_open(const struct recording *recording, pid_t pid,
				      uint64_t time_ns, const struct attached_process *earlier)
{
	size_t arena_size = TKP_WRITER_MEMORY + TKP_SINK_MEMORY + TKP_KIB;
	size_t memory = recording->settings->opts.memory_bytes;
	struct attached_process *process = tkp_map(sizeof *process);
	struct tkp_estimator *estimator;

	if (!process || !(process->arena.base = tkp_map(arena_size)))
		fail("there is no memory to record process %d", pid);
	process_make_current(process);
	process->arena.size = arena_size;
	process->recording = recording;
	process->pid = pid;
	process->settings = *recording->settings;
	estimator = &process->estimator;
	estimator->schedule = recording->schedule;
	estimator->cpu_period_ns = recording->period_ns / PERIOD_PARTS;
	tkp_thread_table_init(&process->threads, memory / TKP_KIB);
	process->slot = tkp_thread_table_add_slot(&process->threads, TKP_HELD_BY_FLUSHER,
						  sizeof(struct watched_thread));
	tkp_writer_layout(&process->writer, &process->arena, &process->settings, &process->threads,
			  tkp_directory_sink(&process->arena, &process->settings, pid));
	if (!tkp_estimator_init(estimator, &process->threads, memory) ||
	    !tkp_estimator_open(estimator))
		fail("there is no memory to record process %d", pid);
	estimator->strides[TKP_RATE_CPU] = PERIOD_PARTS;
	tkp_writer_open(&process->writer, time_ns, true);
	process->writer.process.pid = pid;
	*process->writer.process.program = '\0';
	address_space_open(&process->space, pid, &process->unwinder.modules,
			   earlier ? &earlier->space : NULL);
	identify(process);
	disown_if_newer(process, time_ns);
	if (earlier) {
		memcpy(process->name, earlier->name, sizeof process->name);
		process->writer.process.parent =
			earlier->pid == pid ? earlier->writer.process.parent : earlier->pid;
	} else if (read_file(process, "comm", process->name, sizeof process->name) > 0) {
		process->name[strcspn(process->name, "\n")] = '\0';
	}
	return process;
}

void process_close(struct attached_process *process)
{
	process_make_current(NULL);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER)
		switches_stop(watched(process, thread));
	look_files_close(process, 0);
	process->writer.sink->close(process->writer.sink);
	address_space_close(&process->space);
	tkp_unwinder_free(&process->unwinder);
	tkp_estimator_free(&process->estimator);
	tkp_thread_table_free(&process->threads);
	tkp_unmap(process->arena.base, process->arena.size);
	tkp_unmap(process, sizeof *process);
}

struct tkp_thread *process_add_thread(struct attached_process *process, pid_t tid, uint64_t time_ns,
				      const struct watched_thread *past)
{
	struct tkp_estimator *estimator = &process->estimator;
	uint64_t cpu_ns = past->clock_ns;
	uint64_t tick = tkp_ticks_due(&estimator->schedule, time_ns);
	struct tkp_thread *thread = tkp_states_thread(estimator, tid, time_ns, tick);
	struct tkp_thread_times *times = thread ? tkp_times_of(estimator, thread) : NULL;

	if (!thread) {
		tkp_log("there are more threads than --memory has room for; the CPU time of the rest shows as [unsampled]");
		return NULL;
	}
	times->coverage = process->recording->coverage;
	times->cpu_ns = times->captured_cpu_ns = cpu_ns;
	*watched(process, thread) =
		(struct watched_thread){ .clock_ns = cpu_ns,
					 .estimated_ns = cpu_ns,
					 .decided = tick,
					 .look_tick = tick,
					 .stretch_end = tick + 1,
					 .switches = { .reviewed_ns = time_ns,
						       .clock_ns = cpu_ns,
						       .queued_ns = past->queued_ns,
						       .turns = past->turns },
					 .birth = past->birth };
	process->live_threads++;
	return thread;
}

struct tkp_thread *process_find_thread(const struct attached_process *process, pid_t tid)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(&process->estimator, tid);

	return is_live(process, thread) ? thread : NULL;
}

/* Its clock goes with it, so its samples must say how far that got. */
void process_end_thread(struct attached_process *process, struct tkp_thread *thread,
			uint64_t time_ns)
{
	switches_stop(watched(process, thread));
	look_files_close(process, thread->tid);
	process_make_room(process);
	tkp_states_end(&process->estimator, thread,
		       tkp_ticks_due(&process->estimator.schedule, time_ns),
		       watched(process, thread)->estimated_ns);
	if (--process->live_threads == 0) {
		process->ended_ns = time_ns;
		process->space.tid = 0;
	}
	TKP_EACH_THREAD (other, &process->threads, TKP_HELD_BY_FLUSHER) {
		if (process->space.tid != thread->tid)
			break;
		if (is_live(process, other))
			process->space.tid = other->tid;
	}
}

void process_end(struct attached_process *process, uint64_t time_ns)
{
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		if (is_live(process, thread))
			process_end_thread(process, thread, time_ns);
	}
	process->ended_ns = time_ns;
}

/* The file has the time on a CPU, the time waiting for one, and the number of turns. */
bool process_read_clock(const struct attached_process *process, pid_t tid,
			struct watched_thread *thread)
{
	char text[96];
	uint64_t clock_ns;
	char *at;

	if (look_file_read(process, tid, LOOK_SCHEDSTAT, text, sizeof text) <= 0)
		return false;
	clock_ns = strtoull(text, &at, 10);
	thread->may_have_run |= clock_ns != thread->clock_ns;
	thread->clock_ns = clock_ns;
	/* A fast clock's samples are a fair estimate as they are. */
	if (!has_fast_clock(thread))
		thread->estimated_ns = tkp_min(tkp_max(thread->estimated_ns, clock_ns),
					       clock_ns + CLOCK_LAG_MAX_NS);
	thread->queued_ns = strtoull(at, &at, 10);
	thread->turns = strtoull(at, NULL, 10);
	return true;
}

bool process_thread_has_left(const struct attached_process *process, pid_t tid)
{
	char stat[1024];
	long length = process_read_thread_file(process, tid, "stat", stat, sizeof stat);

	if (length <= 0)
		return length == -ENOENT || length == -ESRCH || process->space.routes.proc_fd < 0;
	return strtoul(tkp_stat_field(stat, 9), NULL, 10) & PF_EXITING;
}

/* The clock is found by the ID, so the reading holds only if the ID is still this process's. */
uint64_t process_cpu_ns(const struct attached_process *process)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(process->pid, &clock) != 0 || clock_gettime(clock, &time) != 0 ||
	    faccessat(process->space.routes.proc_fd, "stat", F_OK, 0) != 0)
		return 0;
	return (uint64_t)time.tv_sec * TKP_SECOND + (uint64_t)time.tv_nsec;
}

void process_read_thread_name(const struct attached_process *process, struct tkp_thread *thread)
{
	char text[TKP_THREAD_NAME_SIZE + 1];
	char name[TKP_THREAD_NAME_SIZE] = "";

	if (tkp_name_of_comm(
		    text, process_read_thread_file(process, thread->tid, "comm", text, sizeof text),
		    name))
		tkp_thread_rename(thread, name);
}

/* The name that it was run by, as the library has it. Linux cuts that, and the file's name may have
 * the rest. */
static void choose_service(struct attached_process *process)
{
	const char *file = basename(process->writer.process.program);
	bool is_cut = strlen(process->name) == TKP_THREAD_NAME_SIZE - 1;

	tkp_text_copy(process->settings.service, sizeof process->settings.service,
		      !*process->name || (is_cut &&
					  strncmp(file, process->name, strlen(process->name)) == 0)
			      ? file
			      : process->name);
}

static void write_window(struct attached_process *process, const struct tkp_window_end *end)
{
	struct tkp_estimator *estimator = &process->estimator;
	struct tkp_window window = {
		.estimator = estimator,
		.modules = &process->unwinder.modules,
		.sites = &process->unwinder.code_cache.generated.sites,
		.timing = { .period_ns = process->recording->period_ns,
			    .cpu_method = TICKPROF_CPU_TASK_CLOCK,
			    .wall_period_ns = estimator->schedule.period_ns,
			    .cpu_stride = 1,
			    .wall_stride = 1,
			    .flush_ns = process->settings.opts.flush_ns },
	};

	if (!*process->settings.service)
		choose_service(process);
	tkp_estimator_close_window(estimator, end);
	estimator->is_window_partial = false;
	if (estimator->count || process->writer.has_sent)
		tkp_writer_write(&process->writer, &window);
	if (!tkp_estimator_next_window(estimator))
		return;
	tkp_writer_restart(&process->writer);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		watched(process, thread)->switches.left_in = 0;
		watched(process, thread)->usual_wait.stack = 0;
	}
}

void process_make_room(struct attached_process *process)
{
	if (tkp_estimator_reserve(&process->estimator))
		return;
	/* No clock is read now, so this window's CPU time falls in the next. */
	process->estimator.is_window_partial = true;
	write_window(process, &(struct tkp_window_end){ .time_ns = tkp_now_ns() });
	process->estimator.is_window_partial = true;
}

static void read_clocks(struct attached_process *process, bool of_all, uint64_t now_ns)
{
	struct tkp_estimator *estimator = &process->estimator;

	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		struct watched_thread *state = watched(process, thread);

		if (!is_live(process, thread) || !(of_all || state->may_have_run))
			continue;
		/* With events, the news of a thread's end is on its way, after its last samples.
		 */
		if (process_read_clock(process, thread->tid, state))
			tkp_states_read_clock(estimator, thread, state->clock_ns);
		else if (tkp_times_of(estimator, thread)->coverage == TKP_COVERED_BY_LOOKS &&
			 process_thread_has_left(process, thread->tid))
			process_end_thread(process, thread, now_ns);
		state->may_have_run = false;
	}
}

/* What the process's clock shows beyond its threads' is either an idle thread's that has woken, or
 * was used by threads after their last samples. Returns 0 unless the first is ruled out. */
static uint64_t read_all_clocks_if_short(struct attached_process *process, bool is_last,
					 uint64_t now_ns)
{
	uint64_t used_ns =
		process->ended_ns ? 0 : tkp_sat_sub(process_cpu_ns(process), process->first_cpu_ns);
	bool is_due = ++process->windows % (1 + process->live_threads / IDLE_CLOCKS_A_WINDOW) == 0;

	read_clocks(process, process->live_threads < IDLE_CLOCKS_A_WINDOW / 10, now_ns);
	if (process->live_threads < IDLE_CLOCKS_A_WINDOW / 10)
		return used_ns;
	if (!(is_last || is_due) || (used_ns && used_ns < process->estimator.explained_cpu_ns +
								  process->recording->period_ns))
		return 0;
	read_clocks(process, true, now_ns);
	return used_ns;
}

static void read_wakeups(struct attached_process *process, struct tkp_thread *thread)
{
	struct tkp_run_counts counts = { 0 };
	char status[8192];

	if (tkp_wakeups_matter(&process->estimator, thread) &&
	    process_read_thread_file(process, thread->tid, "status", status, sizeof status) > 0 &&
	    tkp_status_switches(status, &counts.wakeups, &counts.preemptions))
		tkp_wakeups_read(&process->estimator, thread, counts);
}

void process_flush(struct attached_process *process, bool is_last)
{
	struct tkp_estimator *estimator = &process->estimator;
	uint64_t now_ns = process->ended_ns ? process->ended_ns : tkp_now_ns();
	uint64_t due = tkp_ticks_due(&estimator->schedule, now_ns);
	struct tkp_window_end end = { .time_ns = now_ns, .delivered_ns = now_ns };

	process_make_current(process);
	end.process_cpu_ns = read_all_clocks_if_short(process, is_last, now_ns);
	end.is_last = is_last || process->ended_ns;
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		process_make_room(process);
		if (!is_live(process, thread))
			continue;
		tkp_states_extend(estimator, thread,
				  end.is_last ? due
					      : tkp_min(due, watched(process, thread)->decided));
		read_wakeups(process, thread);
	}
	/* The rows of threads that have ended go with this window. */
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		if (tkp_has_ended(tkp_times_of(estimator, thread)))
			tkp_estimator_read_clock(estimator, thread, TKP_CLOCK_GONE);
	}
	tkp_generated_code_update(&process->unwinder.code_cache.generated, &process->space.image);
	write_window(process, &end);
}
