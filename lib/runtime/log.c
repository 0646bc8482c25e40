#include "runtime/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/descriptors.h"
#include "os/eventcount.h"
#include "runtime/callback_thread.h"
#include "runtime/host_stderr.h"
#include "runtime/notices.h"

#define PREFIX "tickprof: "
#define LINE_SIZE (TKP_NOTICE_SIZE + 200)
#define CALLBACK_POLL_NS (100 * TKP_US)

enum file {
	LOG_FILE,
	RECORDER, /* the FIFO of `tickprof record` */
	FILES
};

/* The atomics are sequentially consistent: a caller raises `calls` and then reads `has_callback`,
 * and tkp_log_drop_callback() does the reverse. */
static struct {
	struct tkp_log_route route; /* fixed while there is a run */
	char recorder[PATH_MAX];    /* fixed at load */
	atomic_bool has_callback;
	atomic_uint calls;
} logger;

/* This thread's open log descriptors, each plus one so that zero means none. They are closed with
 * the thread's private descriptor table. */
static __thread int held_files[FILES] __attribute__((tls_model("initial-exec")));

void tkp_log_setup(void)
{
	const char *recorder = secure_getenv("TICKPROF_RECORDER");

	tkp_stderr_identify();
	if (recorder)
		tkp_text_copy(logger.recorder, sizeof logger.recorder, recorder);
}

static const char *path_of(enum file file)
{
	return file == LOG_FILE ? logger.route.file : logger.recorder;
}

static int open_file(enum file file)
{
	return tkp_open_at(AT_FDCWD, path_of(file),
			   O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW |
				   (file == LOG_FILE ? O_CREAT : 0));
}

void tkp_log_hold_files(void)
{
	for (enum file file = 0; file < FILES && tkp_has_own_descriptors(); file++) {
		int fd = *path_of(file) ? open_file(file) : -1;

		held_files[file] = fd < 0 ? 0 : fd + 1;
	}
}

void tkp_log_route(const struct tkp_log_route *route)
{
	int fd;

	tkp_log_drop_callback(tkp_now_ns() + TKP_SECOND);
	logger.route = *route;
	atomic_store(&logger.has_callback, route->callback != NULL);
	if (!*route->file)
		return;
	fd = open_file(LOG_FILE);
	tkp_close(fd);
	if (fd >= 0)
		return;
	logger.route.file[0] = '\0';
	logger.route.to_stderr = TKP_STDERR_IF_URGENT;
	tkp_log_urgent("cannot write to TICKPROF_LOG, %.300s: %s", route->file,
		       fd == -ELOOP ? "it is a symbolic link" : tkp_error_text(fd));
}

void tkp_log_drop_callback(uint64_t deadline_ns)
{
	atomic_store(&logger.has_callback, false);
	while (atomic_load(&logger.calls) && tkp_now_ns() < deadline_ns)
		tkp_sleep(CALLBACK_POLL_NS);
}

void tkp_log_after_fork(void)
{
	atomic_store(&logger.calls, 0);
}

static void call_back(void *text)
{
	atomic_fetch_add(&logger.calls, 1);
	if (atomic_load(&logger.has_callback))
		logger.route.callback(logger.route.context, text);
	/* If the callback forked, the child's count is zero already. */
	for (unsigned calls = atomic_load(&logger.calls);
	     calls && !atomic_compare_exchange_weak(&logger.calls, &calls, calls - 1);)
		continue;
}

static void replace_control_characters(char *text)
{
	for (unsigned char *at = (unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		else if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
}

/* Several processes share a file, so each line names its process. Opening the path is preferred to
 * the held descriptor, since the log may have been rotated. */
static void append_to(enum file file, const char *text)
{
	char line[LINE_SIZE];
	int fd = open_file(file);
	size_t length = (size_t)snprintf(line, sizeof line, PREFIX "%.127s[%d]: %s",
					 *logger.route.service ? logger.route.service
							       : program_invocation_short_name,
					 tkp_getpid(), text);

	replace_control_characters(line);
	line[length] = '\n';
	tkp_write_line(fd >= 0 ? fd : held_files[file] - 1, line, length + 1);
	tkp_close(fd);
}

bool tkp_log_send_to_recorder(const char *line, size_t length)
{
	int fd = *logger.recorder ? open_file(RECORDER) : -1;
	bool sent = tkp_write_line(fd, line, length);

	tkp_close(fd);
	return sent;
}

static bool write_to_stderr(const char *text)
{
	char line[LINE_SIZE];

	return tkp_stderr_write(line, (size_t)snprintf(line, sizeof line, PREFIX "%s\n", text));
}

void tkp_log_catch_up(void)
{
	struct tkp_notice_entry *entry;

	for (unsigned index = 0; (entry = tkp_notices_at(index)); index++) {
		if (atomic_exchange(&entry->owed_to_stderr, false))
			write_to_stderr(entry->text);
	}
}

static bool goes_to_stderr(bool urgent)
{
	if (*logger.recorder)
		return false;
	if (logger.route.to_stderr == TKP_STDERR_IF_URGENT)
		return urgent && !atomic_load(&logger.has_callback);
	return logger.route.to_stderr == TKP_STDERR_ALWAYS;
}

__attribute__((format(printf, 2, 0))) static void give_notice(bool urgent, const char *format,
							      va_list arguments)
{
	char text[TKP_NOTICE_SIZE + 4];
	struct tkp_notice_entry *entry;

	vsnprintf(text, sizeof text, format, arguments);
	text[tkp_text_fit(text, TKP_NOTICE_SIZE - 1)] = '\0';
	replace_control_characters(text);
	entry = tkp_notices_add(text);
	for (enum file file = 0; file < FILES; file++) {
		if (*path_of(file))
			append_to(file, text);
	}
	if (goes_to_stderr(urgent) && !write_to_stderr(text))
		atomic_store(&entry->owed_to_stderr, true);
	if (atomic_load(&logger.has_callback))
		tkp_run_on_callback_thread(call_back, text);
}

void tkp_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	give_notice(false, format, arguments);
	va_end(arguments);
}

void tkp_log_urgent(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	give_notice(true, format, arguments);
	va_end(arguments);
}

const char *tkp_error_text(long error)
{
#if __GLIBC_PREREQ(2, 32)
	const char *text = strerrordesc_np((int)-error);
#else
	/* Later versions of glibc keep this table for programs that were linked with it. */
	const char *text = error <= 0 && error > -_sys_nerr ? _sys_errlist[-error] : NULL;
#endif

	return text ? text : "Unknown error";
}
