/* This stands in for lib/runtime/log.c, whose care for a host's descriptors is not needed here. */
#include "attach/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/fail.h"
#include "runtime/notices.h"

static bool prints;

void log_print_notices(bool is_wanted)
{
	prints = is_wanted;
}

void tkp_log(const char *format, ...)
{
	unsigned count = tkp_notices_count();
	char text[TKP_NOTICE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	tkp_notices_add(text);
	if (prints && tkp_notices_count() > count)
		notice("%s", text);
}

void tkp_log_urgent(const char *format, ...) __attribute__((alias("tkp_log")));

bool tkp_log_send_to_recorder(const char *line, size_t length)
{
	(void)line;
	(void)length;
	return false;
}

const char *tkp_error_text(long error)
{
	return strerror((int)-error);
}
