/* Files of random samples, made by the library's own writer, with the list of what went in. */
#ifndef TESTS_RECORDING_H
#define TESTS_RECORDING_H

#include <tickprof/reader.h>

#include "unit.h"

struct told_sample {
	uint64_t monotonic_ns;
	uint64_t count;
	uint64_t wall_ns;
	uint64_t cpu_ns;
	uint64_t digest; /* of the thread, the stack and the labels */
};

struct recording {
	char path[64];
	struct told_sample *samples;
	size_t count;
	size_t size;
};

void recording_make(struct recording *recording, uint64_t seed, unsigned windows,
		    unsigned samples_each);
void recording_remove(struct recording *recording);

struct told_sample tell_sample(const struct tickprof_record *record);

#endif
