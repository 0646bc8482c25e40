/* --slower-than and --request. Each request is judged once, when the table is complete. */
#ifndef TOOL_MODEL_REQUEST_FILTER_H
#define TOOL_MODEL_REQUEST_FILTER_H

#include "model/profile.h"

/* A time, or a percentile of each request's own name. */
struct slowness {
	uint32_t rank_ppm; /* 0 for a time */
	uint64_t ns;
};

bool parse_slowness(const char *text, struct slowness *slowness, struct error *error);

static inline bool filters_requests(const struct filter_options *options)
{
	return options->slower_than || options->requests.count;
}

/* A level, such as the live heap, is not divided by request. */
bool is_metric_allowed(const struct filter_options *options, enum tkp_metric metric);
/* The same, with an error. */
bool request_filter_allows(const struct filter_options *options, enum tkp_metric metric,
			   struct error *error);
/* Those of the metrics that it allows. */
struct metric_list allowed_metrics(const struct filter_options *options,
				   struct metric_list metrics);

/* Sets `is_taken` and `band` throughout the profile's requests. It fails if a filter is set and no
 * request passes. */
bool apply_request_filter(struct profile *profile, struct error *error);
/* The option that the histograms cannot honour, or NULL. */
const char *filter_beyond_histograms(const struct profile *profile);

/* Names a request among all processes, and is the same in every reading. */
struct phrase request_handle(const struct profile *profile, const struct known_request *request);
/* The only request that --request takes, or NULL. */
const struct known_request *single_request(const struct profile *profile);
/* Its name, latency, time and ID. The caller frees it. */
char *describe_request(const struct profile *profile, const struct known_request *request);
/* NULL unless more than a few samples are inside requests without a record. The caller frees it. */
char *explain_unknown_latencies(const struct requests *requests);
/* These two return false. The first is for a single_request(). */
bool explain_unsampled_request(const struct profile *profile, struct error *error);
bool explain_no_requests(const struct profile *profile, struct error *error);

#endif
