#include "common/intern.h"

#include "common/text.h"

static struct interner strings;

uint32_t intern(struct interner *interner, const void *bytes, size_t size)
{
	/* A value whose hash is taken by another moves on to the next key. */
	for (uint64_t key = tkp_hash(0, bytes, size);; key++) {
		uint32_t *slot = map_at(&interner->numbers, key);
		const struct interned *value;

		if (!*slot) {
			ARRAY_PUSH(&interner->values) =
				(struct interned){ memcpy(allocate(size + 1, 1), bytes, size),
						   size };
			*slot = (uint32_t)interner->values.count;
		}
		value = &interner->values.items[*slot - 1];
		if (value->size == size && memcmp(value->bytes, bytes, size) == 0)
			return *slot - 1;
	}
}

void interner_free(struct interner *interner)
{
	for (size_t at = 0; at < interner->values.count; at++)
		free(interner->values.items[at].bytes);
	free(interner->values.items);
	map_free(&interner->numbers);
	*interner = (struct interner){ 0 };
}

size_t string_count(void)
{
	if (strings.values.count == 0)
		intern(&strings, "", 0);
	return strings.values.count;
}

string_id string_from(const char *text)
{
	char *mended = mend_utf8(text);
	string_id id;

	string_count();
	text = mended ? mended : text;
	id = intern(&strings, text, strlen(text));
	free(mended);
	return id;
}

string_id string_from_format(const char *format, ...)
{
	va_list arguments;
	string_id id;
	char *text;

	va_start(arguments, format);
	text = format_text_from(format, arguments);
	va_end(arguments);
	id = string_from(text);
	free(text);
	return id;
}

const char *string_text(string_id id)
{
	return id ? interned(&strings, id) : "";
}

void strings_forget(void)
{
	interner_free(&strings);
}
