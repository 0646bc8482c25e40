#include "model/latency_bands.h"

const struct percentile percentiles[PERCENTILES] = {
	{ "p50", 500000 },
	{ "p90", 900000 },
	{ "p99", 990000 },
	{ "p99.9", 999000 },
};

uint64_t percentile_edge(const struct latencies *latencies, uint32_t rank_ppm)
{
	uint64_t ns = tkp_sat_sub(latency_cutoff(latencies, rank_ppm), 1);
	uint64_t unit = 1;

	while (ns / unit >= 1000)
		unit *= 10;
	return ns / unit * unit;
}

struct latencies all_latencies(const struct requests *requests)
{
	struct latencies all = { 0 };

	for (size_t at = 0; at < requests->names.count; at++) {
		const struct request_name *name = &requests->names.items[at];

		for (size_t bucket = 0; name->is_taken && bucket < name->latencies.buckets.count;
		     bucket++)
			latencies_add(&all, name->latencies.buckets.items[bucket]);
		all.max_ns = tkp_max(all.max_ns, name->is_taken ? name->latencies.max_ns : 0);
	}
	return all;
}

static void add_edge(struct requests *requests, uint64_t ns)
{
	for (size_t at = 0; at < requests->band_edges.count; at++) {
		if (requests->band_edges.items[at] == ns)
			return;
	}
	ARRAY_PUSH(&requests->band_edges) = ns;
}

static void add_percentiles(struct requests *requests, const struct latencies *latencies)
{
	for (int at = 0; latencies->count && at < PERCENTILES; at++)
		add_edge(requests, percentile_edge(latencies, percentiles[at].rank_ppm));
}

static int shortest_first(const void *a, const void *b)
{
	return compare_descending(*(const uint64_t *)b, *(const uint64_t *)a);
}

void choose_latency_bands(struct requests *requests)
{
	static const uint64_t tenths[] = { 10, 15, 20, 30, 50, 70 };
	struct request_names names = requests_by_count(requests);
	struct latencies all = all_latencies(requests);

	for (uint64_t unit = 1; all.count && unit <= all.max_ns / 10; unit *= 10) {
		for (size_t at = 0; at < TKP_COUNT(tenths); at++) {
			uint64_t ns = tenths[at] * unit;

			if (2 * ns >= all.buckets.items[0].low_ns && ns < all.max_ns)
				add_edge(requests, ns);
		}
	}
	add_percentiles(requests, &all);
	for (size_t at = 0; at < tkp_min(names.count, NAMES_WITH_PERCENTILES); at++)
		add_percentiles(requests, &names.items[at]->latencies);
	ARRAY_SORT(&requests->band_edges, shortest_first);
	free(all.buckets.items);
	free(names.items);
}

uint8_t latency_band(const struct requests *requests, uint64_t ns)
{
	uint8_t band = 0;

	while (band < requests->band_edges.count && ns > requests->band_edges.items[band])
		band++;
	return band;
}
