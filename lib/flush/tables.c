#include "flush/tables.h"

#include "capture/lane.h"

#define STACK_NODES_MAX (TICKPROF_ABI_FRAMES + 2)
#define SET_ALIGNMENT _Alignof(struct tkp_label_set)

void tkp_tables_layout(struct tkp_tables *tables, struct tkp_arena *arena, size_t memory)
{
	tables->node_capacity = (uint32_t)(memory / 144);
	tables->node_bucket_count = tables->node_capacity / 2;
	tables->nodes = tkp_arena_take(arena, tables->node_capacity, sizeof *tables->nodes);
	tables->node_buckets = tkp_arena_take(arena, tables->node_bucket_count, sizeof(uint32_t));
	tables->label_capacity = (uint32_t)(memory / 16);
	tables->label_bucket_count = tables->label_capacity / 128;
	tables->label_bytes = tkp_arena_take(arena, tables->label_capacity, 1);
	tables->label_buckets = tkp_arena_take(arena, tables->label_bucket_count, sizeof(uint32_t));
}

void tkp_tables_clear(struct tkp_tables *tables)
{
	/* New tables are zero already, and touching them would cost memory. */
	if (tables->node_count) {
		memset(tables->node_buckets, 0, tables->node_bucket_count * sizeof(uint32_t));
		memset(tables->label_buckets, 0, tables->label_bucket_count * sizeof(uint32_t));
	}
	tables->node_count = 1;
	tables->label_size = sizeof(struct tkp_label_set);
	for (tickprof_method_id marker = 0; marker < TKP_MARKERS; marker++)
		tkp_tables_child(tables, 0, marker, 0);
}

bool tkp_tables_have_room(const struct tkp_tables *tables)
{
	return tables->node_count + STACK_NODES_MAX <= tables->node_capacity &&
	       tables->label_size + sizeof(struct tkp_label_set) + sizeof(struct tkp_labels) <=
		       tables->label_capacity;
}

bool tkp_tables_crowded(const struct tkp_tables *tables)
{
	return tables->node_count > tables->node_capacity / 4 * 3 ||
	       tables->label_size > tables->label_capacity / 4 * 3;
}

uint32_t tkp_tables_child(struct tkp_tables *tables, uint32_t parent, tickprof_method_id method,
			  uint32_t offset)
{
	uint64_t hash = tkp_mix((uint64_t)parent << 32 | (method + offset * 8191));
	uint32_t *bucket = &tables->node_buckets[(hash >> 32) * tables->node_bucket_count >> 32];

	for (uint32_t at = *bucket; at; at = tables->nodes[at].next) {
		if (tables->nodes[at].parent == parent && tables->nodes[at].method == method &&
		    tables->nodes[at].offset == offset)
			return at;
	}
	tables->nodes[tables->node_count] = (struct tkp_node){
		.parent = parent, .method = method, .offset = offset, .next = *bucket
	};
	*bucket = tables->node_count++;
	return *bucket;
}

uint32_t tkp_tables_labels(struct tkp_tables *tables, const char *text, uint32_t size)
{
	struct tkp_label_set *set;
	uint32_t *bucket;

	if (size == 0)
		return 0;
	bucket = &tables->label_buckets[tkp_hash(0, text, size) % tables->label_bucket_count];
	for (uint32_t at = *bucket; at; at = set->next) {
		set = tkp_tables_label_set(tables, at);
		if (set->size == size && memcmp(set->text, text, size) == 0)
			return at;
	}
	set = tkp_tables_label_set(tables, tables->label_size);
	*set = (struct tkp_label_set){ .next = *bucket, .size = size };
	memcpy(set->text, text, size);
	*bucket = tables->label_size;
	tables->label_size += (uint32_t)tkp_round_up(sizeof *set + size, SET_ALIGNMENT);
	return *bucket;
}
