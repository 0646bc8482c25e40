/* What a sample can measure. The library and the command both take their metrics from here. */
#ifndef TKP_METRIC_METRIC_H
#define TKP_METRIC_METRIC_H

#include <stdbool.h>
#include <stdint.h>

/* Append only: push saves these numbers in its state directory. */
enum tkp_metric {
	TKP_METRIC_CPU,
	TKP_METRIC_WALL,
	TKP_METRICS
};

enum tkp_unit {
	TKP_UNIT_NANOSECONDS,
	TKP_UNIT_BYTES,
	TKP_UNIT_COUNT,
	TKP_UNITS
};

enum tkp_metric_kind {
	TKP_METRIC_SUMMED, /* accumulates over a sample's interval, as CPU time does */
	TKP_METRIC_LEVEL,  /* holds at a sample's instant, as live bytes do */
};

struct tkp_metric_info {
	const char *name;  /* for --metric, and pprof's sample type */
	const char *title; /* as inside a sentence; headings capitalise it */
	const char *noun;  /* follows an amount: "2 s of CPU time" */
	enum tkp_unit unit;
	enum tkp_metric_kind kind;
	bool in_every_profile; /* if not, views show it only when it has a value */
	const char *json_key;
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
