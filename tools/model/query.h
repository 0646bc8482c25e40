/* What to read, which samples to keep, and where messages go. */
#ifndef TOOL_MODEL_QUERY_H
#define TOOL_MODEL_QUERY_H

#include "common/containers.h"

#define DEFAULT_DIRECTORY "tickprof-data"

/* As the user wrote them. Zeroed memory keeps every sample. */
struct filter_options {
	const char *since;
	const char *until;
	const char *at;
	struct words threads;
	struct words processes;
	struct words hosts;
	struct words programs;
	struct words labels;
	struct words focus;
	struct words ignore;
	const char *slower_than;
	struct words requests;
	bool no_idle;
	bool no_idle_pools; /* leave out only idle threads that wait in the same stack as another */
};

/* Each function may be NULL. */
struct observer {
	/* Receives the messages that do not end the reading. They are not escaped. */
	void (*log)(void *context, bool is_warning, const char *message);
	void (*progress)(void *context, uint64_t done, uint64_t total);
	/* No more progress follows. */
	void (*finished)(void *context);
	void *context;
};

struct query {
	struct words paths; /* none stands for DEFAULT_DIRECTORY */
	struct filter_options filter;
	struct symbolizer *symbolizer; /* several queries may share one */
	struct observer observer;
};

static inline void observer_log(const struct observer *observer, bool is_warning,
				const char *message)
{
	if (observer->log)
		observer->log(observer->context, is_warning, message);
}

#endif
