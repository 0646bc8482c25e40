/* What a binary or its separate debug file adds to a profile: names, source lines and inlined
 * calls. A file is used only if its build ID is the profile's. */
#ifndef TOOL_MODEL_DEBUG_INFO_H
#define TOOL_MODEL_DEBUG_INFO_H

#include "common/intern.h"
#include "model/debug_files.h"

struct source_place {
	string_id name; /* 0 if it is not known */
	string_id file;
	uint32_t line;
};

struct source_places {
	const struct source_place *items; /* the function itself, then what is inlined, inwards */
	size_t count;
	bool has_debug_info; /* so that no inlined call is missing */
};

struct debug_info;

/* The options for debug files, and a cache of those that are open. Zeroed memory has the defaults.
 */
struct symbolizer {
	struct debug_files files;
	bool no_inline;
	bool no_debug_info;

	struct interner build_ids;
	ARRAY(struct debug_info *) infos; /* by build ID; NULL where no file was found */
	struct map searched;		  /* hashes of a build and a path */
	const char *error;		  /* set once an option could not be honoured */
	bool has_warned_of_mangling;
};

/* NULL if there is nothing to add. Both results last until symbolizer_clear(). */
struct debug_info *debug_info_for(struct symbolizer *symbolizer, const char *path,
				  const char *build_id);
struct source_places debug_info_look_up(struct debug_info *info, uint64_t address);
/* The address that the file gives its first executable segment. False if it has none. */
bool debug_info_code_start(struct debug_info *info, uint64_t *address);
/* Such as "cache_lock" or "shards+0x40"; 0 if no variable is there. */
string_id debug_info_variable_at(struct debug_info *info, uint64_t address);
/* Frees the cache, and keeps the options. */
void symbolizer_clear(struct symbolizer *symbolizer);

#endif
