/* A thread's labels. */
#include "runtime/counters.h"
#include "thread/self.h"

static size_t pair_size(const char *pair)
{
	size_t key_size = strlen(pair) + 1;

	return key_size + strlen(pair + key_size) + 1;
}

/* The offset of the key's pair, or of the place where it belongs. */
static size_t locate(const struct tkp_labels *labels, const char *key, bool *found)
{
	size_t at = 0;
	int order = 1;

	while (at < labels->size && (order = strcmp(labels->text + at, key)) < 0)
		at += pair_size(labels->text + at);
	*found = order == 0;
	return at;
}

static bool is_full(const struct tkp_labels *labels)
{
	unsigned count = 0;

	for (size_t at = 0; at < labels->size; at += pair_size(labels->text + at))
		count++;
	return count == TICKPROF_LABELS_MAX;
}

static int change(struct tkp_labels *labels, const char *key, const char *value)
{
	/* The arguments may point into the labels themselves. */
	char pair[TICKPROF_LABEL_KEY_MAX + TICKPROF_LABEL_VALUE_MAX + 2];
	bool found;
	size_t at = locate(labels, key, &found);
	size_t old_size = found ? pair_size(labels->text + at) : 0;
	size_t new_size = 0;
	/* Read once: a slow signal handler may change the labels under us. */
	size_t size = *(volatile uint32_t *)&labels->size;

	if (value) {
		char *copy = stpcpy(pair, key) + 1;

		if (!found && is_full(labels))
			return -ENOSPC;
		tkp_text_copy(copy, TICKPROF_LABEL_VALUE_MAX + 1, value);
		if (value[strlen(copy)])
			tkp_count(TICKPROF_LOSS_LABEL, 1);
		new_size = pair_size(pair);
	}
	if (at + old_size > size || size - old_size + new_size > sizeof labels->text)
		return -EBUSY;
	memmove(labels->text + at + new_size, labels->text + at + old_size, size - at - old_size);
	memcpy(labels->text + at, pair, new_size);
	labels->size = (uint32_t)(size + new_size - old_size);
	return 0;
}

static void give_labels_to_request(const struct tkp_shadow_stack *shadow)
{
	uint64_t number = tkp_innermost_open_request(&shadow->requests);
	struct tkp_request *request = number ? tkp_request_find(number) : NULL;

	if (request)
		tkp_request_keep_labels(request, shadow->labels.text, shadow->labels.size);
}

int tickprof_label_set(const char *key, const char *value)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self();
	int error = -EBUSY;

	if (!key || !*key || strnlen(key, TICKPROF_LABEL_KEY_MAX + 1) > TICKPROF_LABEL_KEY_MAX) {
		error = -EINVAL;
	} else if (shadow && tkp_shadow_lock(shadow)) {
		tkp_labels_announce_change(shadow, true);
		error = change(&shadow->labels, key, value);
		tkp_labels_announce_change(shadow, false);
		if (value)
			give_labels_to_request(shadow);
		tkp_shadow_unlock(shadow);
	}
	if (error)
		tkp_count(TICKPROF_LOSS_LABEL, 1);
	return error;
}

const char *tickprof_label_get(const char *key)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	bool found;
	size_t at;

	if (!shadow || !key)
		return NULL;
	at = locate(&shadow->labels, key, &found);
	return found ? shadow->labels.text + at + strlen(key) + 1 : NULL;
}
