/* The entries of one perf map or jitdump file, by address. Addresses are reused, so of the entries
 * that hold one, the last wins. Names and code stay in the file. Nothing in it is trusted. */
#ifndef TKP_SYMBOL_CODE_MAP_H
#define TKP_SYMBOL_CODE_MAP_H

#include "os/buffer.h"
#include "os/image.h"
#include "symbol/methods.h"

#define TKP_CODE_ENTRIES_MAX (UINT32_C(1) << 18)
#define TKP_MAP_FILE_MAX (256 * TKP_MIB)

struct tkp_code_entry {
	uint64_t start;
	uint64_t time_ns; /* from which it holds; 0 if that is not known */
	uint32_t size;
	uint32_t code_offset; /* in the file; 0 if the code is not there */
	uint32_t name_offset;
	uint16_t name_length;
	uint16_t name_hash;	   /* the file may be rewritten before the name is read again */
	tickprof_method_id method; /* 0 until it is needed */
	uint32_t next;		   /* in its bucket, plus one */
};

/* Zeroed memory is an empty map. */
struct tkp_code_map {
	struct tkp_buffer_map entries;
	struct tkp_buffer_map buckets;
	uint32_t count;
	bool has_dropped_entries;

	/* The parser's. */
	uint64_t position;
	bool in_long_line;
	bool has_times;
	bool is_unreadable; /* from `position` on */
	bool has_bad_entries;
};

/* An interval of time, which includes `from_ns` and not `until_ns`. */
struct tkp_interval {
	uint64_t from_ns;
	uint64_t until_ns;
};

/* These take in the whole lines or records that lie between the map's position and `end`, which is
 * at most TKP_MAP_FILE_MAX. A time after `now_ns` is from another clock, and is not used. */
void tkp_perf_map_parse(struct tkp_code_map *map, const struct tkp_image *file, uint64_t end);
void tkp_jitdump_parse(struct tkp_code_map *map, const struct tkp_image *file, uint64_t end,
		       uint64_t now_ns);

/* For the parsers. False if the range or the name makes no sense. A full map drops its older half.
 */
bool tkp_code_map_add(struct tkp_code_map *map, const struct tkp_code_entry *entry);
void tkp_code_entry_set_name(struct tkp_code_entry *entry, uint64_t offset, const char *name,
			     size_t length);

/* The entry that held the address at the time, or NULL; valid until the next is added. It narrows
 * `holds` to the times that give the same answer. */
struct tkp_code_entry *tkp_code_map_find(const struct tkp_code_map *map, uint64_t address,
					 uint64_t time_ns, struct tkp_interval *holds);
bool tkp_code_entry_read_name(const struct tkp_code_entry *entry, const struct tkp_image *file,
			      char name[static TKP_NAME_MAX + 1]);
void tkp_code_map_clear(struct tkp_code_map *map);

#endif
