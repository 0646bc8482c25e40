/* What a window tells of contended locks. The flusher's alone. */
#ifndef TKP_AGGREGATE_LOCK_WINDOW_H
#define TKP_AGGREGATE_LOCK_WINDOW_H

#include <sys/types.h>

#include "aggregate/stack_table.h"

struct tkp_lock_sample {
	enum tickprof_lock_kind kind;
	pid_t tid;
	uint64_t time_ns;
	struct tkp_location location; /* in the estimator's table */
	uint64_t lock;
	tickprof_method_id module; /* whose variable the lock is, or 0 */
	uint64_t module_address;
	uint64_t ns;
	double chance; /* that it was taken; `ns` has been divided by it */
	uint64_t count;
	pid_t holder_tid;
	bool has_timeout;
};

struct tkp_lock_window {
	uint64_t last_ns;
	struct tkp_array samples;
};

#endif
