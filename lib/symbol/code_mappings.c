#include "symbol/code_mappings.h"

#include <fcntl.h>
#include <stdio.h>

#include "os/procfs.h"

#define RANGES_MAX 65536

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t file; /* a hash of its device and inode; 0 if there is none */
};

static void add_range(struct tkp_code_mappings *mappings, const struct tkp_code_mapping *mapping)
{
	struct range range = { mapping->start, mapping->end, mapping->offset, 0 };

	if (mapping->inode)
		range.file = tkp_mix(tkp_mix(mapping->device) ^ mapping->inode);
	if (mappings->count < RANGES_MAX &&
	    tkp_reserve(&mappings->ranges, (mappings->count + 1) * sizeof range))
		((struct range *)mappings->ranges.base)[mappings->count++] = range;
}

static int open_maps(const struct tkp_other_process *other)
{
	char path[32];

	if (!other->pid)
		return tkp_task_open(tkp_gettid(), "maps");
	snprintf(path, sizeof path, "/proc/%d/maps", other->pid);
	return tkp_open_at(AT_FDCWD, path, O_RDONLY);
}

struct reading {
	struct tkp_code_mappings *mappings;
	const char *root;
	char wanted[32];
	char *jitdump;
	size_t size;
};

static void take_line(void *context, const char *line)
{
	const struct reading *reading = context;
	struct tkp_code_mapping mapping;

	if (!tkp_parse_code_mapping(line, &mapping))
		return;
	add_range(reading->mappings, &mapping);
	if (*mapping.path == '/' && !*reading->jitdump &&
	    strcmp(strrchr(mapping.path, '/'), reading->wanted) == 0)
		snprintf(reading->jitdump, reading->size, "%s%s", reading->root, mapping.path);
}

void tkp_code_mappings_read(struct tkp_code_mappings *mappings,
			    const struct tkp_other_process *other, char *jitdump, size_t size)
{
	struct reading reading = { .mappings = mappings, .root = other->root, .size = size };
	int fd = open_maps(other);

	if (fd < 0)
		return;
	reading.jitdump = jitdump;
	snprintf(reading.wanted, sizeof reading.wanted, "/jit-%d.dump",
		 other->pid ? other->own_pid : tkp_getpid());
	mappings->count = 0;
	tkp_read_lines(fd, take_line, &reading);
	tkp_close(fd);
}

static const struct range *range_at(const struct tkp_code_mappings *mappings, uint64_t address)
{
	const struct range *ranges = mappings->ranges.base;
	size_t low = 0;

	for (size_t high = mappings->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}

bool tkp_code_mappings_hold(const struct tkp_code_mappings *mappings, uint64_t address)
{
	return range_at(mappings, address) != NULL;
}

uint64_t tkp_code_mappings_alias(const struct tkp_code_mappings *mappings, uint64_t address)
{
	const struct range *own = range_at(mappings, address);

	for (size_t at = 0; own && own->file && at < mappings->count; at++) {
		const struct range *other = (const struct range *)mappings->ranges.base + at;
		uint64_t distance = address - own->start + own->offset - other->offset;

		if (other != own && other->file == own->file &&
		    distance < other->end - other->start)
			return other->start + distance;
	}
	return 0;
}
