/* Puts samples into groups: by thread, process, label, module or source line. */
#ifndef TOOL_MODEL_GROUPING_H
#define TOOL_MODEL_GROUPING_H

#include "model/profile.h"

enum group_kind {
	BY_FUNCTION,
	BY_THREAD,
	BY_PROCESS,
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

/* Threads, processes and labels divide the samples. The other kinds only rename frames. */
static inline bool groups_samples(struct grouping grouping)
{
	return grouping.kind == BY_THREAD || grouping.kind == BY_PROCESS ||
	       grouping.kind == BY_LABEL;
}

uint32_t sample_group(struct grouping grouping, const struct profile *profile,
		      const struct sample *sample);
string_id thread_title(const char *name, uint32_t tid);
/* After the scan, when threads have their last names. */
string_id group_name(struct grouping grouping, const struct profile *profile, uint32_t group);
string_id frame_name(struct grouping grouping, const struct profile *profile,
		     const struct frame *frame);

/* profile_load() into a tree of names, whose first level is the groups if there are any. The caller
 * calls tree_finish(). `rename` may be NULL. */
bool load_by_name(struct profile *profile, struct grouping grouping,
		  string_id (*rename)(string_id name), struct tree *named, struct error *error);

#endif
