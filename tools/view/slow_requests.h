/* Slow requests beside typical ones. */
#ifndef TOOL_VIEW_SLOW_REQUESTS_H
#define TOOL_VIEW_SLOW_REQUESTS_H

#include "model/slow_requests.h"

/* `threshold` is as the user wrote it. A limit of 0 on the names is none. */
void show_slow_requests(const struct slow_requests *slow, const struct profile *profile,
			const char *threshold, uint64_t limit);

#endif
