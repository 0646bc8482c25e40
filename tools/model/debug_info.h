/* What a binary or its separate debug file adds to a profile: names, source lines and inlined
 * calls. A file is used only if its build ID is the profile's. */
#ifndef TOOL_MODEL_DEBUG_INFO_H
#define TOOL_MODEL_DEBUG_INFO_H

#include "common/intern.h"
#include "common/options.h"

extern const struct flag debug_info_flags[];

struct source_place {
	string_id name; /* 0 if it is not known */
	string_id file;
	uint32_t line;
};

struct source_places {
	const struct source_place *items; /* the function itself, then what is inlined, inwards */
	size_t count;
};

struct debug_info;

/* NULL if there is nothing to add. Both results last until debug_info_forget(). */
struct debug_info *debug_info_for(const char *path, const char *build_id);
struct source_places debug_info_look_up(struct debug_info *info, uint64_t address);
void debug_info_forget(void);

#endif
