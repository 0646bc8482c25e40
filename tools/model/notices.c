#include "model/notices.h"

#include "common/text.h"
#include "common/units.h"

/* The library's texts are shorter. */
#define TEXT_BYTES_MAX 1024
#define SERVICE_BYTES_MAX 127
/* Of a bounded list. */
#define TEXTS_MAX 1000
#define PAIRS_MAX 100000

/* False if a bounded list has no room for it. */
static bool find_text(struct notices *notices, const char *text, uint32_t *number)
{
	if (!notices->is_bounded || notices_count(notices) < TEXTS_MAX) {
		*number = intern(&notices->texts, text, strlen(text));
		return true;
	}
	for (*number = 0; *number < notices_count(notices); ++*number) {
		if (strcmp(notice_text(notices, *number), text) == 0)
			return true;
	}
	return false;
}

static void count_sender(struct notices *notices, uint32_t number, struct notice_origin origin)
{
	struct notice_senders *senders = &ARRAY_AT(&notices->senders, number);
	uint64_t ids[] = { number, origin.pid, tkp_hash(0, origin.host, strlen(origin.host)) };
	char service[SERVICE_BYTES_MAX + 1];

	if (!origin.pid)
		return;
	if (notices->is_bounded && notices->counted.count >= PAIRS_MAX && senders->count > 0) {
		senders->has_more |= origin.pid != senders->first_pid;
		return;
	}
	if ((*map_at(&notices->counted, tkp_hash(0, ids, sizeof ids)))++ || senders->count++)
		return;
	tkp_text_copy(service, sizeof service, origin.service);
	senders->first_service = string_from(service);
	senders->first_pid = origin.pid;
}

void notices_add(struct notices *notices, const char *text, struct notice_origin origin)
{
	char cut[TEXT_BYTES_MAX + 1];
	uint32_t number;
	char *mended;

	if (!*text)
		return;
	tkp_text_copy(cut, sizeof cut, text);
	mended = mend_utf8(cut);
	if (find_text(notices, mended ? mended : cut, &number))
		count_sender(notices, number, origin);
	else
		notices->has_more = true;
	free(mended);
}

void notices_free(struct notices *notices)
{
	interner_free(&notices->texts);
	free(notices->senders.items);
	map_free(&notices->counted);
	*notices = (struct notices){ 0 };
}

static char *describe(const char *text, const struct notice_senders *senders)
{
	const char *service = string_text(senders->first_service);

	if (senders->count == 0)
		return format_text("%s", text);
	if (senders->count == 1)
		return format_text("%s[%u]%s: %s", service, senders->first_pid,
				   senders->has_more ? " and more processes" : "", text);
	return format_text("%s[%u] and %s%s: %s", service, senders->first_pid,
			   senders->has_more ? "at least " : "",
			   say_number_of(senders->count - 1, "more process", "more processes").text,
			   text);
}

char *notices_line(const struct notices *notices, uint32_t number, uint32_t shown)
{
	uint32_t count = notices_count(notices);

	if (number >= count || number > shown)
		return NULL;
	if (number < shown)
		return describe(notice_text(notices, number), &notices->senders.items[number]);
	return format_text("and %s%s; tickprof info --json lists all that are in the profile",
			   notices->has_more ? "over " : "",
			   say_number_of(count - shown, "more notice", "more notices").text);
}
