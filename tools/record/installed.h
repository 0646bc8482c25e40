/* The files that were installed with the command. */
#ifndef TOOL_RECORD_INSTALLED_H
#define TOOL_RECORD_INSTALLED_H

#define PRELOAD_LIBRARY "libtickprof-preload.so"

/* Looks relative to the command, as in a build tree and as in a prefix that has been moved, and
 * then where it was meant to be. Returns a path for the caller to free, or NULL. */
char *find_installed(const char *name, const char *in_build, const char *in_prefix,
		     const char *directory);
char *find_preload_library(void);

#endif
