/* Queues the list of modules whenever the dynamic linker's counts have moved. */
#include "base/fork_guard.h"
#include "capture/sample.h"
#include "native/loader.h"
#include "native/queue.h"
#include "native/watcher.h"

struct listing {
	uint64_t loads;
	uint64_t unloads;
	struct tkp_module_list *list;
	size_t room;
};

static int read_counts(struct dl_phdr_info *object, size_t size, void *context)
{
	struct listing *listing = context;

	(void)size;
	listing->loads = object->dlpi_adds;
	listing->unloads = object->dlpi_subs;
	return 1;
}

static int list_module(struct dl_phdr_info *object, size_t size, void *context)
{
	struct listing *listing = context;
	struct tkp_module_list *list = listing->list;

	read_counts(object, size, listing);
	if (list->count < listing->room)
		list->count += tkp_module_describe(object, &list->modules[list->count]);
	return 0;
}

static int count_module(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)object;
	(void)size;
	((struct listing *)context)->room++;
	return 0;
}

static bool queue_list(struct tkp_watcher *watcher)
{
	/* A few more may be loaded between the count and the list. */
	struct listing listing = { .room = 8 };
	struct tkp_item *item;

	dl_iterate_phdr(count_module, &listing);
	listing.room = tkp_min(listing.room, TKP_MODULES_MAX);
	item = tkp_queue_reserve(TKP_ITEM_MODULE_LIST, 0, 0,
				 sizeof *listing.list +
					 listing.room * sizeof(struct tkp_module_facts));
	if (!item)
		return false;
	listing.list = tkp_item_body(item);
	listing.list->count = 0;
	dl_iterate_phdr(list_module, &listing);
	listing.list->since_ns = watcher->modules_checked_ns;
	listing.list->unloads = watcher->loads ? listing.unloads - watcher->unloads : 0;
	item->time_ns = tkp_now_ns();
	tkp_queue_commit(item);
	watcher->loads = listing.loads;
	watcher->unloads = listing.unloads;
	/* A plugin's file and its unwind tables may not be there for long. */
	tkp_bell_ring(&tkp_flusher_bell);
	return true;
}

void tkp_modules_check(struct tkp_watcher *watcher)
{
	uint64_t now_ns = tkp_now_ns();
	struct listing counts = { 0 };

	if (!tkp_fork_guard_enter())
		return;
	dl_iterate_phdr(read_counts, &counts);
	if ((counts.loads == watcher->loads && counts.unloads == watcher->unloads) ||
	    queue_list(watcher))
		watcher->modules_checked_ns = now_ns;
	tkp_fork_guard_leave();
}
