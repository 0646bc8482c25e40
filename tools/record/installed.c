#include "record/installed.h"

#include "common/containers.h"

char *find_installed(const char *name, const char *in_build, const char *in_prefix,
		     const char *directory)
{
	char *self = realpath("/proc/self/exe", NULL);
	int length = self ? (int)(strrchr(self, '/') - self) : 0;
	char *candidates[] = {
		format_text("%.*s/%s/%s", length, self ? self : "", in_build, name),
		format_text("%.*s/%s/%s", length, self ? self : "", in_prefix, name),
		format_text("%s/%s", directory, name),
	};
	char *found = NULL;

	for (size_t at = 0; at < TKP_COUNT(candidates); at++) {
		if (!found && (self || at + 1 == TKP_COUNT(candidates)))
			found = realpath(candidates[at], NULL);
		free(candidates[at]);
	}
	free(self);
	return found;
}

char *find_preload_library(void)
{
	return find_installed(PRELOAD_LIBRARY, "../lib/.libs", "../lib", LIBDIR);
}
