/* Finds the file that tells most about a module: the binary, or a separate debug file. A file is
 * used only if it has the module's build ID. */
#ifndef TOOL_MODEL_DEBUG_FILES_H
#define TOOL_MODEL_DEBUG_FILES_H

#include "common/containers.h"

/* Zeroed memory has no cache, and does not use the network. */
struct debug_files {
	struct words search_path;
	uint64_t cache_bytes; /* the cap; 0 switches the cache off */
	bool may_download;    /* from the servers in DEBUGINFOD_URLS */

	ARRAY(struct search_root) roots; /* one for each of search_path */
};

enum detail {
	DETAIL_NONE,
	DETAIL_SYMBOLS,
	DETAIL_DWARF
};

/* The caller closes the descriptors. */
struct debug_file {
	int fd;	       /* -1 if nothing was found */
	int shared_fd; /* of the file to which dwz moved a part of the DWARF, or -1 */
	enum detail detail;
};

bool is_build_id(const char *text);
/* What it finds, it also copies to the cache. */
struct debug_file debug_file_find(struct debug_files *files, const char *path,
				  const char *build_id);
/* Only for the copy in the cache. */
void debug_file_keep(struct debug_files *files, const char *path, const char *build_id);
/* True if that entry of the search path has held a file of any build that was looked for. */
bool debug_path_has_matched(const struct debug_files *files, size_t entry);
/* Keeps the options. */
void debug_files_clear(struct debug_files *files);

#endif
