#include "model/requests.h"

/* A sample may be written, and so be dated, after its request's record. */
#define MARGIN_NS (10 * TKP_SECOND)

uint32_t requests_name(struct requests *requests, string_id text)
{
	uint32_t *number = map_at(&requests->name_numbers, text);

	if (!*number) {
		ARRAY_PUSH(&requests->names) =
			(struct request_name){ .text = text, .is_taken = true };
		*number = (uint32_t)requests->names.count;
	}
	return *number - 1;
}

static struct request_series *series_of(struct requests *requests, uint32_t process, uint32_t name)
{
	uint32_t *number = map_at(&requests->series_numbers, pair_key(process, name));

	if (!*number)
		*number = (uint32_t)requests->series.count + 1;
	return &ARRAY_AT(&requests->series, *number - 1);
}

/* A run that follows a restart of sampling counts the same open requests again. One that
 * overlaps it is another process with the same PID. */
static void replace_earlier_run(struct requests *requests, const struct latency_period *period,
				const struct request_series *series)
{
	uint32_t *latest =
		map_at(&requests->latest_series,
		       tkp_hash(period->system_process, &period->name, sizeof period->name));
	struct request_series *earlier = *latest ? &requests->series.items[*latest - 1] : NULL;

	if (earlier && !series->flush_ns && earlier != series &&
	    earlier->flush_ns <= period->span.start_ns + CLOCK_SLACK_NS) {
		requests->names.items[period->name].open -= earlier->open;
		earlier->open = 0;
	}
	*latest = (uint32_t)(series - requests->series.items) + 1;
}

static bool is_counted(struct span period, struct span range)
{
	uint64_t middle_ns = period.start_ns + (period.end_ns - period.start_ns) / 2;

	return (middle_ns >= range.start_ns && middle_ns < range.end_ns) ||
	       (period.start_ns <= range.start_ns && period.end_ns >= range.end_ns);
}

struct latencies *requests_add_period(struct requests *requests,
				      const struct latency_period *period)
{
	struct span *flushes = &ARRAY_AT(&requests->flushes, period->process);
	struct request_name *name = &requests->names.items[period->name];
	struct span *counted = &requests->counted;
	struct span span = period->span;
	struct request_series *series;

	requests->longest_period_ns =
		tkp_max(requests->longest_period_ns, span.end_ns - span.start_ns);
	if (!is_counted(span, requests->range)) {
		if (!flushes->end_ns)
			flushes->start_ns = span.end_ns;
		return NULL;
	}
	flushes->end_ns = span.end_ns;
	counted->start_ns =
		counted->end_ns ? tkp_min(counted->start_ns, span.start_ns) : span.start_ns;
	counted->end_ns = tkp_max(counted->end_ns, span.end_ns);
	series = series_of(requests, period->process, period->name);
	replace_earlier_run(requests, period, series);
	name->open += period->open - series->open;
	*series = (struct request_series){ span.end_ns, period->open };
	name->latencies.max_ns = tkp_max(name->latencies.max_ns, period->max_ns);
	return &name->latencies;
}

uint64_t requests_first_ns(const struct requests *requests)
{
	return tkp_sat_sub(requests->range.start_ns, MARGIN_NS);
}

bool requests_want(const struct requests *requests, uint64_t begin_ns)
{
	return tkp_sat_sub(begin_ns, requests->range.end_ns) <=
	       tkp_max(requests->longest_period_ns, MARGIN_NS);
}

static int by_number(const void *left, const void *right)
{
	const struct known_request *a = left;
	const struct known_request *b = right;

	return a->process != b->process ? compare_descending(b->process, a->process)
					: compare_descending(b->number, a->number);
}

/* A request's latest record comes first. */
static int by_number_and_record(const void *left, const void *right)
{
	const struct known_request *a = left;
	const struct known_request *b = right;
	int order = by_number(a, b);

	if (order)
		return order;
	return a->is_open != b->is_open ? a->is_open - b->is_open
					: compare_descending(a->written_ns, b->written_ns);
}

static int longest_first(const void *left, const void *right)
{
	const struct known_request *a = left;
	const struct known_request *b = right;
	int order = compare_descending(a->duration_ns, b->duration_ns);

	return order ? order : by_number(a, b);
}

/* An open request's end may get no record, so only one of its name's last flush is current. */
static bool is_still_open(struct requests *requests, const struct known_request *request)
{
	const struct request_series *series = series_of(requests, request->process, request->name);

	return request->is_open && series->open > 0 && request->written_ns >= series->flush_ns;
}

void requests_finish_table(struct requests *requests)
{
	struct request_list *table = &requests->table;
	bool has_state = false; /* a record has given the request's, as of the last counted flush */
	size_t kept = 0;

	ARRAY_SORT(table, by_number_and_record);
	for (size_t at = 0; at < table->count; at++) {
		struct known_request request = table->items[at];
		struct span flushes = ARRAY_AT(&requests->flushes, request.process);

		if (kept == 0 || by_number(&table->items[kept - 1], &request) != 0) {
			request.is_counted = !request.is_open &&
					     request.written_ns > flushes.start_ns &&
					     request.written_ns <= flushes.end_ns;
			table->items[kept++] = request;
			has_state = false;
		}
		if (has_state || request.written_ns > flushes.end_ns)
			continue;
		has_state = true;
		if (is_still_open(requests, &request))
			ARRAY_PUSH(&requests->still_open) = request;
	}
	table->count = kept;
	ARRAY_SORT(&requests->still_open, longest_first);
	requests->has_table = true;
}

void requests_free(struct requests *requests)
{
	for (size_t at = 0; at < requests->names.count; at++)
		free(requests->names.items[at].latencies.buckets.items);
	free(requests->names.items);
	free(requests->band_edges.items);
	free(requests->table.items);
	free(requests->still_open.items);
	map_free(&requests->name_numbers);
	map_free(&requests->series_numbers);
	map_free(&requests->latest_series);
	free(requests->series.items);
	free(requests->flushes.items);
	*requests = (struct requests){ 0 };
}

const struct known_request *requests_find(const struct requests *requests, uint32_t process,
					  uint64_t number)
{
	if (!number || requests->table.count == 0)
		return NULL;
	return bsearch(&(struct known_request){ .number = number, .process = process },
		       requests->table.items, requests->table.count, sizeof(struct known_request),
		       by_number);
}

struct span requests_whole_range(const struct requests *requests)
{
	struct span range = { requests->range.start_ns,
			      tkp_max(requests->range.end_ns, requests->counted.end_ns) };

	for (size_t at = 0; at < requests->table.count; at++) {
		if (requests->table.items[at].is_counted)
			range.start_ns =
				tkp_min(range.start_ns, requests->table.items[at].begin_ns);
	}
	return range;
}

size_t requests_slowest(const struct requests *requests,
			const struct known_request *slowest[SLOWEST_REQUESTS])
{
	size_t count = 0;

	for (size_t at = 0; at < requests->table.count; at++) {
		const struct known_request *request = &requests->table.items[at];
		size_t place = count;

		if (!request->is_counted || !request->is_taken)
			continue;
		for (; place > 0 && longest_first(request, slowest[place - 1]) < 0; place--) {
			if (place < SLOWEST_REQUESTS)
				slowest[place] = slowest[place - 1];
		}
		if (place < SLOWEST_REQUESTS)
			slowest[place] = request;
		count = tkp_min(count + 1, SLOWEST_REQUESTS);
	}
	return count;
}

static int busiest_first(const void *left, const void *right)
{
	const struct request_name *a = *(const struct request_name *const *)left;
	const struct request_name *b = *(const struct request_name *const *)right;
	int order = compare_descending(a->latencies.count, b->latencies.count);

	return order ? order : strcmp(string_text(a->text), string_text(b->text));
}

struct request_names requests_by_count(const struct requests *requests)
{
	struct request_names names = { 0 };

	for (size_t at = 0; at < requests->names.count; at++) {
		const struct request_name *name = &requests->names.items[at];

		if (name->is_taken && (name->latencies.count || name->open))
			ARRAY_PUSH(&names) = name;
	}
	ARRAY_SORT(&names, busiest_first);
	return names;
}
