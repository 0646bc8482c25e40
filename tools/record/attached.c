#include "record/attached.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "attach/log.h"
#include "attach/recorder.h"
#include "attach/refusals.h"
#include "common/fail.h"
#include "common/options.h"
#include "ftrace/tracer.h"
#include "model/debug_files.h"
#include "os/sys.h"

#define SEPARATORS ", \t\r\n"
#define POLL_MS 10

static struct debug_files cache;
static pid_t background_recorder;

static bool is_among(const struct pids *pids, pid_t pid)
{
	for (size_t at = 0; at < pids->count; at++) {
		if (pids->items[at] == pid)
			return true;
	}
	return false;
}

static void add_pids(struct pids *pids, const char *word)
{
	size_t before = pids->count;

	for (const char *at = word + strspn(word, SEPARATORS); *at; at += strspn(at, SEPARATORS)) {
		size_t length = strcspn(at, SEPARATORS);
		long pid = strspn(at, "0123456789") == length && length < 10 ? strtol(at, NULL, 10)
									     : 0;

		if (pid <= 0)
			fail_usage(
				"--pid takes process IDs, such as 4121 or 4121,4122, not \"%s\"; pgrep -d, NAME lists them",
				word);
		ARRAY_PUSH(pids) = (pid_t)pid;
		at += length;
	}
	if (pids->count == before)
		fail_usage("--pid takes process IDs, and was given none; is the process running?");
}

struct pids attachable_pids(const struct words *words)
{
	struct pids asked = { 0 };
	struct pids allowed = { 0 };
	const char *refusal;

	for (size_t at = 0; at < words->count; at++)
		add_pids(&asked, words->items[at]);
	refusal = refusal_by_seccomp();
	if (refusal)
		fail("cannot record another process: %s", refusal);
	for (size_t at = 0; at < asked.count; at++) {
		refusal = refusal_of_process(asked.items[at]);
		if (refusal)
			notice("cannot record process %d: %s", asked.items[at], refusal);
		else if (!is_among(&allowed, asked.items[at]))
			ARRAY_PUSH(&allowed) = asked.items[at];
	}
	free(asked.items);
	if (allowed.count == 0)
		exit(STATUS_FAILURE);
	return allowed;
}

static void find_library(void *found, const char *line)
{
	*(bool *)found |= strstr(line, "/libtickprof.so") != NULL;
}

bool has_library(pid_t pid)
{
	char *path = format_text("/proc/%d/maps", pid);
	int fd = tkp_open_at(AT_FDCWD, path, O_RDONLY);
	bool found = false;

	tkp_read_lines(fd, find_library, &found);
	tkp_close(fd);
	free(path);
	return found;
}

/* A server's work is mostly in children that it made long ago. */
static void tell_of_older_children(const struct pids *pids, pid_t parent)
{
	char *path = format_text("/proc/%d/task/%d/children", parent, parent);
	char text[4096] = "";
	char *at = text;
	size_t left_out = 0;

	tkp_read_file(path, text, sizeof text);
	free(path);
	for (long child; (child = strtol(at, &at, 10)) > 0;)
		left_out += !is_among(pids, (pid_t)child) && child != getpid();
	if (left_out)
		tkp_log("process %d has older children, which are not recorded; to add them, give -p %d,$(pgrep -d, -P %d)",
			parent, parent, parent);
}

static sigset_t ending_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t at = 0; at < TKP_COUNT(numbers); at++)
		sigaddset(&signals, numbers[at]);
	return signals;
}

void hold_signals(void)
{
	sigset_t signals = ending_signals();

	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void keep_in_cache(const char *path, const char *build_id)
{
	debug_file_keep(&cache, path, build_id);
}

void close_recorder(uint64_t cache_bytes)
{
	cache.cache_bytes = cache_bytes;
	recorder_close(keep_in_cache);
}

static int attach(const struct tkp_settings *settings, const struct pids *pids)
{
	int fd = recorder_open(settings);

	for (size_t at = 0; at < pids->count; at++) {
		recorder_add(pids->items[at]);
		tell_of_older_children(pids, pids->items[at]);
	}
	return fd;
}

/* Returns whether it was a signal that ended it. */
static bool work_until(int recorder_fd, uint64_t end_ns, bool is_traced)
{
	sigset_t signals = ending_signals();
	struct pollfd fds[] = { { signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0 },
				{ recorder_fd, POLLIN, 0 } };

	while (!fds[0].revents && recorder_has_processes() && tkp_now_ns() < end_ns) {
		struct timespec left =
			tkp_timespec(tkp_min(tkp_sat_sub(end_ns, tkp_now_ns()),
					     is_traced ? POLL_MS * TKP_MS : TKP_SECOND));

		ppoll(fds, TKP_COUNT(fds), &left, NULL);
		recorder_work();
		if (is_traced)
			tracer_poll();
	}
	close(fds[0].fd);
	return fds[0].revents;
}

uint64_t record_attached(const struct tkp_settings *settings, const struct pids *pids,
			 uint64_t duration_ns, bool is_traced, uint64_t cache_bytes)
{
	uint64_t start_ns;
	uint64_t elapsed_ns;
	int fd;

	log_print_notices(true);
	fd = attach(settings, pids);
	if (is_traced) {
		tracer_follow_running(pids->items, pids->count);
		tkp_log("waits that began before the recording have no kernel events; they show in report --metric wall, and not in --waits");
	}
	start_ns = tkp_now_ns();
	notice("recording%s", duration_ns ? "" : "; press Ctrl-C to stop");
	work_until(fd, duration_ns ? start_ns + duration_ns : UINT64_MAX, is_traced);
	elapsed_ns = tkp_now_ns() - start_ns;
	close_recorder(cache_bytes);
	return elapsed_ns;
}

static void remove_directory(const char *path)
{
	DIR *directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		unlinkat(dirfd(directory), entry->d_name, 0);
	if (directory)
		closedir(directory);
	rmdir(path);
}

static void stop_background_recorder(void)
{
	kill(background_recorder, SIGTERM);
	waitpid(background_recorder, NULL, 0);
}

const char *record_in_background(const struct pids *pids)
{
	static const char *const choices[][2] = {
		{ "hz", "1000" },  { "flush", "250ms" },   { "depth", "1024" },
		{ "disk", "16M" }, { "rotate-age", "1m" },
	};
	static struct tkp_settings settings;
	const char *temporary = getenv("TMPDIR");
	sigset_t signals = ending_signals();
	pid_t parent = getpid();

	for (const struct tkp_setting *setting = tkp_setting_table; setting->variable; setting++)
		tkp_setting_apply(setting, setting->fallback, &settings);
	for (size_t at = 0; at < TKP_COUNT(choices); at++)
		tkp_setting_apply(tkp_setting_named(choices[at][0]), choices[at][1], &settings);
	snprintf(settings.out, sizeof settings.out, "%s/tickprof-top-XXXXXX",
		 temporary && *temporary ? temporary : "/tmp");
	if (!mkdtemp(settings.out) || (background_recorder = fork()) < 0)
		fail("cannot record into %s: %s", settings.out, strerror(errno));
	if (background_recorder) {
		atexit(stop_background_recorder);
		return settings.out;
	}
	hold_signals();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	/* The last samples of processes that have ended stay on the screen. */
	if (getppid() == parent) {
		bool is_over = work_until(attach(&settings, pids), UINT64_MAX, false);

		recorder_close(NULL);
		if (!is_over)
			sigwaitinfo(&signals, NULL);
	}
	remove_directory(settings.out);
	_exit(0);
}
