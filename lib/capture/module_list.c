/* Queues the changes to the list of modules whenever the dynamic linker's counts have moved.
 *
 * The linker appends what it loads. So if N objects were listed and U have been unloaded since, the
 * first N - U are known to the flusher, and only the rest need describing. A list that the queue
 * has no room for ends early, and the next round goes on from there. */
#include "capture/queue.h"
#include "runtime/fork_guard.h"
#include "source/native/sampler.h"
#include "symbol/loader.h"
#include "thread/frame_sample.h"

/* Loading a filter library (DT_FILTER) can move an old object behind a new one. */
#define OVERLAP 4

struct listing {
	const struct tkp_native_sampler *sampler;
	uint64_t loads;
	uint64_t unloads;
	uint64_t new_unloads;
	uint64_t known;
	uint64_t listed;
	struct tkp_item *piece; /* reserved, and not yet committed */
};

static int read_counts(struct dl_phdr_info *object, size_t size, void *context)
{
	struct listing *listing = context;

	(void)size;
	listing->loads = object->dlpi_adds;
	listing->unloads = object->dlpi_subs;
	return 1;
}

static void commit_piece(struct tkp_item *piece, bool last)
{
	((struct tkp_module_list *)tkp_item_body(piece))->last = last;
	piece->time_ns = tkp_now_ns();
	tkp_queue_commit(piece);
}

/* A piece is held back until the next is reserved, so that every list has a last piece. */
static struct tkp_module_list *piece_with_room(struct listing *listing, size_t size)
{
	struct tkp_module_list *list = listing->piece ? tkp_item_body(listing->piece) : NULL;
	struct tkp_item *next;

	if (list && (char *)tkp_list_facts(list, list->described) + size <= (char *)(list + 1))
		return list;
	next = tkp_queue_reserve(TKP_ITEM_MODULE_LIST, 0, 0, sizeof *list);
	if (!next)
		return NULL;
	if (listing->piece)
		commit_piece(listing->piece, false);
	listing->piece = next;
	list = tkp_item_body(next);
	list->since_ns = listing->sampler->modules_checked_ns;
	list->unloads = listing->new_unloads;
	list->remaining = 0;
	list->described = 0;
	return list;
}

static int list_object(struct dl_phdr_info *object, size_t size, void *context)
{
	struct listing *listing = context;
	const struct tkp_native_sampler *sampler = listing->sampler;
	struct tkp_module_list *list;

	if (listing->listed == 0) {
		read_counts(object, size, listing);
		if (sampler->loads) {
			listing->new_unloads = listing->unloads - sampler->unloads;
			listing->known =
				tkp_sat_sub(sampler->objects_listed,
					    listing->new_unloads ? listing->new_unloads : OVERLAP);
		}
	}
	if (listing->listed >= listing->known) {
		list = piece_with_room(listing, sizeof(struct tkp_module_facts));
		if (!list)
			return 1;
		list->described +=
			tkp_module_describe(object, tkp_list_facts(list, list->described));
	} else if (listing->new_unloads) {
		list = piece_with_room(listing, sizeof *list->words);
		if (!list)
			return 1;
		list->words[list->remaining++] = tkp_module_code_start(object);
	}
	listing->listed++;
	return 0;
}

/* Returns whether the next list may take the time before this one as accounted for. */
static bool queue_list(struct tkp_native_sampler *sampler)
{
	struct listing listing = { .sampler = sampler };
	bool cut = dl_iterate_phdr(list_object, &listing) != 0;

	if (!listing.piece)
		return false;
	commit_piece(listing.piece, true);
	sampler->loads = listing.loads;
	sampler->unloads = listing.unloads;
	sampler->objects_listed = listing.listed;
	sampler->list_was_cut = cut;
	/* A plugin's file and its unwind tables may not be there for long. */
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	return !cut || listing.new_unloads;
}

void tkp_modules_check(struct tkp_native_sampler *sampler)
{
	uint64_t now_ns = tkp_now_ns();
	struct listing counts = { 0 };

	if (!tkp_fork_guard_enter())
		return;
	dl_iterate_phdr(read_counts, &counts);
	if ((counts.loads == sampler->loads && counts.unloads == sampler->unloads &&
	     !sampler->list_was_cut) ||
	    queue_list(sampler))
		sampler->modules_checked_ns = now_ns;
	tkp_fork_guard_leave();
}
