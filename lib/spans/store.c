#include "spans/store.h"

#include "symbol/methods.h"

void tkp_store_layout(struct tkp_store *store, struct tkp_arena *arena, bool as_tree)
{
	store->results =
		tkp_arena_take(arena, store->capacity * store->set->count, sizeof(int64_t));
	if (!as_tree) {
		store->entries = tkp_arena_take(arena, store->capacity, sizeof *store->entries);
		return;
	}
	store->nodes = tkp_arena_take(arena, store->capacity, sizeof *store->nodes);
	store->buckets = tkp_arena_take(arena, store->capacity, sizeof(struct tkp_span_node *));
}

static int64_t *results_at(const struct tkp_store *store, size_t place)
{
	return store->results + place * store->set->count;
}

static void add_entry(struct tkp_store *store, const struct tkp_open_span *span,
		      const int64_t *results)
{
	const struct tkp_method_key *key = &tkp_method_get(span->method)->key;
	size_t place = (store->oldest + store->count++) % store->capacity;

	store->entries[place] = (struct tickprof_span_entry){
		.event = results ? TICKPROF_SPAN_EXIT : TICKPROF_SPAN_ENTER,
		.depth = span->depth,
		.span = span->id,
		.parent = span->parent ? span->parent->id : 0,
		.name = key->name,
		.file = key->file,
		.line = key->line,
		.resumed = span->resumed,
		.descendants = span->descendants,
	};
	if (results)
		store->entries[place].results = memcpy(results_at(store, place), results,
						       store->set->count * sizeof *results);
}

static struct tkp_span_node *add_node(struct tkp_store *store, const struct tkp_open_span *span,
				      uint32_t bucket)
{
	struct tkp_span_node *parent = span->parent ? span->parent->node : &store->top;
	const struct tkp_method_key *key = &tkp_method_get(span->method)->key;
	int64_t *results = results_at(store, store->count);
	struct tkp_span_node *node = &store->nodes[store->count++];

	*node = (struct tkp_span_node){
		.public = { .parent = span->parent ? &parent->public : NULL,
			    .name = key->name,
			    .file = key->file,
			    .line = key->line,
			    .depth = span->depth,
			    .results = memset(results, 0, store->set->count * sizeof *results) },
		.next_in_bucket = store->buckets[bucket],
		.method = span->method,
		.bucket = bucket,
	};
	if (parent->last_child)
		parent->last_child->public.next_sibling = &node->public;
	else
		parent->public.first_child = &node->public;
	return parent->last_child = store->buckets[bucket] = node;
}

static struct tkp_span_node *find_node(struct tkp_store *store, const struct tkp_open_span *span)
{
	const struct tickprof_span_node *parent = span->parent ? &span->parent->node->public : NULL;
	uint32_t bucket = (uint32_t)((tkp_mix((uintptr_t)parent ^ (uint64_t)span->method << 40) >>
				      32) * store->capacity >>
				     32);

	for (struct tkp_span_node *node = store->buckets[bucket]; node;
	     node = node->next_in_bucket) {
		if (node->method == span->method && node->public.parent == parent)
			return node;
	}
	return store->count < store->capacity ? add_node(store, span, bucket) : NULL;
}

bool tkp_store_enter(struct tkp_store *store, struct tkp_open_span *span)
{
	if (!store->entries) {
		span->node = find_node(store, span);
		return span->node;
	}
	if (store->count + span->depth + 2 > store->capacity)
		return false;
	add_entry(store, span, NULL);
	return true;
}

void tkp_store_exit(struct tkp_store *store, const struct tkp_open_span *span,
		    const int64_t *results)
{
	struct tickprof_span_node *node;
	int64_t *sums;

	if (store->entries) {
		add_entry(store, span, results);
		return;
	}
	node = &span->node->public;
	sums = results_at(store, (size_t)(span->node - store->nodes));
	for (size_t at = 0; at < store->set->count; at++) {
		if (sums[at] == TICKPROF_UNAVAILABLE || results[at] == TICKPROF_UNAVAILABLE)
			sums[at] = TICKPROF_UNAVAILABLE;
		else if (!(store->set->metrics[at].copy.flags & TICKPROF_METRIC_LEVEL))
			sums[at] = (int64_t)((uint64_t)sums[at] + (uint64_t)results[at]);
		else if (!span->node->has_results || results[at] > sums[at])
			sums[at] = results[at];
	}
	span->node->has_results = true;
	node->calls += !span->resumed;
	node->descendants += span->descendants;
}

const struct tickprof_span_entry *tkp_store_take(struct tkp_store *store)
{
	size_t place = store->oldest;

	if (store->count == 0)
		return NULL;
	store->count--;
	store->oldest = (place + 1) % store->capacity;
	return &store->entries[place];
}

void tkp_store_clear(struct tkp_store *store, struct tkp_open_span *open, size_t open_count)
{
	for (size_t at = 0; store->nodes && at < store->count; at++)
		store->buckets[store->nodes[at].bucket] = NULL;
	store->count = 0;
	store->top = (struct tkp_span_node){ 0 };
	for (size_t at = 0; store->nodes && at < open_count; at++)
		open[at].node = find_node(store, &open[at]);
}
