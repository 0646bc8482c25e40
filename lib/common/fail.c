#include "common/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
	char *message;

	if (vasprintf(&message, format, arguments) < 0)
		message = NULL;
	fputs("tickprof: ", stderr);
	print_text(stderr, message ? message : "out of memory");
	fputc('\n', stderr);
	free(message);
}

#define SAY(format)                                                                                \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		say(format, arguments);                                                            \
		va_end(arguments);                                                                 \
	} while (0)

void notice(const char *format, ...)
{
	SAY(format);
}

void fail(const char *format, ...)
{
	SAY(format);
	exit(STATUS_FAILURE);
}

void fail_usage(const char *format, ...)
{
	SAY(format);
	exit(STATUS_USAGE);
}
