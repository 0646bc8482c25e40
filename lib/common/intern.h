/* Gives equal values equal numbers, counting from 0. */
#ifndef COMMON_INTERN_H
#define COMMON_INTERN_H

#include "common/containers.h"

struct interned {
	void *bytes; /* followed by a NUL */
	size_t size;
};

/* Zeroed memory is an empty one. */
struct interner {
	ARRAY(struct interned) values;
	struct map numbers;
};

/* Structs must have no padding. */
uint32_t intern(struct interner *interner, const void *bytes, size_t size);
void interner_free(struct interner *interner);

static inline const void *interned(const struct interner *interner, uint32_t number)
{
	return interner->values.items[number].bytes;
}

/* The command's one table of strings, all valid UTF-8. Number 0 is the empty string. */
typedef uint32_t string_id;

string_id string_from(const char *text);
string_id string_from_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *string_text(string_id id);
size_t string_count(void);
void strings_forget(void);

#endif
