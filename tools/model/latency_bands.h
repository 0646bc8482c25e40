/* Divides requests into a few bands of latency, so that the page can keep those slower than any of
 * the bands' edges without knowing single requests. */
#ifndef TOOL_MODEL_LATENCY_BANDS_H
#define TOOL_MODEL_LATENCY_BANDS_H

#include "model/requests.h"

/* So many names, the busiest, have their own percentiles among the edges. */
#define NAMES_WITH_PERCENTILES 8

struct percentile {
	const char *name;
	uint32_t rank_ppm;
};

#define PERCENTILES 4
extern const struct percentile percentiles[PERCENTILES];

/* Sets the edges: round times, and the percentiles of all requests and of the busiest names. */
void choose_latency_bands(struct requests *requests);
/* The number of edges that the latency is over. */
uint8_t latency_band(const struct requests *requests, uint64_t ns);
/* The edge for a percentile of a histogram that is not empty. It has three digits. */
uint64_t percentile_edge(const struct latencies *latencies, uint32_t rank_ppm);
/* Of every name that is taken. The caller frees the buckets. */
struct latencies all_latencies(const struct requests *requests);

#endif
