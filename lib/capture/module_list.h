/* Notices what the target has loaded and unloaded, and queues the changes. The timer's. */
#ifndef TKP_CAPTURE_MODULE_LIST_H
#define TKP_CAPTURE_MODULE_LIST_H

#include "capture/queue.h"
#include "target/target.h"

struct tkp_module_watch {
	const struct tkp_target *target;
	/* The dynamic linker's counts, as of the last list. */
	uint64_t loads;
	uint64_t unloads;
	uint64_t checked_ns;	 /* when that list was last known to hold */
	uint64_t objects_listed; /* the flusher has been told of this many, from the first on */
	bool list_was_cut;
};

/* Returns whether it queued anything. */
bool tkp_module_watch_check(struct tkp_module_watch *watch);

/* Marks the items whose body is a struct tkp_module_list. It does nothing, since those are read
 * ahead of the rest. */
tkp_item_fn tkp_on_module_list;

#endif
