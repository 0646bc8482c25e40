/* Finds processes' threads, programs and mappings in procfs, where no news tells of them. */
#include <fcntl.h>
#include <sys/stat.h>

#include "attach/log.h"
#include "attach/refusals.h"
#include "attach/state.h"

/* Threads that have no events yet may make others meanwhile. */
#define LISTINGS_MAX 8

struct listing {
	struct attached_process *process;
	bool needs_events; /* its threads are older than the recording */
	bool has_added;
};

static void add_listed_thread(void *context, const char *name)
{
	struct listing *listing = context;
	struct attached_process *process = listing->process;
	pid_t tid = (pid_t)strtol(name, NULL, 10);
	struct watched_thread clock = { 0 };
	struct tkp_thread *thread;
	int error = 0;

	/* A thread that has inherited events is known by the news of its birth. */
	if (listing->needs_events)
		events_drain(&recorder.events, tkp_now_ns(), take_news);
	if (tid <= 0 || process->ended_ns || tkp_estimator_find_thread(&process->estimator, tid) ||
	    process_thread_has_left(process, tid))
		return;
	if (listing->needs_events)
		error = events_add_thread(&recorder.events, tid, false);
	if (error == -ESRCH || !process_read_clock(process, tid, &clock))
		return;
	process_make_current(process);
	thread = process_add_thread(process, tid, tkp_now_ns(), &clock);
	if (!thread)
		return;
	listing->has_added = true;
	process_read_thread_name(process, thread);
	if (process->live_threads == 1) {
		process->space.tid = tid;
		address_space_list(&process->space);
	}
	/* There is no link to the program once the first thread has left. */
	if (!*process->writer.process.program && process->space.loaded.count)
		process_set_program(process, process->space.loaded.items[0].facts.path);
	if (error) {
		tkp_times_of(&process->estimator, thread)->coverage = TKP_COVERED_BY_LOOKS;
		tkp_log("some threads' CPU time has no stacks: %s", refusal_of_events(error, 2));
	}
}

/* Returns whether it found a new one. */
static bool list_threads(struct attached_process *process, bool needs_events)
{
	struct listing listing = { process, needs_events, false };
	int fd = openat(process->space.routes.proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		tkp_list_directory(fd, add_listed_thread, &listing);
	tkp_close(fd);
	return listing.has_added;
}

/* Empty if it cannot be read. */
static void read_program(const struct attached_process *process, char path[static PATH_MAX])
{
	ssize_t length = readlinkat(process->space.routes.proc_fd, "exe", path, PATH_MAX - 1);

	path[length > 0 ? length : 0] = '\0';
	tkp_strip_deleted(path);
}

void add_running(pid_t pid, bool needs_events)
{
	struct attached_process *process = add_process(pid, tkp_now_ns(), NULL);
	uint64_t counted_ns = 0;
	char program[PATH_MAX];

	read_program(process, program);
	process_set_program(process, program);
	for (int listings = 0; listings < LISTINGS_MAX && list_threads(process, needs_events);)
		listings++;
	/* Its clock counts from when each thread's does. */
	process->first_cpu_ns = process_cpu_ns(process);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		struct watched_thread *state = watched(process, thread);

		if (is_live(process, thread) && process_read_clock(process, thread->tid, state))
			counted_ns += tkp_sat_sub(
				state->clock_ns, tkp_times_of(&process->estimator, thread)->cpu_ns);
	}
	process->first_cpu_ns = tkp_sat_sub(process->first_cpu_ns,
					    counted_ns + process->estimator.explained_cpu_ns);
	if (!process->live_threads)
		process_end(process, tkp_now_ns());
}

static bool has_another_program(const struct attached_process *process)
{
	char path[PATH_MAX];
	struct stat status;

	if (fstatat(process->space.routes.proc_fd, "exe", &status, 0) != 0)
		return false;
	for (size_t at = 0; at < process->space.loaded.count; at++) {
		if (process->space.loaded.items[at].inode == status.st_ino)
			return false;
	}
	read_program(process, path);
	return strncmp(path, process->writer.process.program,
		       sizeof process->writer.process.program - 1) != 0;
}

static void catch_up(struct attached_process *process)
{
	process_make_current(process);
	if (has_another_program(process)) {
		process_flush(process, false);
		process_end(process, tkp_now_ns());
		add_running(process->pid, false);
		return;
	}
	list_threads(process, false);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		if (is_live(process, thread) && (has_events() || thread->tid == process->pid) &&
		    process_thread_has_left(process, thread->tid))
			process_end_thread(process, thread, tkp_now_ns());
	}
	address_space_list(&process->space);
}

void catch_up_with_all(void)
{
	for (size_t at = 0, count = recorder.processes.count; at < count; at++) {
		if (!recorder.processes.items[at]->ended_ns)
			catch_up(recorder.processes.items[at]);
	}
	for (size_t at = 0; at < recorder.unknown_children.count; at++) {
		pid_t pid = recorder.unknown_children.items[at];

		if (!find_process(pid) && !refusal_of_process(pid))
			add_running(pid, false);
	}
	recorder.unknown_children.count = 0;
	recorder.must_list = false;
}
