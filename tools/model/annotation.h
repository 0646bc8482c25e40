/* Where inside one function the time went, by source line or by address. */
#ifndef TOOL_MODEL_ANNOTATION_H
#define TOOL_MODEL_ANNOTATION_H

#include "model/error.h"
#include "model/profile.h"

/* A line or an address. */
struct site {
	struct frame frame; /* one of those that it stands for */
	struct weight self;
	struct weight total; /* with what it calls; a recursive call counts once */
};

struct sites {
	struct site *items;
	size_t count;
	size_t capacity;
};

struct annotation {
	ARRAY(string_id) names; /* several if they are instances of one template */
	struct weight self;
	struct weight total;
	struct sites lines; /* by file, and then by number; without those that are not known */
	struct sites addresses;
};

/* For a zeroed annotation, and a profile that was read with its addresses and whose tree of stacks
 * is finished. `word` is the function's name, or any part of it that fits no other. */
bool annotate(struct annotation *annotation, const struct profile *profile, const char *word,
	      struct error *error);
void annotation_free(struct annotation *annotation);

#endif
