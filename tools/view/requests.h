/* Requests' latencies, as text and as JSON. */
#ifndef TOOL_VIEW_REQUESTS_H
#define TOOL_VIEW_REQUESTS_H

#include <stdio.h>

#include "model/profile.h"

/* The lines in a report's head, if the profile has requests. */
void print_requests_summary(FILE *out, const struct profile *profile);
/* The table of names, the slowest requests and the oldest open ones. A limit of 0 is none. */
void show_requests(const struct profile *profile, uint64_t limit);
/* The key "requests" with its value and a comma, if the profile has any. */
void show_requests_json(const struct profile *profile);

#endif
