#include "metric/metric.h"

const struct tkp_metric_info tkp_metrics[TKP_METRICS] = {
	[TKP_METRIC_CPU] = {
		.name = "cpu",
		.title = "CPU",
		.noun = "CPU time",
		.unit = TKP_UNIT_NANOSECONDS,
		.kind = TKP_METRIC_SUMMED,
		.in_every_profile = true,
		.json_key = "cpu_ns",
		.pyroscope_name = "process_cpu",
	},
	[TKP_METRIC_WALL] = {
		.name = "wall",
		.title = "wall",
		.noun = "wall time",
		.unit = TKP_UNIT_NANOSECONDS,
		.kind = TKP_METRIC_SUMMED,
		.in_every_profile = true,
		.json_key = "wall_ns",
		.pyroscope_name = "wall",
	},
};

const struct tkp_unit_info tkp_units[TKP_UNITS] = {
	[TKP_UNIT_NANOSECONDS] = { "nanoseconds", "nanoseconds", 1000 },
	[TKP_UNIT_BYTES] = { "bytes", "bytes", 1 },
	[TKP_UNIT_COUNT] = { "count", "none", 1 },
};
