/* The monotonic clock, for a thread that reads it very often. Within 100 microseconds of a true
 * reading it counts on by the processor's time stamp counter, which takes half the time to read.
 * Readings on two threads may be out of order by some tens of nanoseconds. Async-signal-safe. */
#ifndef TKP_OS_QUICK_CLOCK_H
#define TKP_OS_QUICK_CLOCK_H

#include "util/util.h"

/* Has it use the counter from now on, if Linux keeps time by that too. It opens a file. */
void tkp_quick_clock_enable(void);
uint64_t tkp_quick_now_ns(void);

#endif
