/* A perf map has a line for each function: its start and size in hexadecimal, and its name. */
#include "symbol/code_map.h"

#define BUFFER_SIZE (8 * TKP_KIB)

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Takes a number and the blanks that must follow it. */
static bool take_hex(const char **text, const char *end, uint64_t *value)
{
	const char *at = *text;
	const char *digits;

	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	*value = 0;
	for (digits = at; at < end && hex_digit(*at) >= 0 && *value >> 60 == 0; at++)
		*value = *value << 4 | (uint64_t)hex_digit(*at);
	if (at == digits || at == end || !is_blank(*at))
		return false;
	while (at < end && is_blank(*at))
		at++;
	*text = at;
	return true;
}

/* The line is at the map's position in the file. */
static bool add_line(struct tkp_code_map *map, const char *line, const char *end)
{
	struct tkp_code_entry entry = { 0 };
	const char *at = line;
	uint64_t size;

	while (end > at && (end[-1] == '\r' || is_blank(end[-1])))
		end--;
	while (at < end && is_blank(*at))
		at++;
	if (at == end)
		return true;
	if (!take_hex(&at, end, &entry.start) || !take_hex(&at, end, &size))
		return false;
	entry.size = (uint32_t)tkp_min(size, UINT32_MAX);
	tkp_code_entry_set_name(&entry, map->position + (uint64_t)(at - line), at,
				(size_t)(end - at));
	return tkp_code_map_add(map, &entry);
}

/* What follows the last newline is still being written, unless it fills the buffer. */
static bool add_lines(struct tkp_code_map *map, const char *buffer, size_t size)
{
	const char *line = buffer;

	while (line < buffer + size) {
		const char *newline = memchr(line, '\n', (size_t)(buffer + size - line));
		const char *next = newline ? newline + 1 : buffer + size;

		if (!newline && next - line < (ptrdiff_t)BUFFER_SIZE)
			break;
		if (!map->in_long_line && !add_line(map, line, newline ? newline : next))
			map->has_bad_entries = true;
		map->in_long_line = !newline;
		map->position += (uint64_t)(next - line);
		line = next;
	}
	return line > buffer;
}

void tkp_perf_map_parse(struct tkp_code_map *map, const struct tkp_image *file, uint64_t end)
{
	char buffer[BUFFER_SIZE];

	while (map->position < end &&
	       add_lines(map, buffer,
			 tkp_image_read(file, buffer, map->position,
					tkp_min(end - map->position, sizeof buffer))))
		;
}
