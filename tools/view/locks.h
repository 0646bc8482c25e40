/* report --locks, and what the head of any report says of locks. */
#ifndef TOOL_VIEW_LOCKS_H
#define TOOL_VIEW_LOCKS_H

#include "model/profile.h"

/* Each is a sentence without any text of the profile's, or NULL. The caller frees it. */
char *describe_locks(const struct profile *profile);
char *explain_open_waits(const struct profile *profile);

/* A limit of 0 shows every lock, place and frame. */
void show_locks(struct profile *profile, uint64_t limit);

#endif
