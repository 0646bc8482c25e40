#include "upload/id_labels.h"

#include "common/fail.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define SPAN_ID_DIGITS 16
#define TRACE_ID_DIGITS 32
#define VALUES_MAX 200
#define WARNINGS_MAX 20

static uint64_t hash_of(uint64_t seed, const char *text)
{
	return tkp_hash(seed, text, strlen(text));
}

static string_id warn(struct id_labels *ids, const char *key, const char *problem, string_id result)
{
	if (ids->warnings.count < WARNINGS_MAX &&
	    !(*map_at(&ids->warnings, hash_of(hash_of(0, key), problem)))++)
		notice("warning: the label %s %s", key, problem);
	return result;
}

static bool is_hex(const char *text, size_t digits)
{
	return strlen(text) == digits && strspn(text, HEX_DIGITS) == digits;
}

static bool is_kept(const struct id_labels *ids, const char *key)
{
	for (size_t at = 0; at < ids->kept.count; at++) {
		if (strcmp(ids->kept.items[at], key) == 0)
			return true;
	}
	return false;
}

/* By its key, or by a value with as many hexadecimal digits in a row as a span's ID, dashes aside.
 */
static bool looks_like_id(const char *key, const char *value)
{
	static const char *const keys[] = { "requestid",     "reqid",	  "traceid",	"spanid",
					    "correlationid", "sessionid", "traceparent" };
	char letters[32];
	size_t length = 0;
	size_t digits = 0;

	for (; *key && length + 1 < sizeof letters; key++) {
		if (*key != '_')
			letters[length++] = *key;
	}
	letters[length] = '\0';
	for (size_t at = 0; at < TKP_COUNT(keys); at++) {
		if (strcasestr(letters, keys[at]))
			return true;
	}
	for (; *value && digits < SPAN_ID_DIGITS; value++)
		digits = *value == '-' ? digits : strchr(HEX_DIGITS, *value) ? digits + 1 : 0;
	return digits == SPAN_ID_DIGITS;
}

static bool has_room(struct id_labels *ids, const char *key, const char *value)
{
	uint32_t *count = map_at(&ids->value_counts, hash_of(0, key));
	uint64_t hash = hash_of(hash_of(0, key), value);

	if (map_get(&ids->values, hash))
		return true;
	if (*count == VALUES_MAX)
		return false;
	++*count;
	*map_at(&ids->values, hash) = true;
	return true;
}

string_id value_to_send(struct id_labels *ids, string_id key_id, string_id value_id,
			bool is_of_process)
{
	const char *key = string_text(key_id);
	const char *value = string_text(value_id);
	bool is_span = strcmp(key, "span_id") == 0 || strcmp(key, "profile_id") == 0;

	if (is_span || strcmp(key, "trace_id") == 0) {
		if (is_of_process)
			return warn(
				ids, key,
				"is left out where a whole process has it, since it would become a series",
				0);
		if (!is_hex(value, is_span ? SPAN_ID_DIGITS : TRACE_ID_DIGITS))
			return warn(ids, key,
				    is_span ? "is left out where it is not 16 hexadecimal digits"
					    : "is left out where it is not 32 hexadecimal digits",
				    0);
		if (!is_span && !is_kept(ids, key))
			return warn(
				ids, key,
				"is left out, since servers before Pyroscope 2.1 make a series of each value; for a newer one, give --keep-label trace_id",
				0);
		return value_id;
	}
	if (is_of_process || is_kept(ids, key))
		return value_id;
	if (looks_like_id(key, value))
		return warn(
			ids, key,
			"is left out where it looks like an ID, since each value would become a series; --keep-label sends it",
			0);
	if (!has_room(ids, key, value))
		return warn(
			ids, key,
			"has over 200 values, and each is a series; the rest are sent as [other], unless you give --keep-label",
			string_from("[other]"));
	return value_id;
}

void id_labels_free(struct id_labels *ids)
{
	map_free(&ids->value_counts);
	map_free(&ids->values);
	map_free(&ids->warnings);
}
