#include "model/error.h"

#include <stdarg.h>
#include <stdio.h>

bool set_error(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);
	error->is_usage = false;
	return false;
}

bool set_usage_error(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);
	error->is_usage = true;
	return false;
}
