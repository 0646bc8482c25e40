#include "aggregate/stack_table.h"

#include "thread/shadow_stack.h"

#define SET_ALIGNMENT _Alignof(struct tkp_label_set)

bool tkp_stack_table_init(struct tkp_stack_table *tables, size_t memory)
{
	tables->node_capacity = (uint32_t)(memory / 144);
	tables->label_capacity = (uint32_t)(memory / 16);
	tables->node_count = 1 + TKP_MARKERS;
	tables->label_size = sizeof(struct tkp_label_set);
	if (!tkp_reserve(&tables->node_buckets, 1) || !tkp_reserve(&tables->label_buckets, 1) ||
	    !tkp_stack_table_reserve(tables))
		return false;
	tkp_stack_table_clear(tables);
	return true;
}

bool tkp_stack_table_init_inherited(struct tkp_stack_table *tables, size_t memory)
{
	tables->node_memory.is_inherited = true;
	tables->node_buckets.is_inherited = true;
	tables->label_memory.is_inherited = true;
	tables->label_buckets.is_inherited = true;
	return tkp_stack_table_init(tables, memory);
}

void tkp_stack_table_free(struct tkp_stack_table *tables)
{
	tkp_release(&tables->node_memory);
	tkp_release(&tables->node_buckets);
	tkp_release(&tables->label_memory);
	tkp_release(&tables->label_buckets);
}

void tkp_stack_table_clear(struct tkp_stack_table *tables)
{
	memset(tables->node_buckets.base, 0, tables->node_buckets.size);
	memset(tables->label_buckets.base, 0, tables->label_buckets.size);
	tables->node_count = 1;
	tables->label_size = sizeof(struct tkp_label_set);
	for (tickprof_method_id marker = 0; marker < TKP_MARKERS; marker++)
		tkp_stack_table_child(tables, 0, marker, 0);
}

static uint32_t *bucket_for(const struct tkp_buffer_map *buckets, uint64_t hash)
{
	return (uint32_t *)buckets->base +
	       ((hash >> 32) * (buckets->size / sizeof(uint32_t)) >> 32);
}

static uint32_t *node_bucket(const struct tkp_stack_table *tables, uint32_t parent,
			     tickprof_method_id method, uint32_t offset)
{
	return bucket_for(&tables->node_buckets,
			  tkp_mix((uint64_t)parent << 32 | (method + offset * 8191)));
}

static uint32_t *label_bucket(const struct tkp_stack_table *tables, const char *text, uint32_t size)
{
	return bucket_for(&tables->label_buckets, tkp_hash(0, text, size));
}

static uint32_t set_size(const struct tkp_label_set *set)
{
	return (uint32_t)tkp_round_up(sizeof *set + set->size, SET_ALIGNMENT);
}

/* True if there are now more buckets, all empty. Without memory the chains only get longer. */
static bool grow_buckets(struct tkp_buffer_map *buckets, size_t wanted)
{
	if (wanted * sizeof(uint32_t) <= buckets->size ||
	    !tkp_reserve(buckets, wanted * sizeof(uint32_t)))
		return false;
	memset(buckets->base, 0, buckets->size);
	return true;
}

static void rehash_nodes(struct tkp_stack_table *tables)
{
	for (uint32_t at = 1; at < tables->node_count; at++) {
		struct tkp_node *node = &tables->nodes[at];
		uint32_t *bucket = node_bucket(tables, node->parent, node->method, node->offset);

		node->next = *bucket;
		*bucket = at;
	}
}

static void rehash_labels(struct tkp_stack_table *tables)
{
	struct tkp_label_set *set;

	for (uint32_t at = sizeof *set; at < tables->label_size; at += set_size(set)) {
		uint32_t *bucket;

		set = tkp_stack_table_label_set(tables, at);
		bucket = label_bucket(tables, set->text, set->size);
		set->next = *bucket;
		*bucket = at;
	}
}

bool tkp_stack_table_reserve(struct tkp_stack_table *tables)
{
	size_t nodes = tables->node_count + TKP_STACK_NODES_MAX;
	size_t label_bytes =
		tables->label_size + sizeof(struct tkp_label_set) + sizeof(struct tkp_labels);

	if (nodes > tables->node_capacity || label_bytes > tables->label_capacity ||
	    !tkp_reserve(&tables->label_memory, label_bytes) ||
	    !tkp_reserve(&tables->node_memory, nodes * sizeof *tables->nodes))
		return false;
	tables->nodes = tables->node_memory.base;
	if (grow_buckets(&tables->node_buckets, tables->node_count / 2))
		rehash_nodes(tables);
	if (grow_buckets(&tables->label_buckets, tables->label_size / 128))
		rehash_labels(tables);
	return true;
}

bool tkp_stack_table_crowded(const struct tkp_stack_table *tables)
{
	return tables->node_count > tables->node_capacity / 4 * 3 ||
	       tables->label_size > tables->label_capacity / 4 * 3;
}

static bool is_node(const struct tkp_node *node, uint32_t parent, tickprof_method_id method,
		    uint32_t offset)
{
	return node->parent == parent && node->method == method && node->offset == offset;
}

uint32_t tkp_stack_table_child(struct tkp_stack_table *tables, uint32_t parent,
			       tickprof_method_id method, uint32_t offset)
{
	uint32_t *bucket;

	/* A new stack's nodes lie in a row, so the next one is the likeliest child. */
	if (parent + 1 < tables->node_count &&
	    is_node(&tables->nodes[parent + 1], parent, method, offset))
		return parent + 1;
	bucket = node_bucket(tables, parent, method, offset);
	for (uint32_t at = *bucket; at; at = tables->nodes[at].next) {
		if (is_node(&tables->nodes[at], parent, method, offset))
			return at;
	}
	tables->nodes[tables->node_count] = (struct tkp_node){
		.parent = parent, .method = method, .offset = offset, .next = *bucket
	};
	*bucket = tables->node_count++;
	return *bucket;
}

uint32_t tkp_stack_table_labels(struct tkp_stack_table *tables, const char *text, uint32_t size)
{
	struct tkp_label_set *set;
	uint32_t *bucket;

	if (size == 0)
		return 0;
	bucket = label_bucket(tables, text, size);
	for (uint32_t at = *bucket; at; at = set->next) {
		set = tkp_stack_table_label_set(tables, at);
		if (set->size == size && memcmp(set->text, text, size) == 0)
			return at;
	}
	set = tkp_stack_table_label_set(tables, tables->label_size);
	*set = (struct tkp_label_set){ .next = *bucket, .size = size };
	memcpy(set->text, text, size);
	*bucket = tables->label_size;
	tables->label_size += set_size(set);
	return *bucket;
}
