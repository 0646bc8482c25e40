/* Times as people write them. */
#ifndef TOOL_MODEL_WHEN_H
#define TOOL_MODEL_WHEN_H

#include <stdint.h>

#include "model/error.h"

/* Each chunk converts its times to real time on its own, so equal instants may differ a little. */
#define CLOCK_SLACK_NS TKP_MS

struct span {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* Sets `span` to the interval that the text names: "14:02" is a minute. A time without a date falls
 * on the day that brings it nearest to `data`, and not before `after_ns`. `flag` is for the error.
 */
bool parse_when(const char *flag, const char *text, struct span data, uint64_t after_ns,
		struct span *span, struct error *error);

#endif
