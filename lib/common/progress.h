/* A line on a terminal's standard error, for work that turns out to take long. */
#ifndef COMMON_PROGRESS_H
#define COMMON_PROGRESS_H

#include <stdint.h>

/* Zeroed memory is work that has just begun. */
struct progress {
	uint64_t next_ns;
};

void progress_show(struct progress *progress, uint64_t done, uint64_t total);
void progress_clear(void);

#endif
