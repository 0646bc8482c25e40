#include "aggregate/live_heap.h"

#define BUCKETS 4096
#define ORIGINS_MAX 24576
#define CHANGES_MAX 32768

static const struct tkp_heap_values nothing;

static struct tkp_location lost_location(void)
{
	return (struct tkp_location){ .stack = tkp_marker_stack(TKP_MARKER_LOST) };
}

bool tkp_live_heap_init(struct tkp_live_heap *heap, size_t memory)
{
	heap->memory = memory;
	heap->origins.is_inherited = true;
	heap->buckets.is_inherited = true;
	heap->changes.is_inherited = true;
	if (!tkp_stack_table_init_inherited(&heap->tables, memory) ||
	    !tkp_reserve(&heap->buckets, BUCKETS * sizeof(uint32_t)) ||
	    !tkp_live_heap_reserve_origin(heap) || !tkp_live_heap_reserve_change(heap))
		return false;
	tkp_heap_origin_at(heap, TKP_LOST_ORIGIN)->location = lost_location();
	heap->origin_count = 1;
	return true;
}

void tkp_live_heap_free(struct tkp_live_heap *heap)
{
	tkp_stack_table_free(&heap->tables);
	tkp_release(&heap->origins);
	tkp_release(&heap->buckets);
	tkp_release(&heap->changes);
	*heap = (struct tkp_live_heap){ 0 };
}

bool tkp_live_heap_reserve_origin(struct tkp_live_heap *heap)
{
	return tkp_stack_table_reserve(&heap->tables) &&
	       (heap->first_unused ||
		(heap->origin_count < ORIGINS_MAX &&
		 tkp_reserve(&heap->origins,
			     (heap->origin_count + 1) * sizeof(struct tkp_heap_origin))));
}

bool tkp_live_heap_reserve_change(struct tkp_live_heap *heap)
{
	return heap->change_count < CHANGES_MAX &&
	       tkp_reserve(&heap->changes,
			   (heap->change_count + 1) * sizeof(struct tkp_heap_change));
}

static uint32_t *bucket_for(const struct tkp_live_heap *heap, pid_t tid,
			    struct tkp_location location)
{
	uint64_t hash =
		tkp_mix(tkp_mix((uint64_t)location.stack << 32 | location.labels) + (uint64_t)tid);

	return (uint32_t *)heap->buckets.base + hash % BUCKETS;
}

uint32_t tkp_live_heap_take_origin(struct tkp_live_heap *heap, pid_t tid,
				   struct tkp_location location)
{
	uint32_t *bucket = bucket_for(heap, tid, location);
	struct tkp_heap_origin *origin;
	uint32_t number;

	for (number = *bucket; number; number = origin->next) {
		origin = tkp_heap_origin_at(heap, number);
		if (origin->tid == tid && origin->location.stack == location.stack &&
		    origin->location.labels == location.labels) {
			origin->references++;
			return number;
		}
	}
	number = heap->first_unused ? heap->first_unused : heap->origin_count++;
	origin = tkp_heap_origin_at(heap, number);
	if (heap->first_unused)
		heap->first_unused = origin->next;
	*origin = (struct tkp_heap_origin){
		.tid = tid, .location = location, .references = 1, .next = *bucket
	};
	*bucket = number;
	return number;
}

void tkp_live_heap_give_back_origin(struct tkp_live_heap *heap, uint32_t origin)
{
	if (origin != TKP_LOST_ORIGIN)
		tkp_heap_origin_at(heap, origin)->references--;
}

static void replace_in(struct tkp_heap_values *sum, const struct tkp_heap_values *before,
		       const struct tkp_heap_values *after)
{
	sum->samples += after->samples - before->samples;
	sum->bytes += after->bytes - before->bytes;
	sum->count += after->count - before->count;
	sum->bytes_variance += after->bytes_variance - before->bytes_variance;
	sum->count_variance += after->count_variance - before->count_variance;
	/* Rounding errors must not outlast the blocks. */
	if (sum->samples == 0)
		*sum = nothing;
}

void tkp_live_heap_replace(struct tkp_live_heap *heap, uint32_t origin,
			   const struct tkp_heap_values *before,
			   const struct tkp_heap_values *after)
{
	replace_in(&tkp_heap_origin_at(heap, origin)->live, before, after);
	replace_in(&heap->live, before, after);
}

void tkp_live_heap_record(struct tkp_live_heap *heap, struct tkp_heap_change change)
{
	change.time_ns = heap->last_ns = tkp_max(heap->last_ns, change.time_ns);
	((struct tkp_heap_change *)heap->changes.base)[heap->change_count++] = change;
	if (change.kind == TICKPROF_HEAP_FREE)
		tkp_live_heap_replace(heap, change.origin, &change.values, &nothing);
	else if (change.kind != TICKPROF_HEAP_RESIDENT)
		tkp_live_heap_replace(heap, change.origin, &nothing, &change.values);
	heap->has_blocks |= heap->live.samples > 0;
	heap->allocations += change.kind == TICKPROF_HEAP_ALLOC;
}

static struct tkp_location copy_location(struct tkp_stack_table *to,
					 const struct tkp_stack_table *from,
					 struct tkp_location location, bool is_new_run)
{
	const struct tkp_label_set *labels = tkp_stack_table_label_set(from, location.labels);
	uint32_t path[TKP_STACK_NODES_MAX];
	uint32_t stack = 0;
	size_t depth = 0;

	if (!tkp_stack_table_reserve(to))
		return lost_location();
	for (uint32_t at = location.stack; at; at = from->nodes[at].parent)
		path[depth++] = at;
	while (depth > 0) {
		const struct tkp_node *node = &from->nodes[path[--depth]];
		bool is_stale = is_new_run && tkp_method_get(node->method)->key.kind ==
						      TICKPROF_FUNCTION_GENERATED;

		stack = tkp_stack_table_child(to, stack, node->method, is_stale ? 0 : node->offset);
	}
	return (struct tkp_location){ stack, tkp_stack_table_labels(to, labels->text, labels->size),
				      0 };
}

bool tkp_live_heap_compact(struct tkp_live_heap *heap, bool is_new_run)
{
	struct tkp_stack_table kept = { 0 };

	if (!tkp_stack_table_init_inherited(&kept, heap->memory)) {
		tkp_stack_table_free(&kept);
		return true;
	}
	for (uint32_t number = 1; number < heap->origin_count; number++) {
		struct tkp_heap_origin *origin = tkp_heap_origin_at(heap, number);

		if (origin->references)
			origin->location =
				copy_location(&kept, &heap->tables, origin->location, is_new_run);
	}
	tkp_stack_table_free(&heap->tables);
	heap->tables = kept;
	return kept.node_count <= kept.node_capacity / 2 &&
	       kept.label_size <= kept.label_capacity / 2;
}

void tkp_live_heap_begin_window(struct tkp_live_heap *heap, uint64_t time_ns, uint64_t interval)
{
	memset(heap->buckets.base, 0, heap->buckets.size);
	heap->first_unused = 0;
	for (uint32_t number = heap->origin_count; number-- > 0;) {
		struct tkp_heap_origin *origin = tkp_heap_origin_at(heap, number);
		uint32_t *list = origin->references
					 ? bucket_for(heap, origin->tid, origin->location)
					 : &heap->first_unused;

		origin->at_begin = origin->live;
		if (number == TKP_LOST_ORIGIN)
			continue;
		origin->next = *list;
		*list = number;
	}
	heap->interval = interval;
	heap->begin_ns = heap->last_ns = time_ns;
	heap->has_blocks = heap->live.samples > 0;
	heap->allocations = 0;
	heap->change_count = 0;
}
