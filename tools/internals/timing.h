/* What the parts of `tickprof bench internals` share. This is a program of its own, since it holds
 * a copy of the library, which the command must not. */
#ifndef TOOL_INTERNALS_TIMING_H
#define TOOL_INTERNALS_TIMING_H

#include "common/statistics.h"
#include "os/sys.h"

struct timing {
	/* One iteration. Returns its nanoseconds. */
	double (*once)(struct timing *timing);
	size_t size;	    /* such as a depth, for `once` */
	bool as_our_thread; /* with descriptors of its own, as the timer and the flusher have */
	void (*begin)(
		struct timing *timing); /* these two run on the same thread, and may be NULL */
	void (*end)(struct timing *timing);
	size_t units;	  /* `once` may set it, to have the time of each shown too */
	const char *unit; /* what they are */
	struct values results;
};

/* Runs it, and prints its row. */
void time_part(struct timing timing, const char *format, ...) __attribute__((format(printf, 2, 3)));
void skip_part(const char *name, const char *reason);

static inline double ns_since(uint64_t start_ns)
{
	return (double)(tkp_now_ns() - start_ns);
}

/* Threads that have pushed a frame, and block until the count is lowered again. */
void park_threads(size_t count);
/* The machine's limits may allow fewer than were asked for. */
size_t parked_threads(void);

void time_frames(void);
void time_samples(void);
void time_unwinding(void);
void time_ticks(void);
void time_output(void);
void time_start(void);
void time_synthesis(void);

/* With this argument the program only prints the time at which main began. */
#define ONLY_START "--only-start"

#endif
