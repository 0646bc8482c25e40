#include "symbol/code_mappings.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/procfs.h"

#define RANGES_MAX 65536
#define BUFFER_SIZE (8 * TKP_KIB)

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t file; /* a hash of its device and inode; 0 if there is none */
};

static uint64_t hash_of_file(const char *device_and_inode)
{
	char *at;
	uint64_t major = strtoull(device_and_inode, &at, 16);
	uint64_t minor = *at ? strtoull(at + 1, &at, 16) : 0;

	return tkp_mix(tkp_mix(major << 32 | minor) ^ strtoull(at, NULL, 10));
}

/* A line is "START-END rwxp OFFSET DEVICE INODE PATH". Returns the path of an executable mapping.
 */
static const char *add_line(struct tkp_code_mappings *mappings, const char *line)
{
	struct range range = { 0 };
	const char *path = strchr(line, '/');
	char *at;

	range.start = strtoull(line, &at, 16);
	if (*at != '-')
		return NULL;
	range.end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 5) < 5 || at[3] != 'x')
		return NULL;
	range.offset = strtoull(at + 5, &at, 16);
	if (path)
		range.file = hash_of_file(at);
	if (mappings->count < RANGES_MAX &&
	    tkp_reserve(&mappings->ranges, (mappings->count + 1) * sizeof range))
		((struct range *)mappings->ranges.base)[mappings->count++] = range;
	return path;
}

void tkp_code_mappings_read(struct tkp_code_mappings *mappings, char *jitdump, size_t size)
{
	int fd = tkp_task_open(tkp_gettid(), "maps");
	char buffer[BUFFER_SIZE];
	char wanted[32];
	size_t kept = 0;
	long got;

	if (fd < 0)
		return;
	snprintf(wanted, sizeof wanted, "/jit-%d.dump", tkp_getpid());
	mappings->count = 0;
	while ((got = TKP_SYS(SYS_read, fd, buffer + kept, sizeof buffer - kept)) > 0) {
		char *end = buffer + kept + got;
		char *line = buffer;

		for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
		     line = newline + 1) {
			const char *path;

			*newline = '\0';
			path = add_line(mappings, line);
			if (path && !*jitdump && strcmp(strrchr(path, '/'), wanted) == 0)
				tkp_text_copy(jitdump, size, path);
		}
		kept = (size_t)(end - line) % sizeof buffer;
		memmove(buffer, line, kept);
	}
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
