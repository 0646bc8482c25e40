/* Follows a perf map or a jitdump file as it appears, grows and is rewritten. Anyone may have put a
 * file at its path, so it is read only if this process could have written it. The flusher's alone.
 */
#ifndef TKP_SYMBOL_MAP_FILE_H
#define TKP_SYMBOL_MAP_FILE_H

#include <sys/stat.h>

#include "symbol/code_map.h"

#define TKP_MAP_PATH_SIZE 512

/* Zeroed memory follows no file. */
struct tkp_map_file {
	/* Set before the first update. */
	char path[TKP_MAP_PATH_SIZE];
	bool is_jitdump;
	uid_t other_user;	 /* that of the process, if it is another one */
	uint64_t oldest_real_ns; /* a file last changed before this is an earlier process's */
	uint64_t size_limit;	 /* if not 0, the rest of the file is not this process's */

	bool is_open;
	struct tkp_image image;
	struct stat status; /* at the last update */
	uint64_t digest;    /* of the two ends of what has been parsed */
	unsigned notices;   /* a bit for each that was given */
	struct tkp_code_map map;
};

/* Returns whether the map has changed. */
bool tkp_map_file_update(struct tkp_map_file *file);
/* 0 if the name is no longer in the file. */
tickprof_method_id tkp_map_file_method(struct tkp_map_file *file, struct tkp_code_entry *entry);
void tkp_map_file_close(struct tkp_map_file *file);

#endif
