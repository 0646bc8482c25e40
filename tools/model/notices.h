/* The library's notices: each distinct text once, in order of arrival, with who gave it. */
#ifndef TOOL_MODEL_NOTICES_H
#define TOOL_MODEL_NOTICES_H

#include "common/intern.h"

/* How many a summary shows. */
#define NOTICES_SHOWN 10

struct notice_origin {
	const char *host;
	const char *service;
	uint32_t pid; /* 0 if the process is unknown */
};

struct notice_senders {
	uint64_t count;
	string_id first_service;
	uint32_t first_pid;
	bool has_more; /* that were not counted */
};

/* Zeroed memory is an empty one. */
struct notices {
	bool is_bounded; /* set by the caller, for input that has no end */
	bool has_more;	 /* texts that were not kept */
	struct interner texts;
	ARRAY(struct notice_senders) senders; /* one for each text */
	struct map counted;		      /* pairs of a text and a process */
};

/* The strings are untrusted, and are copied. */
void notices_add(struct notices *notices, const char *text, struct notice_origin origin);
void notices_free(struct notices *notices);

static inline uint32_t notices_count(const struct notices *notices)
{
	return (uint32_t)notices->senders.count;
}

static inline const char *notice_text(const struct notices *notices, uint32_t number)
{
	return interned(&notices->texts, number);
}

/* Line `number` of a list of up to `shown` notices, such as "nginx[41] and 3 more processes: TEXT".
 * One more line counts any that are left out, and then comes NULL. The caller frees the line, and
 * must escape it. */
char *notices_line(const struct notices *notices, uint32_t number, uint32_t shown);

#endif
