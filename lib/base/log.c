#include "base/log.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/courier.h"
#include "base/sys.h"

#define PREFIX "tickprof: "

static tickprof_log_fn *_Atomic log_callback;
static void *log_context; /* fixed while there is a run */

void tkp_log_route(tickprof_log_fn *callback, void *context)
{
	log_context = context;
	atomic_store(&log_callback, callback);
}

void tkp_log_disown(void)
{
	atomic_store(&log_callback, NULL);
}

/* A full pipe must not block the host, nor a closed one or a file size limit signal it. */
static void write_to_stderr(const char *line, size_t length)
{
	unsigned long writable = 1U << STDERR_FILENO;
	struct timespec no_wait = { 0 };
	uint64_t signals = 1U << (SIGPIPE - 1) | 1U << (SIGXFSZ - 1);
	uint64_t host_mask = 0;
	int error;

	/* poll would fail for a host that has set its limit on descriptors to zero. */
	if (TKP_SYS(SYS_pselect6, STDERR_FILENO + 1, NULL, &writable, NULL, &no_wait) != 1)
		return;
	if (TKP_SYS(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &host_mask, sizeof signals) < 0)
		return;
	error = tkp_write_all(STDERR_FILENO, line, length);
	if (error == -EPIPE || error == -EFBIG) {
		signals = 1U << ((error == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
		TKP_SYS(SYS_rt_sigtimedwait, &signals, NULL, &no_wait, sizeof signals);
	}
	TKP_SYS(SYS_rt_sigprocmask, SIG_SETMASK, &host_mask, NULL, sizeof host_mask);
}

static void deliver(void *argument)
{
	tickprof_log_fn *callback = atomic_load(&log_callback);
	char *line = argument;
	size_t length = strlen(line);

	if (callback) {
		callback(log_context, line + strlen(PREFIX));
		return;
	}
	line[length] = '\n';
	write_to_stderr(line, length + 1);
}

void tkp_log(const char *format, ...)
{
	char line[512] = PREFIX;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + strlen(PREFIX), sizeof line - strlen(PREFIX), format, arguments);
	va_end(arguments);
	for (unsigned char *at = (unsigned char *)line; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		else if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
	tkp_courier_run(deliver, line);
}

const char *tkp_error_text(long error)
{
	const char *text = strerrordesc_np((int)-error);

	return text ? text : "Unknown error";
}
