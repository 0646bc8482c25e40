/* The public calls for requests, and what they leave for the flusher. */
#ifndef TKP_SOURCE_REQUESTS_CALLS_H
#define TKP_SOURCE_REQUESTS_CALLS_H

#include "thread/request_table.h"

/* While it is off, no request begins. Those that are open may still end. */
void tkp_requests_switch(bool on);
/* Takes the records of the requests that have ended and are to be written, newest first: an index
 * plus one, or 0. The caller follows `next`, and releases each. */
uint32_t tkp_requests_take_ended(void);
/* For the flusher, before it takes the records of open requests that began before that time. */
void tkp_requests_will_evict(uint64_t before_ns);

#endif
