/* The private tracefs instance. Nothing outside its directory is ever written. */
#include "ftrace/tracer.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/fail.h"
#include "common/units.h"
#include "ftrace/event_file.h"
#include "os/sys.h"

#define PREFIX "tickprof-"
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define RING_KIB_MAX 8192
#define ALL_RINGS_KIB_MAX (256 * 1024)
/* Events younger than this are left in the rings, because another CPU may still be writing an
 * earlier one. */
#define REORDER_WINDOW_NS (2 * TKP_MS)
#define FLUSH_NS (250 * TKP_MS)

static struct {
	struct tracefs_instance *instance;
	int free_buffer_fd;
	pid_t held_child; /* holds copies of our descriptors until it execs */
	struct tep_handle *formats;
	ARRAY(const struct tep_event *) wanted;
	struct rings rings;
	struct event_file file;
	uint64_t kernel_lost;
	uint64_t flushed_ns;
} tracer = { .free_buffer_fd = -1 };

const char *tracer_obstacle(void)
{
	static char text[PATH_MAX + 200];
	const char *root = NULL;
	struct stat space;

	if (tracefs_tracing_dir_is_mounted(false, &root) != 1)
		return "tracefs is not mounted; as root, run: mount -t tracefs nodev /sys/kernel/tracing";
	snprintf(text, sizeof text, "%s/instances", root);
	if (faccessat(AT_FDCWD, text, R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
		snprintf(text, sizeof text,
			 "%s/instances: %s; run as root, or as a user who may write there", root,
			 strerror(errno));
		return text;
	}
	if (stat("/proc/self/ns/pid", &space) == 0 && space.st_ino != FIRST_PID_NAMESPACE)
		return "the kernel's events have other thread IDs than this PID namespace; run outside it, or in a container with the host's PID namespace";
	return NULL;
}

static void remove_instance(void)
{
	if (!tracer.instance)
		return;
	if (tracer.held_child && kill(tracer.held_child, SIGKILL) == 0)
		waitpid(tracer.held_child, NULL, 0);
	tracefs_trace_off(tracer.instance);
	rings_close(&tracer.rings);
	tkp_close(tracer.free_buffer_fd);
	if (tracefs_instance_destroy(tracer.instance) != 0 && errno != ENOENT)
		notice("warning: cannot remove the tracing instance %s: %s; the next run will",
		       tracefs_instance_get_name(tracer.instance), strerror(errno));
	tracefs_instance_free(tracer.instance);
	tracer.instance = NULL;
}

static void set(const char *file, const char *value)
{
	if (tracefs_instance_file_write(tracer.instance, file, value) < 0)
		fail("cannot set tracefs's %s to %s: %s", file, value, strerror(errno));
}

/* Removes an instance left by an earlier run. A live run's instance is safe: the kernel refuses to
 * remove one whose files are open. */
static void remove_if_stale(void *instances, const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
	    !name[strlen(PREFIX) + strspn(name + strlen(PREFIX), "0123456789")])
		unlinkat(*(const int *)instances, name, AT_REMOVEDIR);
}

static void make_instance(void)
{
	char *path = tracefs_get_tracing_file("instances");
	int instances = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char text[32];
	int error;

	/* The lock keeps other runs from removing our instance as stale before its files are
	 * open. */
	if (instances < 0 || flock(instances, LOCK_EX) != 0)
		fail("cannot use %s: %s", path, strerror(errno));
	tkp_list_directory(instances, remove_if_stale, &instances);
	snprintf(text, sizeof text, PREFIX "%d", getpid());
	tracer.instance = tracefs_instance_create(text);
	if (tracer.instance && !tracefs_instance_is_new(tracer.instance)) {
		tracer.instance = NULL;
		errno = EBUSY;
	}
	if (!tracer.instance)
		fail("cannot make %s/%s: %s", path, text, strerror(errno));
	atexit(remove_instance);
	set("tracing_on", "0");
	set("trace_clock", "mono");
	set("options/event-fork", "1");
	snprintf(text, sizeof text, "%d",
		 (int)tkp_min(RING_KIB_MAX,
			      ALL_RINGS_KIB_MAX / (uint64_t)sysconf(_SC_NPROCESSORS_CONF)));
	set("buffer_size_kb", text);
	/* When free_buffer is closed, even by SIGKILL, the instance stops tracing and frees its
	 * memory. */
	set("options/disable_on_free", "1");
	tracer.free_buffer_fd =
		tracefs_instance_file_open(tracer.instance, "free_buffer", O_WRONLY | O_CLOEXEC);
	error = rings_open(&tracer.rings, tracer.instance);
	if (error)
		fail("cannot open the tracing buffers: %s", strerror(-error));
	close(instances);
	tracefs_put_tracing_file(path);
}

static void want_event(const char *system, const char *name)
{
	struct tep_event *event = NULL;
	int size = 0;
	char *format = tracefs_event_file_read(NULL, system, name, "format", &size);

	if (format)
		tep_parse_format(tracer.formats, &event, format, (unsigned long)size, system);
	free(format);
	if (!event)
		fail("cannot read the format of the event %s:%s", system, name);
	ARRAY_PUSH(&tracer.wanted) = event;
}

static void want_events(const char *pattern)
{
	const char *colon = strpbrk(pattern, ":/");
	size_t before = tracer.wanted.count;
	char **names;
	char *system;

	if (!colon || colon == pattern || *pattern == '.')
		fail_usage(
			"--event takes SYSTEM:NAME, such as syscalls:sys_enter_write, not \"%s\"",
			pattern);
	system = format_text("%.*s", (int)(colon - pattern), pattern);
	names = tracefs_system_events(NULL, system);
	for (size_t at = 0; names && names[at]; at++) {
		if (fnmatch(colon + 1, names[at], 0) == 0 &&
		    tracefs_event_file_exists(NULL, system, names[at], "enable"))
			want_event(system, names[at]);
	}
	tracefs_list_free(names);
	free(system);
	if (tracer.wanted.count == before)
		fail("this kernel has no event %s; %s/available_events lists those that it has",
		     pattern, tracefs_tracing_dir());
}

void tracer_open(const struct words *events, const char *directory)
{
	tracer.formats = tep_alloc();
	if (!tracer.formats)
		fail("out of memory");
	tep_set_long_size(tracer.formats, sizeof(long));
	for (size_t at = 0; at < events->count; at++)
		want_events(events->items[at]);
	make_instance();
	event_file_open(&tracer.file, directory);
}

/* The PID filter is set before any event is enabled, because an instance without one traces the
 * whole machine. */
static void start_tracing(const char *tids)
{
	set("set_event_pid", tids);
	for (size_t at = 0; at < tracer.wanted.count; at++) {
		const struct tep_event *event = tracer.wanted.items[at];
		char *path = format_text("events/%s/%s/enable", event->system, event->name);

		set(path, "1");
		free(path);
		event_file_expect(&tracer.file, event);
	}
	set("tracing_on", "1");
}

void tracer_follow(pid_t pid)
{
	char text[16];

	snprintf(text, sizeof text, "%d", pid);
	tracer.held_child = pid;
	start_tracing(text);
	tracer.held_child = 0;
}

static void add_tid(void *tids, const char *name)
{
	if (*name != '.')
		extend_text(tids, " ", name);
}

void tracer_follow_running(const pid_t *pids, size_t count)
{
	char *tids = NULL;

	for (size_t at = 0; at < count; at++) {
		char *path = format_text("/proc/%d/task", pids[at]);
		int fd = tkp_open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

		tkp_list_directory(fd, add_tid, &tids);
		tkp_close(fd);
		free(path);
	}
	/* With no ID at all, Linux would trace every process. */
	if (tids)
		start_tracing(tids);
	free(tids);
}

static void take_event(const struct raw_event *event)
{
	event_file_add(&tracer.file, event);
}

static void flush(void)
{
	uint64_t lost = tkp_sat_sub(rings_lost(&tracer.rings), tracer.kernel_lost);

	tracer.kernel_lost += lost;
	tracer.file.lost += lost;
	event_file_flush(&tracer.file);
	tracer.flushed_ns = tkp_now_ns();
}

void tracer_poll(void)
{
	rings_drain(&tracer.rings, tkp_now_ns() - REORDER_WINDOW_NS, take_event);
	if (tkp_now_ns() - tracer.flushed_ns >= FLUSH_NS)
		flush();
}

void tracer_close(void)
{
	tracefs_trace_off(tracer.instance);
	rings_drain(&tracer.rings, UINT64_MAX, take_event);
	flush();
	remove_instance();
	notice("%s; %s lost",
	       say_number_of(tracer.file.written, "kernel event", "kernel events").text,
	       say_count(tracer.file.lost).text);
	event_file_close(&tracer.file);
	free(tracer.wanted.items);
	tep_free(tracer.formats);
}
