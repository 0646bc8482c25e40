/* Notices, the library's messages. Each goes into the profile, and to whichever of the log
 * callback, TICKPROF_LOG and `tickprof record` there are. */
#ifndef TKP_RUNTIME_LOG_H
#define TKP_RUNTIME_LOG_H

#include <limits.h>

#include <tickprof.h>

#include "util/util.h"

struct tkp_log_route {
	tickprof_log_fn *callback;
	void *context;
	enum {
		TKP_STDERR_IF_URGENT,
		TKP_STDERR_ALWAYS,
		TKP_STDERR_NEVER,
	} to_stderr;
	char file[PATH_MAX]; /* absolute, or empty */
	char service[128];
};

/* At load. */
void tkp_log_setup(void);
/* Only while none of our threads can log. Logs a notice if the file cannot be written. */
void tkp_log_route(const struct tkp_log_route *route);
/* Once this returns, the callback is not called again before the next tkp_log_route(). It waits
 * for calls that are under way, until the deadline. */
void tkp_log_drop_callback(uint64_t deadline_ns);
/* For a line that is no notice. False, without waiting, if `tickprof record` cannot take it.
 * Async-signal-safe. */
bool tkp_log_send_to_recorder(const char *line, size_t length);
void tkp_log_after_fork(void);

/* Control characters become '?'. Not for the timer thread, nor for the sampling path. */
void tkp_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, and on standard error if it has nowhere else to go. Use it only while the host is
 * starting something, or to say that no profile can be written. */
void tkp_log_urgent(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a thread with a private descriptor table: opens the log files now, so that they stay writable
 * after the host changes its root or user. */
void tkp_log_hold_files(void);
/* For a host thread: writes the notices that our own threads could not write to standard error. */
void tkp_log_catch_up(void);

/* The text for a -errno, without the locale's locks and allocations. */
const char *tkp_error_text(long error);

#endif
