/* What a window tells of requests: each name's latencies, and some of the requests one by one. The
 * flusher's alone. */
#ifndef TKP_AGGREGATE_REQUEST_WINDOW_H
#define TKP_AGGREGATE_REQUEST_WINDOW_H

#include "os/buffer.h"
#include "thread/request_table.h"

struct tkp_latency_count {
	uint32_t bucket;
	uint64_t count;
	uint64_t queued_ns;
};

struct tkp_name_latencies {
	const char *name;
	uint64_t max_ns;
	uint64_t open;
	uint32_t first; /* in `counts` */
	uint32_t count;
};

struct tkp_told_request {
	uint64_t number;
	const char *name;
	uint64_t begin_ns;
	uint64_t duration_ns;
	uint64_t queued_ns;
	pid_t tid;
	uint32_t labels; /* in the estimator's table */
	bool is_open;
	char id[TKP_REQUEST_ID_SIZE];
};

struct tkp_request_window {
	uint64_t begin_ns;
	uint64_t end_ns;
	uint64_t ended;		   /* the sum of the counts */
	struct tkp_array names;	   /* of struct tkp_name_latencies */
	struct tkp_array counts;   /* of struct tkp_latency_count */
	struct tkp_array requests; /* of struct tkp_told_request */
};

#endif
