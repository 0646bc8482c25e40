#include "common/containers.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/fail.h"

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + !count, size);

	if (!memory)
		fail("out of memory");
	return memory;
}

char *format_text_from(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		fail("out of memory");
	return text;
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_text_from(format, arguments);
	va_end(arguments);
	return text;
}

void extend_text(char **text, const char *joint, const char *more)
{
	char *longer = format_text("%s%s%s", *text ? *text : "", *text ? joint : "", more);

	free(*text);
	*text = longer;
}

void *array_enlarge(void *items, size_t *capacity, size_t wanted, size_t size)
{
	size_t larger = tkp_max(tkp_max(wanted, 2 * *capacity), 8);
	char *moved = reallocarray(items, larger, size);

	if (!moved)
		fail("out of memory");
	memset(moved + *capacity * size, 0, (larger - *capacity) * size);
	*capacity = larger;
	return moved;
}

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
	size_t at = tkp_mix(key) & (map->capacity - 1);

	while (map->slots[at].used && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void enlarge_map(struct map *map)
{
	struct map old = *map;

	map->capacity = tkp_max(2 * old.capacity, 16);
	map->slots = allocate(map->capacity, sizeof *map->slots);
	for (size_t at = 0; at < old.capacity; at++) {
		if (old.slots[at].used)
			*find_slot(map, old.slots[at].key) = old.slots[at];
	}
	free(old.slots);
}

uint32_t *map_at(struct map *map, uint64_t key)
{
	struct map_slot *slot;

	if (2 * map->count >= map->capacity)
		enlarge_map(map);
	slot = find_slot(map, key);
	if (!slot->used) {
		*slot = (struct map_slot){ .key = key, .used = true };
		map->count++;
	}
	return &slot->value;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
	return map->count ? find_slot(map, key)->value : 0;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
