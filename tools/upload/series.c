#include "upload/series.h"

#define NAME_MAX_BYTES 1000
#define VALUE_MAX_BYTES 2048

struct list {
	struct label items[USER_LABELS_MAX + 2];
	size_t count;
};

static bool is_reserved(const char *name)
{
	return strncmp(name, "__", 2) == 0 || strcmp(name, "uploader") == 0 ||
	       strcmp(name, "service_name") == 0 || strcmp(name, "host") == 0;
}

static string_id acceptable_name(string_id key)
{
	static const char allowed[] =
		"0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	static const char prefix[] = "user_";
	char *prefixed = format_text("%s%.*s", prefix, NAME_MAX_BYTES, string_text(key));
	char *name = prefixed + strlen(prefix);

	for (char *at = name; *(at += strspn(at, allowed));)
		*at = '_';
	key = string_from(*name <= '9' || is_reserved(name) ? prefixed : name);
	free(prefixed);
	return key;
}

static string_id acceptable_value(string_id value)
{
	char text[VALUE_MAX_BYTES + 1];

	tkp_text_copy(text, sizeof text, string_text(value));
	return string_from(text);
}

static bool has_key(const struct list *list, string_id key)
{
	for (size_t at = 0; at < list->count; at++) {
		if (list->items[at].key == key)
			return true;
	}
	return false;
}

/* Returns false if some did not fit. */
static bool add_labels(const struct profile *profile, struct id_labels *ids, uint32_t set,
		       bool is_of_process, struct list *to, const struct list *other)
{
	const struct label *labels;
	size_t count = profile_labels(profile, set, &labels);

	for (size_t at = 0; at < count; at++) {
		string_id key = acceptable_name(labels[at].key);
		string_id value;

		if (!labels[at].value || has_key(to, key) || has_key(other, key))
			continue;
		value = value_to_send(ids, key, labels[at].value, is_of_process);
		if (!value)
			continue;
		if (to->count + other->count == USER_LABELS_MAX)
			return false;
		to->items[to->count++] = (struct label){ key, acceptable_value(value) };
	}
	return true;
}

static void add_fixed(struct list *list, const char *key, string_id value)
{
	list->items[list->count++] =
		(struct label){ string_from(key),
				value ? acceptable_value(value) : string_from("unknown") };
}

struct series series_of(struct profile *profile, struct id_labels *ids,
			const struct process *process, uint32_t labels)
{
	struct list shared = { 0 };
	struct list own = { 0 };
	struct series series = { 0 };

	series.is_cut = !add_labels(profile, ids, labels, false, &own, &shared) ||
			!add_labels(profile, ids, process->labels, true, &shared, &own);
	add_fixed(&shared, "service_name", process->service);
	add_fixed(&shared, "host", process->host);
	series.shared =
		intern(&profile->label_sets, shared.items, shared.count * sizeof *shared.items);
	series.own = intern(&profile->label_sets, own.items, own.count * sizeof *own.items);
	return series;
}
