/* Time whose stack is unknown. The library records it under a stack that is one marker alone. */
#ifndef TOOL_MODEL_UNKNOWN_H
#define TOOL_MODEL_UNKNOWN_H

#include "model/weight.h"

enum unknown_cause {
	UNKNOWN_UNSAMPLED,
	UNKNOWN_LOST,
	UNKNOWN_KERNEL,
	UNKNOWN_UNREADABLE,
	UNKNOWN_TOO_BRIEF,
	UNKNOWN_CAUSES,
	STACK_IS_KNOWN = UNKNOWN_CAUSES
};

extern const char *const unknown_markers[UNKNOWN_CAUSES];

struct unknown_time {
	uint64_t values[UNKNOWN_CAUSES][TKP_SLOTS];
	/* The part of those that --focus left out of the total, though it may belong there. */
	uint64_t outside_focus[TKP_SLOTS];
	bool in_native_process[UNKNOWN_CAUSES];
	/* Wall time that native threads spent waiting for a CPU, which is only estimated by stack.
	 */
	int64_t runnable_ns;
	int64_t runnable_on_timers_ns; /* the part of it in processes with CPU timers */
};

struct profile;

enum unknown_cause marker_cause(const char *name);
enum unknown_cause stack_cause(const struct profile *profile, uint32_t stack);

/* These are fractions of the profile's total together with the unknown time outside the focus. */
double cause_share(const struct profile *profile, enum unknown_cause cause, enum tkp_metric metric);
double unknown_share(const struct profile *profile, enum tkp_metric metric);
double outside_focus_share(const struct profile *profile, enum tkp_metric metric);
/* The share of wall time spent waiting for a CPU. */
double runnable_share(const struct profile *profile);
/* How far a share of CPU time may be off because threads take turns at the kernel's tick, which
 * is also when CPU timers fire. */
double tick_bias(const struct profile *profile);

#endif
