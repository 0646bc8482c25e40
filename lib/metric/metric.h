/* What a sample can measure. The library and the command both take their metrics from here. */
#ifndef TKP_METRIC_METRIC_H
#define TKP_METRIC_METRIC_H

#include <stdint.h>

/* Append only: push saves these numbers in its state directory. */
enum tkp_metric {
	TKP_METRIC_CPU,
	TKP_METRIC_WALL,
	TKP_METRIC_ALLOC,
	TKP_METRIC_ALLOC_COUNT,
	TKP_METRIC_LIVE,
	TKP_METRIC_LIVE_COUNT,
	TKP_METRIC_PEAK,
	TKP_METRIC_LOCK_WAIT,
	TKP_METRIC_LOCK_HOLD,
	TKP_METRICS
};

/* CPU and wall time, which are all that a sample of a thread holds. */
#define TKP_TIME_METRICS (TKP_METRIC_WALL + 1)

/* The metrics of a group are measured on the same samples, and each has a slot among their values.
 * A time metric's slot is its own number. */
enum tkp_metric_group {
	TKP_GROUP_TIME,
	TKP_GROUP_ALLOC,
	TKP_GROUP_LIVE,
	TKP_GROUP_PEAK,
	TKP_GROUP_LOCK_WAIT,
	TKP_GROUP_LOCK_HOLD,
	TKP_GROUPS
};

enum tkp_metric_slot {
	TKP_SLOT_BYTES,
	TKP_SLOT_BLOCKS,
	TKP_SLOTS,
	TKP_SLOT_DELAY = 0,
	TKP_SLOT_CONTENTIONS = 1,
};

enum tkp_unit {
	TKP_UNIT_NANOSECONDS,
	TKP_UNIT_BYTES,
	TKP_UNIT_COUNT,
	TKP_UNITS
};

enum tkp_metric_kind {
	TKP_METRIC_SUMMED, /* accumulates over time, as CPU time does */
	TKP_METRIC_LEVEL,  /* holds at an instant, as live bytes do */
};

struct tkp_metric_info {
	const char *name;  /* for --metric */
	const char *title; /* as inside a sentence; headings capitalise it */
	const char *noun;  /* follows an amount: "2 s of CPU time" */
	enum tkp_unit unit;
	enum tkp_metric_kind kind;
	enum tkp_metric_group group;
	int slot;
	const char *json_key;
	const char *pprof_type;
	const char *pyroscope_name;
};

struct tkp_unit_info {
	const char *pprof_name;
	const char *speedscope_name;
	uint64_t divisor; /* for folded stacks and the page, which count time in microseconds */
};

/* The tables are in the command only. libtickprof uses just the numbers. */
extern const struct tkp_metric_info tkp_metrics[TKP_METRICS];
extern const struct tkp_unit_info tkp_units[TKP_UNITS];

#endif
