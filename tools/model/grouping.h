/* Puts samples into groups: by thread, process, program, service, host, label, module or source
 * line. */
#ifndef TOOL_MODEL_GROUPING_H
#define TOOL_MODEL_GROUPING_H

#include "model/functions.h"

enum group_kind {
	BY_FUNCTION,
	BY_THREAD,
	BY_PROCESS,
	BY_PROGRAM,
	BY_SERVICE,
	BY_HOST,
	BY_LABEL,
	BY_MODULE,
	BY_LINE,
};

struct grouping {
	enum group_kind kind;
	string_id key; /* of the label; 0 for whole sets of labels */
};

#define GROUP_BY_FUNCTION ((struct grouping){ BY_FUNCTION, 0 })

/* "thread", "label:route" and so on; NULL is by function. */
bool parse_grouping(const char *word, struct grouping *grouping, struct error *error);

/* These kinds divide the samples. The others only rename frames. */
static inline bool groups_samples(struct grouping grouping)
{
	return grouping.kind >= BY_THREAD && grouping.kind <= BY_LABEL;
}

/* The word that --by takes. */
const char *group_word(enum group_kind kind);

/* profile_load(), for a kind that only renames frames. The result is the profile's tree of stacks,
 * and the caller frees its names. */
bool load_named_stacks(struct profile *profile, struct grouping grouping, struct named_tree *named,
		       struct error *error);
/* profile_load() into a linked tree with only the groups' names. */
bool load_groups(struct profile *profile, struct grouping grouping, struct tree *groups,
		 struct error *error);
/* profile_load() into a tree of names, whose first level is the groups if there are any. The caller
 * links it. `rename` may be NULL. */
bool load_by_name(struct profile *profile, struct grouping grouping,
		  string_id (*rename)(string_id name), struct tree *named, struct error *error);

#endif
