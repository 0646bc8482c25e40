#include "record/sanitizers.h"

#include <stdlib.h>

#include "common/containers.h"

/* The preload library has the same default, but a program's own __asan_default_options() hides it.
 * The user's options come last, and so prevail. */
void export_sanitizer_options(void)
{
	const char *users = getenv("ASAN_OPTIONS");
	char *options =
		format_text("verify_asan_link_order=0%s%s", users ? ":" : "", users ? users : "");

	setenv("ASAN_OPTIONS", options, 1);
	free(options);
}
