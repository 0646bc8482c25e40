/* Profile files in a directory: making them, naming them and removing the oldest. A file is named
 * SERVICE.YYYYMMDDThhmmssZ.PID.N.tprof, and is locked for as long as it is being written. */
#ifndef TKP_SINK_FILES_H
#define TKP_SINK_FILES_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

struct tkp_file_name {
	char text[NAME_MAX + 1];
};

/* Opens the directory, making it and its parents if need be. */
int tkp_directory_open(const char *path);

/* Returns a descriptor of a new, locked file. `serial` is the caller's count of them. */
int tkp_file_create(int directory, const char *service, pid_t pid, unsigned *serial,
		    struct tkp_file_name *name);

/* Removes this user's oldest finished files of the service (NULL: of any) until the rest take at
 * most `keep_bytes`. */
void tkp_files_prune(int directory, const char *service, uint64_t keep_bytes);

#endif
