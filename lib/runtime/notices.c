#include "runtime/notices.h"

/* The atomics are sequentially consistent. */
static struct {
	atomic_uint count;
	struct tkp_notice_entry entries[TKP_NOTICES_MAX];
} notices;

unsigned tkp_notices_count(void)
{
	return atomic_load(&notices.count);
}

struct tkp_notice_entry *tkp_notices_at(unsigned index)
{
	return index < tkp_notices_count() && atomic_load(&notices.entries[index].ready)
		       ? &notices.entries[index]
		       : NULL;
}

struct tkp_notice_entry *tkp_notices_add(const char *text)
{
	unsigned count = tkp_notices_count();
	struct tkp_notice_entry *entry;

	for (unsigned index = 0; index < count; index++) {
		entry = tkp_notices_at(index);
		if (entry && strcmp(entry->text, text) == 0)
			return entry;
	}
	do {
		if (count == TKP_NOTICES_MAX)
			return &notices.entries[count - 1];
	} while (!atomic_compare_exchange_weak(&notices.count, &count, count + 1));
	entry = &notices.entries[count];
	tkp_text_copy(
		entry->text, sizeof entry->text,
		count + 1 < TKP_NOTICES_MAX
			? text
			: "there were more notices than a profile keeps; TICKPROF_LOG=FILE gets them all");
	atomic_store(&entry->ready, true);
	return entry;
}

void tkp_notices_truncate(unsigned count)
{
	unsigned before = tkp_notices_count();

	for (unsigned index = 0; index < before; index++) {
		atomic_store(&notices.entries[index].owed_to_stderr, false);
		if (index >= count)
			atomic_store(&notices.entries[index].ready, false);
	}
	atomic_store(&notices.count, (unsigned)tkp_min(before, count));
}
