/* Each request name's latency histogram, which any thread adds to and the flusher empties. A name
 * stays for the life of the process. The counts are relaxed, since no other data depends on them.
 * All of it is async-signal-safe. */
#ifndef TKP_SOURCE_REQUESTS_LATENCIES_H
#define TKP_SOURCE_REQUESTS_LATENCIES_H

#include <tickprof.h>

#include "aggregate/request_window.h"

/* A name's number is below this. */
#define TKP_REQUEST_NAME_SLOTS (4 * TICKPROF_REQUEST_NAMES_MAX + 1)

/* The name's number, or TKP_REQUEST_NAME_SLOTS without memory. */
uint32_t tkp_request_name_intern(const char *name);
/* NULL for a number that no name has. */
const char *tkp_request_name(uint32_t number);

/* `shard` spreads threads over copies of the counts. Returns whether the request is among its
 * name's slowest so far in this window. */
bool tkp_latencies_add(uint32_t name, uint32_t shard, uint64_t duration_ns, uint64_t queued_ns);
/* Whether any name has been used in this process, or since the last tkp_latencies_clear(). */
bool tkp_latencies_are_in_use(void);

/* The flusher's. A request that is faster than this is no longer among the slowest. */
uint64_t tkp_latencies_slow_ns(uint32_t name);
/* Moves the name's counts into the window, unless it has neither those nor `open` requests. */
void tkp_latencies_take(uint32_t name, uint64_t open, struct tkp_request_window *window);
/* While there is no flusher. */
void tkp_latencies_clear(void);

/* An open request whose record is taken from it is only counted. The second returns false if the
 * name has no such request. */
void tkp_latencies_evict(uint32_t number);
bool tkp_latencies_end_evicted(uint32_t number);
void tkp_latencies_forget_evicted(void);

#endif
