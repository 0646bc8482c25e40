/* The timer's work at a tick, without the cost of waking up. */
#include "internals/native.h"
#include "session/timer.h"
#include "source/frames/probe.h"

#define SETTLING_TICKS 60

static void wait_a_period(void)
{
	struct timespec period = tkp_timespec(native->sampler.period_ns);

	nanosleep(&period, NULL);
}

/* A thread that has stayed blocked costs nothing, so this is the worst that a tick can meet. */
static double tick_all(struct timing *timing)
{
	struct tkp_tick tick = { .now_ns = tkp_now_ns(), .period_ns = TKP_MS, .count = 1 };
	uint64_t start_ns;

	(void)timing;
	for (uint32_t index = 0; index < tkp_shadow_count(); index++) {
		if (atomic_load(&tkp_shadow_at(index)->tid))
			tkp_shadow_wake(tkp_shadow_at(index));
	}
	start_ns = tkp_now_ns();
	tkp_timer_visit_shadows(&tick);
	return ns_since(start_ns);
}

static void end_ticks(struct timing *timing)
{
	(void)timing;
	tkp_probes_end();
}

static double watch_all(struct timing *timing)
{
	uint64_t start_ns;
	double ns;

	(void)timing;
	wait_a_period();
	start_ns = tkp_now_ns();
	tkp_sampler_round(&native->sampler);
	ns = ns_since(start_ns);
	tkp_queue_consume(tkp_queue_head());
	return ns;
}

static void watch_until_settled(struct timing *timing)
{
	native_begin(timing);
	for (int count = 0; count < SETTLING_TICKS; count++)
		watch_all(timing);
}

void time_ticks(void)
{
	static const size_t counts[] = { 1, 10, 100, 1000 };

	for (size_t at = 0; at < TKP_COUNT(counts); at++) {
		park_threads(counts[at]);
		time_part((struct timing){ tick_all, .as_our_thread = true, .end = end_ticks },
			  "a tick, explicit frames, %zu just blocked", parked_threads());
	}
	for (size_t at = 0; at < TKP_COUNT(counts) && native_is_possible("a tick, native stacks");
	     at++) {
		park_threads(counts[at]);
		time_part((struct timing){ watch_all, 0, true, watch_until_settled,
					   .end = native_end },
			  "a tick, native stacks, %zu long blocked", parked_threads());
	}
	park_threads(0);
}
