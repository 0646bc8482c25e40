/* Queues the changes to the list of modules whenever the dynamic linker's counts have moved.
 *
 * The linker appends what it loads. So if N objects were listed and U have been unloaded since, the
 * first N - U are known to the flusher, and only the rest need describing. A list that the queue
 * has no room for ends early, and the next round goes on from there. Objects in other namespaces
 * come last, and are always described. */
#include "capture/module_list.h"

#include "symbol/loader.h"

/* Loading a filter library (DT_FILTER) can move an old object behind a new one. */
#define OVERLAP 4

struct listing {
	const struct tkp_module_watch *watch;
	uint64_t loads;
	uint64_t unloads;
	uint64_t new_unloads;
	uint64_t known;
	uint64_t listed;
	struct tkp_item *piece; /* reserved, and not yet committed */
};

static int read_counts(const struct tkp_object *object, void *context)
{
	struct listing *listing = context;

	listing->loads = object->loads;
	listing->unloads = object->unloads;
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
	next = tkp_queue_reserve(tkp_on_module_list, 0, 0, sizeof *list);
	if (!next)
		return NULL;
	if (listing->piece)
		commit_piece(listing->piece, false);
	listing->piece = next;
	list = tkp_item_body(next);
	list->since_ns = listing->watch->checked_ns;
	list->unloads = listing->new_unloads;
	list->remaining = 0;
	list->described = 0;
	return list;
}

static int list_object(const struct tkp_object *object, void *context)
{
	struct listing *listing = context;
	const struct tkp_module_watch *watch = listing->watch;
	struct tkp_module_list *list;

	if (listing->listed == 0) {
		read_counts(object, listing);
		if (watch->loads) {
			listing->new_unloads = listing->unloads - watch->unloads;
			listing->known =
				tkp_sat_sub(watch->objects_listed,
					    listing->new_unloads ? listing->new_unloads : OVERLAP);
		}
	}
	if (listing->listed >= listing->known || object->in_other_namespace) {
		list = piece_with_room(listing, sizeof(struct tkp_module_facts));
		if (!list)
			return 1;
		list->described +=
			tkp_module_describe(object->info, tkp_list_facts(list, list->described));
	} else if (listing->new_unloads) {
		list = piece_with_room(listing, sizeof *list->words);
		if (!list)
			return 1;
		list->words[list->remaining++] = tkp_module_code_start(object->info);
	}
	listing->listed += !object->in_other_namespace;
	return 0;
}

void tkp_on_module_list(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	(void)pipeline;
	(void)item;
}

static bool queue_list(struct tkp_module_watch *watch, uint64_t now_ns)
{
	struct listing listing = { .watch = watch };
	bool cut = watch->target->list_objects(watch->target, list_object, &listing) != 0;

	if (!listing.piece)
		return false;
	commit_piece(listing.piece, true);
	watch->loads = listing.loads;
	watch->unloads = listing.unloads;
	watch->objects_listed = listing.listed;
	watch->list_was_cut = cut;
	/* What a cut list left out may have been loaded at any time since the last whole one. */
	if (!cut || listing.new_unloads)
		watch->checked_ns = now_ns;
	return true;
}

bool tkp_module_watch_check(struct tkp_module_watch *watch)
{
	uint64_t now_ns = tkp_now_ns();
	struct listing counts = { 0 };

	if (watch->target->list_objects(watch->target, read_counts, &counts) < 0)
		return false;
	if (counts.loads != watch->loads || counts.unloads != watch->unloads || watch->list_was_cut)
		return queue_list(watch, now_ns);
	watch->checked_ns = now_ns;
	return false;
}
