#include "source/locks/sampler.h"

#include "capture/captures.h"
#include "runtime/cost.h"
#include "runtime/counters.h"
#include "source/locks/accounts.h"
#include "thread/self.h"
#include "util/racy_copy.h"

/* A release is sampled as if its wait were this much longer, since a handover follows it. */
#define USUAL_HANDOVER_NS (20 * TKP_US)
/* In an account, a release that was not sampled. */
#define UNSAMPLED_RELEASE (UINT64_C(1) << 32)

_Static_assert(sizeof(struct tkp_lock_item) <= sizeof(((struct tkp_capture *)0)->for_source),
	       "a capture carries it");

/* Relaxed: a stale value only changes the chance of a sample, which its weight allows for. */
static _Atomic uint64_t sampling_period_ns;
static atomic_bool prefers_explicit_frames;
static _Atomic uint32_t releases;

static __thread uint64_t draws __attribute__((tls_model("initial-exec")));

void tkp_lock_sampler_set_period(uint64_t period_ns)
{
	atomic_store_explicit(&sampling_period_ns, period_ns, memory_order_relaxed);
}

void tkp_lock_sampler_set_explicit(bool prefers_explicit)
{
	atomic_store_explicit(&prefers_explicit_frames, prefers_explicit, memory_order_relaxed);
}

bool tkp_lock_sampler_is_on(void)
{
	return atomic_load_explicit(&sampling_period_ns, memory_order_relaxed) != 0;
}

/* The weight of a sample, or 0 if none is to be taken. The chance is exactly one over the weight.
 */
static uint64_t draw_weight(uint64_t ns, uint64_t now_ns)
{
	uint64_t period_ns = atomic_load_explicit(&sampling_period_ns, memory_order_relaxed);
	uint64_t weight;

	if (!period_ns || !ns)
		return 0;
	weight = tkp_min(tkp_max(period_ns * TKP_LOCK_WEIGHT_ONE / ns, TKP_LOCK_WEIGHT_ONE),
			 UINT32_MAX);
	draws = tkp_mix(draws + now_ns);
	return draws % weight < TKP_LOCK_WEIGHT_ONE ? weight : 0;
}

/* Without room for the stack, the time still counts, under [lost]. */
static void post(tkp_item_fn *deliver, struct tkp_lock_item told, uint64_t now_ns)
{
	struct tkp_item *item =
		told.return_address
			? tkp_capture_here(deliver, atomic_load_explicit(&prefers_explicit_frames,
									 memory_order_relaxed))
			: NULL;

	if (item) {
		memcpy(((struct tkp_capture *)tkp_item_body(item))->for_source, &told, sizeof told);
		item->value = true;
	} else if (tkp_in_own_process()) {
		item = tkp_queue_reserve(deliver, tkp_gettid(), now_ns, sizeof told);
		if (item)
			memcpy(tkp_item_body(item), &told, sizeof told);
	}
	if (!item) {
		tkp_count(TICKPROF_LOSS_LOCK, 1);
		return;
	}
	tkp_queue_commit(item);
	tkp_captures_ask_for_round(now_ns);
	tkp_cost_in_host_thread(TKP_RATE_LOCKS, tkp_min(tkp_now_ns() - now_ns, TKP_COST_MAX_NS));
}

void tkp_lock_release(uint64_t lock, const void *return_address)
{
	TKP_KEEP_ERRNO();
	uint64_t now_ns = tkp_now_ns();
	uint64_t caused_ns = tkp_lock_account_take(lock, now_ns);
	uint64_t weight = draw_weight(caused_ns + USUAL_HANDOVER_NS, now_ns);
	uint64_t release = UNSAMPLED_RELEASE;

	if (weight) {
		uint32_t number = atomic_fetch_add_explicit(&releases, 1, memory_order_relaxed);

		release = (uint64_t)(number | 1U << 31) << 32 | weight;
		post(tkp_on_lock_release,
		     (struct tkp_lock_item){ lock, caused_ns, (uint64_t)return_address, release },
		     now_ns);
	}
	atomic_store(tkp_lock_account_release(lock), release);
	tkp_lock_account_tidy(lock);
}

/* Time that no release is known for is sampled by its own length. */
static void charge_release(uint64_t lock, uint64_t ns, uint64_t release, uint64_t now_ns)
{
	if (!release)
		release = draw_weight(ns, now_ns);
	if (ns && (uint32_t)release)
		post(tkp_on_lock_handover, (struct tkp_lock_item){ lock, ns, 0, release }, now_ns);
}

/* The stack may end soon after the page that holds this frame. */
static size_t words_of_top(uint64_t sp, uint64_t frame, size_t most)
{
	uint64_t end = tkp_round_up(frame + 2 * sizeof frame, TKP_PAGE_MIN);

	return tkp_min((end - sp) / sizeof sp, most);
}

static void leave_account(const struct tkp_lock_wait_start *start, uint64_t now_ns)
{
	if (!start->has_account)
		return;
	tkp_lock_account_stop_waiting(start->lock, now_ns);
	tkp_lock_account_take(start->lock, now_ns);
	tkp_lock_account_leave(start->lock);
}

static void give_up(bool has_stack)
{
	struct tkp_lock_wait *wait = &tkp_self_if_attached()->lock_wait;

	if (!has_stack)
		wait->start.return_address = 0;
	tkp_lock_wait_end(false);
}

__attribute__((noinline)) bool tkp_lock_wait_begin(uint64_t lock, enum tkp_lock_type type,
						   bool has_timeout, const void *return_address)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_lock_sampler_is_on() ? tkp_self() : NULL;
	struct tkp_lock_wait *wait = shadow ? &shadow->lock_wait : NULL;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	struct tkp_lock_wait_start *start;
	uint64_t now_ns = tkp_now_ns();
	uint64_t sp;

	if (!wait)
		return false;
	if (wait->begun_at && tkp_may_interrupt(here, wait->begun_at)) {
		wait->nested += type == TKP_LOCK_OF_HOST;
		return false;
	}
	wait->give_up = give_up;
	wait->nested = 0;
	wait->begun_at = here;
	atomic_signal_fence(memory_order_seq_cst);
	start = &wait->start;
	/* The last wait was left by a jump, or its thread ended in it. */
	if (atomic_exchange(&wait->since_ns, 0))
		leave_account(start, now_ns);
	start->lock = lock;
	start->type = type;
	start->has_timeout = has_timeout;
	start->return_address = (uint64_t)return_address;
	start->has_account = tkp_lock_account_join(lock, now_ns);
	tkp_registers_of_here(&start->registers);
	sp = start->registers.values[TKP_REG_SP];
	start->top_words = words_of_top(sp, here, TKP_COUNT(start->top));
	tkp_racy_copy_words(start->top, (const uint64_t *)sp, start->top_words);
	atomic_store(&wait->written_ns, now_ns);
	/* Pairs with the acquire in open_waits.c. */
	atomic_store_explicit(&wait->since_ns, now_ns, memory_order_release);
	return true;
}

/* A thread that gives up leaves its time in the account, for the release that is yet to come. */
static void settle(const struct tkp_lock_wait_start *start, uint64_t waited_ns, bool acquired,
		   uint64_t now_ns)
{
	if (!start->has_account) {
		charge_release(start->lock, waited_ns, 0, now_ns);
		return;
	}
	tkp_lock_account_stop_waiting(start->lock, now_ns);
	if (acquired)
		charge_release(start->lock, tkp_lock_account_take(start->lock, now_ns),
			       atomic_load(tkp_lock_account_release(start->lock)), now_ns);
	tkp_lock_account_leave(start->lock);
}

static void finish(struct tkp_lock_wait *wait, uint64_t since_ns, bool acquired)
{
	const struct tkp_lock_wait_start *start = &wait->start;
	uint64_t now_ns = tkp_now_ns();
	uint64_t unwritten_ns = tkp_sat_sub(now_ns, atomic_exchange(&wait->written_ns, 0));
	uint64_t weight = draw_weight(unwritten_ns, now_ns);

	settle(start, now_ns - since_ns, acquired, now_ns);
	if (weight)
		post(tkp_on_lock_wait,
		     (struct tkp_lock_item){ start->lock, unwritten_ns, start->return_address,
					     weight },
		     now_ns);
}

void tkp_lock_wait_end(bool acquired)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	uint64_t since_ns = shadow ? atomic_exchange(&shadow->lock_wait.since_ns, 0) : 0;

	if (since_ns)
		finish(&shadow->lock_wait, since_ns, acquired);
	atomic_signal_fence(memory_order_seq_cst);
	if (shadow)
		shadow->lock_wait.begun_at = 0;
}

void tkp_lock_sampler_after_fork(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	tkp_lock_accounts_after_fork();
	if (!shadow)
		return;
	atomic_store(&shadow->lock_wait.since_ns, 0);
	shadow->lock_wait.begun_at = 0;
}

/* Its own frame is gone during the wait, so it must be among the words that are kept. */
void tickprof_lock_wait_begin(const void *lock)
{
	tkp_lock_wait_begin((uint64_t)lock, TKP_LOCK_OF_HOST, false, __builtin_return_address(0));
}

void tickprof_lock_wait_end(int acquired)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	if (!shadow || !shadow->lock_wait.begun_at)
		return;
	if (shadow->lock_wait.nested)
		shadow->lock_wait.nested--;
	else if (shadow->lock_wait.start.type == TKP_LOCK_OF_HOST)
		tkp_lock_wait_end(acquired != 0);
}

__attribute__((noinline)) void tickprof_lock_release(const void *lock)
{
	if (tkp_lock_has_account((uint64_t)lock))
		tkp_lock_release((uint64_t)lock, __builtin_return_address(0));
}
