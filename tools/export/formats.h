/* The export formats, each defined in the file of its name. */
#ifndef TOOL_EXPORT_FORMATS_H
#define TOOL_EXPORT_FORMATS_H

#include <stdio.h>

#include "profile/profile.h"

struct export_job {
	struct profile profile; /* for the format to scan into */
	const struct words *paths;
	enum clock clock;
	FILE *out;
};

void export_folded(struct export_job *job);

#endif
