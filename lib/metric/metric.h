/* What a sample can measure. The library and the command both take their metrics from here. */
#ifndef TKP_METRIC_METRIC_H
#define TKP_METRIC_METRIC_H

enum tkp_metric {
	TKP_METRIC_CPU,
	TKP_METRIC_WALL,
	TKP_METRICS
};

#endif
