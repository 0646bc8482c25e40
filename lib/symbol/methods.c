/* An ID is the entry's offset, in words, in a space made of segments that are mapped on demand. */
#include "symbol/methods.h"

#include "os/sys.h"
#include "runtime/counters.h"

#define WORD sizeof(uint64_t)
#define SEGMENT_SIZE (64 * TKP_KIB)
#define SEGMENTS 4096
/* One page of them, so that a short process touches no more. Each is the root of a binary tree,
 * which branches by further bits of the hash. */
#define BUCKETS 1024
#define FIRST_ID 64

#define MARKER(text)                                                                               \
	{                                                                                          \
		.key = {.name = (text), .file = "", .kind = TICKPROF_FUNCTION_MARKER }             \
	}

static struct tkp_method markers[TKP_MARKERS] = {
	[TKP_MARKER_UNKNOWN] = MARKER("[unknown]"),
	[TKP_MARKER_OVERFLOW] = MARKER("[overflow]"),
	[TKP_MARKER_TRUNCATED] = MARKER("[truncated]"),
	[TKP_MARKER_NO_FRAME] = MARKER("[no frame]"),
	[TKP_MARKER_UNSAMPLED] = MARKER("[unsampled]"),
	[TKP_MARKER_LOST] = MARKER("[lost]"),
	[TKP_MARKER_KERNEL] = MARKER("[kernel]"),
	[TKP_MARKER_CUT_SHORT] = MARKER("[cut short]"),
	[TKP_MARKER_HIDDEN] = MARKER("[blocked, stack not readable]"),
	[TKP_MARKER_TOO_BRIEF] = MARKER("[too brief]"),
	[TKP_MARKER_STARTING] = MARKER("[starting or ending]"),
};

/* Any thread changes these, by compare-and-swap; all accesses are sequentially consistent. */
static char *_Atomic segments[SEGMENTS];
static _Atomic tickprof_method_id buckets[BUCKETS];
static atomic_size_t used = FIRST_ID * WORD;
static atomic_size_t limit = 4 * TKP_MIB;

void tkp_methods_limit(size_t bytes)
{
	atomic_store(&limit, tkp_min(bytes, SEGMENTS * SEGMENT_SIZE));
}

struct tkp_method *tkp_method_get(tickprof_method_id id)
{
	size_t offset = id * WORD;
	struct tkp_method *method;
	char *segment;

	if (id < TKP_MARKERS)
		return &markers[id];
	if (offset / SEGMENT_SIZE >= SEGMENTS ||
	    offset % SEGMENT_SIZE > SEGMENT_SIZE - sizeof *method)
		return &markers[TKP_MARKER_UNKNOWN];
	segment = atomic_load(&segments[offset / SEGMENT_SIZE]);
	if (!segment)
		return &markers[TKP_MARKER_UNKNOWN];
	method = (struct tkp_method *)(segment + offset % SEGMENT_SIZE);
	/* Only a real entry holds its own ID and, next to it, the address of its name. */
	if (atomic_load(&method->id) != id || method->key.name != (const char *)(method + 1))
		return &markers[TKP_MARKER_UNKNOWN];
	return method;
}

static char *map_segment(size_t index)
{
	char *segment = atomic_load(&segments[index]);
	char *fresh;

	if (segment)
		return segment;
	fresh = tkp_map(SEGMENT_SIZE);
	if (!fresh || atomic_compare_exchange_strong(&segments[index], &segment, fresh))
		return fresh;
	tkp_unmap(fresh, SEGMENT_SIZE);
	return segment;
}

static struct tkp_method *allocate(size_t size, tickprof_method_id *id)
{
	size_t before = atomic_load(&used);
	char *segment;
	size_t offset;

	do {
		offset = before % SEGMENT_SIZE + size > SEGMENT_SIZE
				 ? tkp_round_up(before, SEGMENT_SIZE)
				 : before;
		if (offset + size > atomic_load(&limit))
			return NULL;
		segment = map_segment(offset / SEGMENT_SIZE);
		if (!segment)
			return NULL;
	} while (!atomic_compare_exchange_weak(&used, &before, offset + size));
	*id = (tickprof_method_id)(offset / WORD);
	return (struct tkp_method *)(segment + offset % SEGMENT_SIZE);
}

/* A key whose strings are cut to length without being copied. */
struct query {
	const struct tkp_method_key *key;
	size_t name_length;
	size_t file_length;
};

static bool same_text(const char *stored, const char *text, size_t length)
{
	return strncmp(stored, text, length) == 0 && stored[length] == '\0';
}

static bool matches(const struct query *query, const struct tkp_method *method)
{
	return method->key.line == query->key->line && method->key.kind == query->key->kind &&
	       method->key.module == query->key->module &&
	       method->key.address == query->key->address &&
	       same_text(method->key.name, query->key->name, query->name_length) &&
	       same_text(method->key.file, query->key->file, query->file_length);
}

static struct tkp_method *create(const struct query *query)
{
	size_t size = sizeof(struct tkp_method) + query->name_length + query->file_length + 2;
	tickprof_method_id id;
	struct tkp_method *method = allocate(tkp_round_up(size, WORD), &id);
	char *name;

	if (!method)
		return NULL;
	name = (char *)(method + 1);
	method->key = *query->key;
	method->key.name = memcpy(name, query->key->name, query->name_length);
	method->key.file =
		memcpy(name + query->name_length + 1, query->key->file, query->file_length);
	atomic_store(&method->id, id);
	return method;
}

static tickprof_method_id intern(const struct tkp_method_key *key, size_t name_length)
{
	struct query query = { key, name_length, tkp_text_fit(key->file, TKP_NAME_MAX) };
	uint64_t hash = tkp_hash(tkp_hash(key->line ^ key->address, key->name, name_length),
				 key->file, query.file_length);
	_Atomic tickprof_method_id *link = &buckets[hash % BUCKETS];
	struct tkp_method *fresh = NULL;

	for (hash /= BUCKETS;; hash /= 2) {
		tickprof_method_id id = atomic_load(link);
		struct tkp_method *method;

		/* A thread that loses a race for the same key leaves its entry unused. */
		if (!id && !fresh)
			fresh = create(&query);
		if (!id && !fresh) {
			tkp_count(TICKPROF_LOSS_NAME, 1);
			return TKP_MARKER_OVERFLOW;
		}
		if (!id && atomic_compare_exchange_strong(link, &id, fresh->id))
			return fresh->id;
		method = tkp_method_get(id);
		if (matches(&query, method))
			return id;
		link = &method->children[hash % 2];
	}
}

tickprof_method_id tkp_method_intern(const struct tkp_method_key *key)
{
	size_t length_max = key->module ? TKP_SYMBOL_MAX : TKP_NAME_MAX;

	return intern(key, tkp_text_fit(key->name, length_max));
}

tickprof_method_id tickprof_method_register(const char *name, const char *file, unsigned line)
{
	TKP_KEEP_ERRNO();
	struct tkp_method_key key = { .name = name && *name ? name : "[unnamed]",
				      .file = file ? file : "",
				      .line = line };

	return tkp_method_intern(&key);
}

/* Finds "ns::Type<int>::name" in "int ns::Type<int>::name(long) const". */
static const char *qualify(const char *name, const char *signature, size_t *length)
{
	size_t name_length = strlen(name);
	const char *at = strstr(signature, name);
	const char *start;
	int nesting = 0;

	while (at && at[name_length] != '(')
		at = strstr(at + 1, name);
	if (!at)
		return name;
	for (start = at; start > signature; start--) {
		if (strchr(">)}", start[-1]))
			nesting++;
		else if (strchr("<({", start[-1]))
			nesting--;
		if (nesting < 0 || (nesting == 0 && strchr(" *&", start[-1])))
			break;
	}
	*length = tkp_text_fit(start, tkp_min((size_t)(at - start) + name_length, TKP_NAME_MAX));
	return start;
}

tickprof_method_id tkp_site_register(struct tickprof_abi_site *site)
{
	struct tkp_method_key key = { .name = "[unnamed]", .file = site->file, .line = site->line };
	size_t length = strlen(key.name);
	tickprof_method_id id;

	if (*site->name) {
		length = tkp_text_fit(site->name, TKP_NAME_MAX);
		key.name = qualify(site->name, site->signature, &length);
	}
	id = intern(&key, length);
	/* Relaxed: tkp_method_get() synchronises with the entry's own ID field. */
	__atomic_store_n(&site->id, id, __ATOMIC_RELAXED);
	return id;
}
