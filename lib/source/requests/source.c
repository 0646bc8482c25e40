#include "source/requests/source.h"

#include "os/quick_clock.h"
#include "runtime/counters.h"
#include "source/requests/calls.h"
#include "source/requests/latencies.h"
#include "thread/self.h"
#include "util/latency.h"
#include "util/racy_copy.h"

#define TOLD_MAX 16384
/* About so many of the open requests are written at each flush, and none that is younger. */
#define OPEN_TOLD 100
#define OPEN_AGE_MIN_NS (10 * TKP_MS)
/* Requests that never end must not fill the table. Past this many open ones, the oldest lose their
 * records. */
#define OPEN_KEPT (TKP_REQUESTS_MAX / 2)
#define EVICTED_AGE_MIN_NS TKP_SECOND

/* The flusher's. */
struct requests_source {
	struct tkp_source source;
	struct tkp_request_window window;
	bool has_enabled_clock;
	bool has_taken_counts; /* for this window; one that is closed early has none */
};

static bool is_on; /* under the session lock */

static struct tkp_request_window *window_of(const struct tkp_source *source)
{
	return &((struct requests_source *)source)->window;
}

static void forget_ended(void)
{
	for (uint32_t next = tkp_requests_take_ended(); next;) {
		uint32_t index = next - 1;

		next = TKP_REQUEST_GET(tkp_request_at(index), next);
		tkp_request_release(index);
	}
	tkp_latencies_clear();
}

static void arm(const struct tkp_settings *settings, const struct tkp_schedule *schedule)
{
	(void)settings;
	(void)schedule;
	if (!is_on)
		forget_ended();
	is_on = true;
	tkp_requests_switch(true);
}

static void retire(void)
{
	is_on = false;
	tkp_requests_switch(false);
}

static void begin_flushes(struct tkp_source *source)
{
	source->pipeline->requests = window_of(source);
	window_of(source)->begin_ns = source->pipeline->estimator.schedule.origin_ns;
}

static bool reserve(struct tkp_source *source)
{
	return window_of(source)->requests.count < TOLD_MAX;
}

/* An open request's thread may be changing the record. */
static struct tkp_told_request *tell(struct tkp_source *source, const struct tkp_request *request,
				     uint64_t state)
{
	struct tkp_pipeline *pipeline = source->pipeline;
	size_t label_bytes = tkp_min(TKP_REQUEST_GET(request, label_bytes), sizeof request->labels);
	char labels[sizeof request->labels];
	struct tkp_told_request *told;

	pipeline->make_room(pipeline);
	told = tkp_array_add(&window_of(source)->requests, sizeof *told);
	if (!told) {
		tkp_count(TICKPROF_LOSS_REQUEST, 1);
		return NULL;
	}
	tkp_racy_copy(labels, request->labels, label_bytes);
	tkp_racy_copy(told->id, request->id,
		      tkp_min(TKP_REQUEST_GET(request, id_size), sizeof told->id - 1));
	told->labels = tkp_stack_table_labels(&pipeline->estimator.tables, labels,
					      (uint32_t)tkp_whole_pairs_size(labels, label_bytes));
	told->number = state >> TKP_REQUEST_FLAG_BITS;
	told->is_open = state & TKP_REQUEST_OPEN;
	told->name = tkp_request_name(TKP_REQUEST_GET(request, name));
	told->tid = TKP_REQUEST_GET(request, tid);
	told->begin_ns = TKP_REQUEST_GET(request, begin_ns);
	told->duration_ns = TKP_REQUEST_GET(request, duration_ns);
	told->queued_ns = TKP_REQUEST_GET(request, queued_ns);
	return told;
}

static void tell_ended(struct tkp_source *source)
{
	for (uint32_t next = tkp_requests_take_ended(); next;) {
		uint32_t index = next - 1;
		const struct tkp_request *request = tkp_request_at(index);
		uint64_t state = TKP_REQUEST_GET(request, state);

		if (state & TKP_REQUEST_SAMPLED ||
		    TKP_REQUEST_GET(request, duration_ns) >=
			    tkp_latencies_slow_ns(TKP_REQUEST_GET(request, name)))
			tell(source, request, state);
		next = TKP_REQUEST_GET(request, next);
		tkp_request_release(index);
	}
}

/* The record at the index if its request is open, and then its state too. */
static const struct tkp_request *open_at(uint32_t index, uint64_t *state)
{
	const struct tkp_request *request = tkp_request_at(index);

	*state = request ? TKP_REQUEST_GET(request, state) : 0;
	return *state & TKP_REQUEST_OPEN ? tkp_request_find(*state >> TKP_REQUEST_FLAG_BITS) : NULL;
}

static uint64_t age_of(const struct tkp_request *request, uint64_t now_ns)
{
	return tkp_sat_sub(now_ns, TKP_REQUEST_GET(request, begin_ns));
}

/* The age of the youngest among about so many of the oldest open requests. */
static uint64_t age_of_oldest(uint32_t wanted, uint64_t now_ns)
{
	uint16_t counts[TKP_LATENCY_BUCKETS] = { 0 };
	uint32_t bucket = TKP_LATENCY_BUCKETS;
	uint64_t state;

	for (uint32_t index = 0; index < tkp_requests_end(); index++) {
		const struct tkp_request *request = open_at(index, &state);

		if (request)
			counts[tkp_latency_bucket(age_of(request, now_ns))]++;
	}
	for (uint32_t older = 0; bucket > 0 && older < wanted;)
		older += counts[--bucket];
	return tkp_latency_of_bucket(bucket);
}

static void tell_oldest_open(struct tkp_source *source)
{
	uint64_t now_ns = tkp_now_ns();
	uint64_t least_ns = tkp_max(age_of_oldest(OPEN_TOLD, now_ns), OPEN_AGE_MIN_NS);
	uint32_t left = 2 * OPEN_TOLD;

	for (uint32_t index = 0; left > 0 && index < tkp_requests_end(); index++) {
		uint64_t state;
		const struct tkp_request *request = open_at(index, &state);
		struct tkp_told_request *told = request && age_of(request, now_ns) >= least_ns
							? tell(source, request, state)
							: NULL;
		uint64_t queued_since_ns = told ? TKP_REQUEST_GET(request, queued_since_ns) : 0;

		if (!told)
			continue;
		told->duration_ns = tkp_sat_sub(now_ns, told->begin_ns);
		told->queued_ns += queued_since_ns ? tkp_sat_sub(now_ns, queued_since_ns) : 0;
		left--;
		/* If it has ended meanwhile, the fields may be another request's. */
		if (!tkp_request_find(told->number))
			window_of(source)->requests.count--;
	}
}

static void evict_oldest(uint32_t count)
{
	uint64_t now_ns = tkp_now_ns();
	uint64_t before_ns =
		tkp_sat_sub(now_ns, tkp_max(age_of_oldest(count, now_ns), EVICTED_AGE_MIN_NS));

	tkp_requests_will_evict(before_ns);
	for (uint32_t index = 0; index < tkp_requests_end(); index++) {
		uint64_t state;
		const struct tkp_request *request = open_at(index, &state);
		uint32_t name;

		if (!request || TKP_REQUEST_GET(request, begin_ns) >= before_ns)
			continue;
		/* It is counted first, since its end may come at any moment. */
		name = TKP_REQUEST_GET(request, name);
		tkp_latencies_evict(name);
		if (tkp_request_close(state >> TKP_REQUEST_FLAG_BITS)) {
			tkp_count(TICKPROF_LOSS_REQUEST, 1);
			tkp_request_release(index);
		} else {
			tkp_latencies_end_evicted(name);
		}
	}
}

static void take_latencies(struct tkp_request_window *window)
{
	uint16_t open[TKP_REQUEST_NAME_SLOTS] = { 0 };
	uint32_t all_open = 0;
	uint64_t state;

	for (uint32_t index = 0; index < tkp_requests_end(); index++) {
		const struct tkp_request *request = open_at(index, &state);

		if (request)
			open[TKP_REQUEST_GET(request, name)]++;
		all_open += request != NULL;
	}
	for (uint32_t name = 0; name < TKP_REQUEST_NAME_SLOTS; name++) {
		if (tkp_request_name(name))
			tkp_latencies_take(name, open[name], window);
	}
	if (all_open > OPEN_KEPT)
		evict_oldest(all_open - OPEN_KEPT);
}

static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	struct requests_source *self = (struct requests_source *)source;

	if (tkp_requests_end() == 0)
		return;
	if (!self->has_enabled_clock)
		tkp_quick_clock_enable();
	self->has_enabled_clock = true;
	if (reason != TKP_DRAIN_BUFFERS)
		tell_oldest_open(source);
	tell_ended(source);
	window_of(source)->end_ns = tkp_now_ns();
	self->has_taken_counts = reason != TKP_DRAIN_BUFFERS;
	if (self->has_taken_counts)
		take_latencies(window_of(source));
}

static void next_window(struct tkp_source *source)
{
	struct tkp_request_window *window = window_of(source);

	if (((struct requests_source *)source)->has_taken_counts || tkp_requests_end() == 0)
		window->begin_ns = tkp_now_ns();
	((struct requests_source *)source)->has_taken_counts = false;
	window->ended = 0;
	window->names.count = window->counts.count = window->requests.count = 0;
}

static void stop(struct tkp_source *source)
{
	tkp_release(&window_of(source)->names.memory);
	tkp_release(&window_of(source)->counts.memory);
	tkp_release(&window_of(source)->requests.memory);
}

static bool is_callers(uint64_t number)
{
	const struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	for (size_t at = 0; shadow && at < TKP_COUNT(shadow->requests.numbers); at++) {
		if (atomic_load(&shadow->requests.numbers[at]) == number)
			return true;
	}
	return false;
}

/* The other threads' requests stay with the parent. */
static void after_fork(void)
{
	forget_ended();
	tkp_latencies_forget_evicted();
	for (uint32_t index = 0; index < tkp_requests_end(); index++) {
		uint64_t state;

		if (open_at(index, &state) && !is_callers(state >> TKP_REQUEST_FLAG_BITS) &&
		    tkp_request_close(state >> TKP_REQUEST_FLAG_BITS))
			tkp_request_release(index);
	}
}

const struct tkp_source_type tkp_requests_source = {
	.size = sizeof(struct requests_source),
	.arm = arm,
	.begin_flushes = begin_flushes,
	.reserve = reserve,
	.drain = drain,
	.next_window = next_window,
	.stop = stop,
	.has_data = tkp_latencies_are_in_use,
	.retire = retire,
	.after_fork = after_fork,
};
