/* A handle holds the request's number with its name, and its beginning. So a request for which no
 * record was left still counts in its histogram. */
#include "source/requests/calls.h"

#include "os/quick_clock.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "source/requests/latencies.h"
#include "thread/self.h"

/* The flusher is woken each time that so many records wait for it. */
#define ENDED_A_DRAIN (TKP_REQUESTS_MAX / 16)

_Static_assert(TKP_REQUEST_NAME_SLOTS < 1 << (64 - TKP_REQUEST_NUMBER_BITS), "a name fits");

static atomic_bool is_on; /* relaxed: it guards no data */
/* Anyone pushes, and the flusher takes all at once. Sequentially consistent. */
static _Atomic uint32_t newest_ended;
static _Atomic uint32_t ended_count;
static atomic_bool has_ended_one;
/* Requests that began before this may have lost their record. The flusher stores it before it
 * closes them; sequentially consistent. */
static _Atomic uint64_t evicted_before_ns;

void tkp_requests_switch(bool on)
{
	atomic_store_explicit(&is_on, on, memory_order_relaxed);
}

uint32_t tkp_requests_take_ended(void)
{
	atomic_store(&ended_count, 0);
	return atomic_exchange(&newest_ended, 0);
}

void tkp_requests_will_evict(uint64_t before_ns)
{
	atomic_store(&evicted_before_ns, tkp_max(before_ns, atomic_load(&evicted_before_ns)));
}

static bool may_be_evicted(struct tickprof_request handle)
{
	return handle.opaque[1] < atomic_load(&evicted_before_ns);
}

static struct tickprof_request make_handle(uint64_t number, uint64_t name, uint64_t begin_ns)
{
	return (struct tickprof_request){ { name << TKP_REQUEST_NUMBER_BITS | number, begin_ns } };
}

static uint64_t number_in(struct tickprof_request handle)
{
	return handle.opaque[0] % (UINT64_C(1) << TKP_REQUEST_NUMBER_BITS);
}

static struct tkp_shadow_stack *attach(void)
{
	TKP_KEEP_ERRNO();

	return tkp_self();
}

static struct tkp_shadow_stack *own_shadow(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	return shadow ? shadow : attach();
}

typedef void nest_change_fn(struct tkp_request_nest *nest, uint64_t number);

static void change_after_sample(struct tkp_shadow_stack *shadow, nest_change_fn *change,
				uint64_t number)
{
	TKP_KEEP_ERRNO();
	bool is_locked = tkp_shadow_lock(shadow);

	change(&shadow->requests, number);
	if (is_locked)
		tkp_shadow_unlock(shadow);
}

/* As for a push, a pending sample is taken first. */
__attribute__((always_inline)) static inline void
change_nest(struct tkp_shadow_stack *shadow, nest_change_fn *change, uint64_t number)
{
	if (shadow && tkp_shadow_is_on_slow_path(shadow))
		change_after_sample(shadow, change, number);
	else if (shadow)
		change(&shadow->requests, number);
}

/* A thread keeps one unused record, which spares it the shared list. */
static uint32_t claim_record(struct tkp_shadow_stack *shadow)
{
	uint32_t spare =
		shadow ? atomic_exchange_explicit(&shadow->spare_request, 0, memory_order_relaxed)
		       : 0;

	return spare ? spare - 1 : tkp_request_claim();
}

/* Threads past the first ones keep none, so that most records stay within reach of all. A signal
 * handler between the two steps only wastes one. */
static void release_record(struct tkp_shadow_stack *shadow, uint32_t index)
{
	if (shadow && shadow->index < TKP_REQUESTS_MAX / 16 &&
	    !TKP_REQUEST_GET(shadow, spare_request))
		TKP_REQUEST_SET(shadow, spare_request, index + 1);
	else
		tkp_request_release(index);
}

struct tickprof_request tickprof_request_begin(const char *text)
{
	struct tkp_shadow_stack *shadow;
	struct tkp_request *request;
	uint64_t begin_ns;
	uint64_t number;
	uint32_t index;
	uint32_t name;

	if (!atomic_load_explicit(&is_on, memory_order_relaxed))
		return make_handle(0, 0, 0);
	shadow = own_shadow();
	name = tkp_request_name_intern(text && *text ? text : "[unnamed]");
	index = name < TKP_REQUEST_NAME_SLOTS ? claim_record(shadow) : TKP_REQUESTS_MAX;
	begin_ns = tkp_quick_now_ns();
	if (index == TKP_REQUESTS_MAX) {
		tkp_count(TICKPROF_LOSS_REQUEST, 1);
		return make_handle(0, name, begin_ns);
	}
	request = tkp_request_at(index);
	TKP_REQUEST_SET(request, name, name);
	TKP_REQUEST_SET(request, begin_ns, begin_ns);
	TKP_REQUEST_SET(request, queued_ns, 0);
	TKP_REQUEST_SET(request, queued_since_ns, 0);
	TKP_REQUEST_SET(request, tid, shadow ? TKP_REQUEST_GET(shadow, tid) : 0);
	TKP_REQUEST_SET(request, id_size, 0);
	TKP_REQUEST_SET(request, label_bytes, 0);
	number = tkp_request_open(index);
	change_nest(shadow, tkp_request_nest_enter, number);
	return make_handle(number, name, begin_ns);
}

struct tickprof_request tickprof_request_current(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	uint64_t number = shadow ? tkp_innermost_open_request(&shadow->requests) : 0;
	struct tkp_request *request = tkp_request_find(number);

	return request ? make_handle(number, TKP_REQUEST_GET(request, name),
				     TKP_REQUEST_GET(request, begin_ns))
		       : make_handle(0, 0, 0);
}

/* NULL if it has no record, or has ended. */
static struct tkp_request *record_of(struct tickprof_request handle)
{
	struct tkp_request *request = tkp_request_find(number_in(handle));

	if (!request && number_in(handle) && !may_be_evicted(handle))
		tkp_count(TICKPROF_LOSS_REQUEST_MISUSE, 1);
	return request;
}

void tickprof_request_set_id(struct tickprof_request handle, const char *id)
{
	struct tkp_request *request = record_of(handle);
	size_t size = id ? tkp_text_fit(id, TKP_REQUEST_ID_SIZE - 1) : 0;

	if (!request)
		return;
	if (size)
		memcpy(request->id, id, size);
	TKP_REQUEST_SET(request, id_size, (uint16_t)size);
}

static void keep_labels_if_none(struct tkp_request *request, const struct tkp_shadow_stack *shadow)
{
	if (shadow && shadow->labels.size && !TKP_REQUEST_GET(request, label_bytes))
		tkp_request_keep_labels(request, shadow->labels.text, shadow->labels.size);
}

void tickprof_request_queue(struct tickprof_request handle)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	struct tkp_request *request = record_of(handle);

	if (!request)
		return;
	change_nest(shadow, tkp_request_nest_leave, number_in(handle));
	keep_labels_if_none(request, shadow);
	if (TKP_REQUEST_GET(request, queued_since_ns))
		tkp_count(TICKPROF_LOSS_REQUEST_MISUSE, 1);
	else
		TKP_REQUEST_SET(request, queued_since_ns, tkp_quick_now_ns());
}

static void leave_queue(struct tkp_request *request, uint64_t now_ns)
{
	uint64_t since_ns = TKP_REQUEST_GET(request, queued_since_ns);

	if (!since_ns)
		return;
	TKP_REQUEST_SET(request, queued_ns,
			TKP_REQUEST_GET(request, queued_ns) + tkp_sat_sub(now_ns, since_ns));
	TKP_REQUEST_SET(request, queued_since_ns, 0);
}

void tickprof_request_resume(struct tickprof_request handle)
{
	struct tkp_request *request = record_of(handle);

	if (!request)
		return;
	leave_queue(request, tkp_quick_now_ns());
	change_nest(own_shadow(), tkp_request_nest_enter, number_in(handle));
}

static void hand_to_flusher(uint32_t index)
{
	TKP_KEEP_ERRNO();
	uint32_t newest = atomic_load(&newest_ended);

	do
		TKP_REQUEST_SET(tkp_request_at(index), next, newest);
	while (!atomic_compare_exchange_weak(&newest_ended, &newest, index + 1));
	/* The first request of all wakes it too, so that it enables the quick clock. */
	if (atomic_fetch_add(&ended_count, 1) + 1 == ENDED_A_DRAIN ||
	    !atomic_exchange(&has_ended_one, true))
		tkp_eventcount_signal(&tkp_flusher_wakeup);
}

void tickprof_request_end(struct tickprof_request handle)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	uint32_t name = (uint32_t)(handle.opaque[0] >> TKP_REQUEST_NUMBER_BITS);
	uint32_t shard = shadow ? shadow->index : 0;
	uint64_t number = number_in(handle);
	uint32_t index = tkp_request_index(number);
	struct tkp_request *request;
	uint64_t duration_ns;
	unsigned flags;

	if (!handle.opaque[1])
		return;
	duration_ns = tkp_sat_sub(tkp_quick_now_ns(), handle.opaque[1]);
	if (!number) {
		tkp_latencies_add(name, shard, duration_ns, 0);
		return;
	}
	change_nest(shadow, tkp_request_nest_leave, number);
	flags = tkp_request_close(number);
	if (!flags) {
		if (may_be_evicted(handle) && tkp_latencies_end_evicted(name))
			tkp_latencies_add(name, shard, duration_ns, 0);
		else
			tkp_count(TICKPROF_LOSS_REQUEST_MISUSE, 1);
		return;
	}
	request = tkp_request_at(index);
	leave_queue(request, handle.opaque[1] + duration_ns);
	if (!tkp_latencies_add(name, shard, duration_ns, TKP_REQUEST_GET(request, queued_ns)) &&
	    !(flags & TKP_REQUEST_SAMPLED)) {
		release_record(shadow, index);
		return;
	}
	TKP_REQUEST_SET(request, duration_ns, duration_ns);
	keep_labels_if_none(request, shadow);
	hand_to_flusher(index);
}
