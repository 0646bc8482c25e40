#include "model/latencies.h"

void latencies_add(struct latencies *latencies, struct latency_bucket bucket)
{
	size_t end = latencies->buckets.count;
	struct latency_bucket *place;
	size_t at = 0;

	while (at < end) {
		size_t middle = (at + end) / 2;

		if (latencies->buckets.items[middle].low_ns < bucket.low_ns)
			at = middle + 1;
		else
			end = middle;
	}
	latencies->count += bucket.count;
	if (at < latencies->buckets.count && latencies->buckets.items[at].low_ns == bucket.low_ns) {
		latencies->buckets.items[at].count += bucket.count;
		latencies->buckets.items[at].queued_ns += bucket.queued_ns;
		return;
	}
	ARRAY_PUSH(&latencies->buckets) = bucket;
	place = &latencies->buckets.items[at];
	memmove(place + 1, place, (latencies->buckets.count - 1 - at) * sizeof *place);
	*place = bucket;
}

static uint64_t middle_of(const struct latencies *latencies, const struct latency_bucket *bucket)
{
	return tkp_min((bucket->low_ns + bucket->high_ns) / 2, latencies->max_ns);
}

static uint64_t count_past_rank(const struct latencies *latencies, uint32_t rank_ppm)
{
	return tkp_mul_div(latencies->count, TKP_PPM - rank_ppm, TKP_PPM);
}

/* The histogram must not be empty. `above` becomes the number of requests in later buckets. */
static const struct latency_bucket *bucket_at_rank(const struct latencies *latencies,
						   uint32_t rank_ppm, uint64_t *above)
{
	const struct latency_bucket *bucket =
		&latencies->buckets.items[latencies->buckets.count - 1];
	uint64_t past = count_past_rank(latencies, rank_ppm);

	for (*above = 0; bucket > latencies->buckets.items && *above + bucket->count <= past;
	     bucket--)
		*above += bucket->count;
	return bucket;
}

uint64_t latency_percentile(const struct latencies *latencies, uint32_t rank_ppm)
{
	uint64_t above;

	if (count_past_rank(latencies, rank_ppm) == 0)
		return latencies->max_ns;
	return middle_of(latencies, bucket_at_rank(latencies, rank_ppm, &above));
}

static double odds(const struct latencies *latencies, uint64_t count)
{
	return (double)count / (double)(latencies->count - count);
}

uint64_t latency_cutoff(const struct latencies *latencies, uint32_t rank_ppm)
{
	double wanted = (double)(TKP_PPM - rank_ppm) / rank_ppm;
	const struct latency_bucket *bucket;
	uint64_t above;
	uint64_t below;

	if (latencies->count == 0)
		return UINT64_MAX;
	bucket = bucket_at_rank(latencies, rank_ppm, &above);
	below = latencies->count - above - bucket->count;
	if (above == 0 || below == 0)
		return above ? bucket->high_ns : bucket->low_ns;
	/* The edge whose odds of being slower miss those wanted by the smaller factor. */
	return odds(latencies, above) * odds(latencies, above + bucket->count) >= wanted * wanted
		       ? bucket->high_ns
		       : bucket->low_ns;
}

struct latency_sum latencies_between(const struct latencies *latencies, uint64_t low_ns,
				     uint64_t high_ns)
{
	struct latency_sum sum = { 0 };

	for (size_t at = 0; at < latencies->buckets.count; at++) {
		const struct latency_bucket *bucket = &latencies->buckets.items[at];

		if (bucket->low_ns < low_ns || bucket->low_ns >= high_ns)
			continue;
		sum.count += bucket->count;
		sum.ns += (double)bucket->count * (double)middle_of(latencies, bucket);
		sum.queued_ns += (double)bucket->queued_ns;
	}
	return sum;
}
