/* The jitdump format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "symbol/code_map.h"

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1
#define BUFFER_SIZE (8 * TKP_KIB)

enum record_type {
	CODE_LOAD,
	CODE_MOVE
};

struct file_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t padding;
	uint32_t pid;
	uint64_t timestamp;
	uint64_t flags;
};

struct record_header {
	uint32_t type;
	uint32_t size;
	uint64_t timestamp;
};

/* The name follows, with its NUL, and then the code. */
struct code_load {
	struct record_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t vma;
	uint64_t address;
	uint64_t size;
	uint64_t index;
};

struct code_move {
	struct record_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t vma;
	uint64_t old_address;
	uint64_t new_address;
	uint64_t size;
	uint64_t index;
};

/* The first `available` bytes of the record at the map's position. */
struct record {
	const char *bytes;
	size_t available;
	uint64_t time_ns;
};

static bool add_load(struct tkp_code_map *map, const struct record *record)
{
	struct tkp_code_entry entry = { .time_ns = record->time_ns };
	const char *name = record->bytes + sizeof(struct code_load);
	struct code_load load;
	size_t length;

	if (record->available <= sizeof load)
		return false;
	memcpy(&load, record->bytes, sizeof load);
	length = strnlen(name, record->available - sizeof load);
	entry.start = load.address;
	entry.size = (uint32_t)tkp_min(load.size, UINT32_MAX);
	tkp_code_entry_set_name(&entry, map->position + sizeof load, name, length);
	if (sizeof load + length < record->available &&
	    sizeof load + length + 1 + entry.size <= load.header.size)
		entry.code_offset = (uint32_t)(entry.name_offset + length + 1);
	return tkp_code_map_add(map, &entry);
}

static bool add_move(struct tkp_code_map *map, const struct record *record)
{
	struct tkp_interval holds = { 0 };
	const struct tkp_code_entry *old;
	struct tkp_code_entry entry;
	struct code_move move;

	if (record->available < sizeof move)
		return false;
	memcpy(&move, record->bytes, sizeof move);
	old = tkp_code_map_find(map, move.old_address, UINT64_MAX, &holds);
	if (!old || old->start != move.old_address)
		return map->has_dropped_entries;
	entry = *old;
	entry.start = move.new_address;
	entry.time_ns = record->time_ns;
	return tkp_code_map_add(map, &entry);
}

static void read_file_header(struct tkp_code_map *map, const struct tkp_image *file)
{
	struct file_header header = { 0 };

	if (tkp_image_read(file, &header, 0, sizeof header) < sizeof header)
		return;
	map->is_unreadable = header.magic != MAGIC || header.size < sizeof header;
	map->has_times = !(header.flags & FLAG_ARCH_TIMESTAMP);
	map->position = map->is_unreadable ? 0 : header.size;
}

/* Returns whether it took any record. */
static bool add_records(struct tkp_code_map *map, const char *buffer, size_t size, uint64_t end,
			uint64_t now_ns)
{
	struct record_header header;
	size_t at = 0;

	for (; at + sizeof header <= size; at += header.size, map->position += header.size) {
		struct record record = { .bytes = buffer + at };

		memcpy(&header, record.bytes, sizeof header);
		map->is_unreadable = header.size < sizeof header;
		record.available = tkp_min(header.size, size - at);
		if (map->is_unreadable || header.size > end - map->position ||
		    record.available < tkp_min(header.size, BUFFER_SIZE))
			break;
		if (map->has_times && header.timestamp <= now_ns)
			record.time_ns = header.timestamp;
		if ((header.type == CODE_LOAD && !add_load(map, &record)) ||
		    (header.type == CODE_MOVE && !add_move(map, &record)))
			map->has_bad_entries = true;
	}
	return at > 0;
}

void tkp_jitdump_parse(struct tkp_code_map *map, const struct tkp_image *file, uint64_t end,
		       uint64_t now_ns)
{
	char buffer[BUFFER_SIZE];

	if (map->position == 0)
		read_file_header(map, file);
	while (map->position > 0 && map->position < end && !map->is_unreadable &&
	       add_records(map, buffer,
			   tkp_image_read(file, buffer, map->position,
					  tkp_min(end - map->position, sizeof buffer)),
			   end, now_ns))
		;
}
