/* An entry is hashed by the block that it starts in, where blocks are of the smallest of a few
 * sizes that is no less than its own. So an address is held only by entries of its own block and of
 * the one before, for each size. Each bucket lists the latest entry first. */
#include "symbol/code_map.h"

#define BUCKETS 32768
#define SHIFT_MIN 9
#define SHIFT_STEP 3
#define SHIFT_MAX 30
/* A search gives up after this many entries, however the file has arranged them. */
#define VISITS_MAX 8192

static struct tkp_code_entry *entry_at(const struct tkp_code_map *map, uint32_t number)
{
	return (struct tkp_code_entry *)map->entries.base + (number - 1);
}

static uint32_t *bucket_of(const struct tkp_code_map *map, unsigned shift, uint64_t block)
{
	return (uint32_t *)map->buckets.base + tkp_mix(block << 6 | shift) % BUCKETS;
}

static void link_entry(struct tkp_code_map *map, uint32_t number)
{
	struct tkp_code_entry *entry = entry_at(map, number);
	unsigned shift = SHIFT_MIN;
	uint32_t *bucket;

	while (entry->size > UINT64_C(1) << shift)
		shift += SHIFT_STEP;
	bucket = bucket_of(map, shift, entry->start >> shift);
	entry->next = *bucket;
	*bucket = number;
}

/* Refusing new entries instead would leave old names on new code. */
static void drop_older_half(struct tkp_code_map *map)
{
	uint32_t kept = map->count / 2;

	map->has_dropped_entries = true;
	if (map->count == 0)
		return;
	memmove(entry_at(map, 1), entry_at(map, map->count - kept + 1),
		kept * sizeof(struct tkp_code_entry));
	memset(map->buckets.base, 0, BUCKETS * sizeof(uint32_t));
	map->count = kept;
	for (uint32_t number = 1; number <= kept; number++)
		link_entry(map, number);
}

static bool has_room(struct tkp_code_map *map)
{
	return map->count < TKP_CODE_ENTRIES_MAX &&
	       tkp_reserve(&map->buckets, BUCKETS * sizeof(uint32_t)) &&
	       tkp_reserve(&map->entries, (map->count + 1) * sizeof(struct tkp_code_entry));
}

bool tkp_code_map_add(struct tkp_code_map *map, const struct tkp_code_entry *entry)
{
	if (entry->size > UINT64_C(1) << SHIFT_MAX || entry->start > UINT64_MAX - entry->size ||
	    entry->name_length == 0)
		return false;
	if (!has_room(map))
		drop_older_half(map);
	if (entry->size > 0 && has_room(map)) {
		*entry_at(map, ++map->count) = *entry;
		link_entry(map, map->count);
	}
	return true;
}

void tkp_code_entry_set_name(struct tkp_code_entry *entry, uint64_t offset, const char *name,
			     size_t length)
{
	entry->name_offset = (uint32_t)offset;
	entry->name_length = (uint16_t)(length > TKP_NAME_MAX ? tkp_text_fit(name, TKP_NAME_MAX)
							      : strnlen(name, length));
	entry->name_hash = (uint16_t)tkp_hash(0, name, entry->name_length);
}

bool tkp_code_entry_read_name(const struct tkp_code_entry *entry, const struct tkp_image *file,
			      char name[static TKP_NAME_MAX + 1])
{
	size_t length = tkp_image_read(file, name, entry->name_offset, entry->name_length);

	name[length] = '\0';
	return length == entry->name_length &&
	       (uint16_t)tkp_hash(0, name, length) == entry->name_hash;
}

struct tkp_code_entry *tkp_code_map_find(const struct tkp_code_map *map, uint64_t address,
					 uint64_t time_ns, struct tkp_interval *holds)
{
	unsigned visits = 0;
	uint32_t best = 0;

	for (unsigned shift = SHIFT_MIN; map->count && shift <= SHIFT_MAX; shift += SHIFT_STEP) {
		for (unsigned back = 0; back < 2; back++) {
			uint32_t number = *bucket_of(map, shift, (address >> shift) - back);

			for (; number > best && visits < VISITS_MAX;
			     number = entry_at(map, number)->next, visits++) {
				const struct tkp_code_entry *entry = entry_at(map, number);

				if (address - entry->start >= entry->size)
					continue;
				if (entry->time_ns <= time_ns)
					best = number;
				else
					holds->until_ns = tkp_min(holds->until_ns, entry->time_ns);
			}
		}
	}
	if (!best || visits == VISITS_MAX)
		return NULL;
	holds->from_ns = tkp_max(holds->from_ns, entry_at(map, best)->time_ns);
	return entry_at(map, best);
}

void tkp_code_map_clear(struct tkp_code_map *map)
{
	tkp_release(&map->entries);
	tkp_release(&map->buckets);
	*map = (struct tkp_code_map){ 0 };
}
