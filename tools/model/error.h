/* How the model reports a failure. It never prints one, and never ends the process. */
#ifndef TOOL_MODEL_ERROR_H
#define TOOL_MODEL_ERROR_H

#include <stdbool.h>

struct error {
	bool is_usage; /* an option is wrong, not the data */
	char message[8192];
};

/* Both return false, so that a failing function can return their result. */
bool set_error(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool set_usage_error(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
