/* The notices given so far, which every file of the profile repeats. Any thread adds to the list
 * without a lock. */
#ifndef TKP_RUNTIME_NOTICES_H
#define TKP_RUNTIME_NOTICES_H

#include <stdatomic.h>

#include "util/util.h"

#define TKP_NOTICE_SIZE 500
#define TKP_NOTICES_MAX 32

struct tkp_notice_entry {
	char text[TKP_NOTICE_SIZE]; /* fixed once `ready` is set */
	atomic_bool ready;
	atomic_bool owed_to_stderr; /* set and cleared by log.c */
};

/* Returns the entry with this text, adding it if it is new. When the list is full, its last entry
 * stands for all further notices. */
struct tkp_notice_entry *tkp_notices_add(const char *text);
/* NULL past the end, and for one that is still being added. */
struct tkp_notice_entry *tkp_notices_at(unsigned index);
unsigned tkp_notices_count(void);
/* Forgets all but the first `count`. Only while there is no run. */
void tkp_notices_truncate(unsigned count);

#endif
