/* Collects the latencies of requests, and those requests that are written one by one. It is part of
 * every mode, and has nothing to do until the host begins a request. */
#ifndef TKP_SOURCE_REQUESTS_SOURCE_H
#define TKP_SOURCE_REQUESTS_SOURCE_H

#include "source/source.h"

extern const struct tkp_source_type tkp_requests_source;

#endif
