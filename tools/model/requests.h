/* A profile's requests: a histogram for each name, and a table of those that have a record.
 *
 * A histogram cannot be cut in time, so a flush period is *counted* if its middle lies within the
 * range, or if it holds all of the range. A record may come long after its request's samples, so
 * the table takes a pass of its own, and is filled only for a command that needs it. */
#ifndef TOOL_MODEL_REQUESTS_H
#define TOOL_MODEL_REQUESTS_H

#include "common/intern.h"
#include "common/units.h"
#include "model/latencies.h"
#include "model/when.h"

/* The library writes a record for so many of a name's slowest requests in each period. */
#define SLOWEST_REQUESTS 10

/* What a command needs, besides what its filters do. */
enum request_use {
	REQUESTS_COUNTED, /* the histograms */
	REQUESTS_KNOWN,	  /* the table too */
	REQUESTS_RANKED,  /* the table, and the heap's cells are divided by name and band */
	REQUESTS_WHOLE,	  /* the table, and the range becomes that of the counted requests */
};

struct request_name {
	string_id text;
	struct latencies latencies;
	uint64_t open; /* at each process's last counted flush */
	bool is_taken; /* by --request; see request_filter.h */
};

struct known_request {
	uint64_t number;
	uint32_t process;
	uint32_t name; /* its place among the names */
	string_id id;
	uint32_t labels;
	uint64_t begin_ns;
	uint64_t duration_ns; /* so far, if it is open */
	uint64_t queued_ns;
	uint64_t written_ns;
	bool is_open;
	bool is_counted; /* it is in its name's histogram */
	/* These two are set by apply_request_filter(). */
	bool is_taken;
	uint8_t band; /* see latency_bands.h */
};

struct request_list {
	struct known_request *items;
	size_t count;
	size_t capacity;
};

/* One name in one process, at its last counted flush. */
struct request_series {
	uint64_t flush_ns;
	uint64_t open;
};

/* Zeroed memory is an empty one. The caller sets the range before the first record. */
struct requests {
	struct span range;
	struct span counted; /* from the first counted period's start to the last one's end */
	ARRAY(struct request_name) names;
	bool has_table;
	struct request_list table;	 /* by process and number; each one's last record */
	struct request_list still_open;	 /* at the last counted flush, the oldest first */
	uint64_t samples_inside;	 /* of any request */
	uint64_t samples_without_record; /* of those, if there is a table */
	ARRAY(uint64_t) band_edges;	 /* in rising order; only for REQUESTS_RANKED */

	uint64_t longest_period_ns;
	struct map name_numbers;  /* plus one, as in the next */
	struct map latest_series; /* by system process and name */
	struct map series_numbers;
	ARRAY(struct request_series) series;
	ARRAY(struct span)
	flushes; /* by process: the last one before those counted, and their last */
};

struct latency_period {
	uint32_t process;
	uint64_t system_process; /* the same for all of its runs */
	uint32_t name;
	struct span span;
	uint64_t max_ns;
	uint64_t open;
};

uint32_t requests_name(struct requests *requests, string_id text);
/* Returns the histogram that takes the period's buckets, or NULL if it is not counted. */
struct latencies *requests_add_period(struct requests *requests,
				      const struct latency_period *period);
/* The table is filled from this time on. */
uint64_t requests_first_ns(const struct requests *requests);
/* False for one that began too late to matter. */
bool requests_want(const struct requests *requests, uint64_t begin_ns);
/* Call it once every record has been pushed onto the table. */
void requests_finish_table(struct requests *requests);
void requests_free(struct requests *requests);

/* NULL if it has no record, or the number is 0. */
const struct known_request *requests_find(const struct requests *requests, uint32_t process,
					  uint64_t number);
/* The range, widened to hold all of each counted request. */
struct span requests_whole_range(const struct requests *requests);
/* The slowest of those that are counted and taken. Returns how many there are. */
size_t requests_slowest(const struct requests *requests,
			const struct known_request *slowest[SLOWEST_REQUESTS]);

/* Each name that is taken and has counted or open requests, the busiest first. */
struct request_names {
	const struct request_name **items;
	size_t count;
	size_t capacity;
};

/* The caller frees the items. */
struct request_names requests_by_count(const struct requests *requests);

static inline const char *request_name_of(const struct requests *requests,
					  const struct known_request *request)
{
	return string_text(requests->names.items[request->name].text);
}

#endif
