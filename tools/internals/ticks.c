/* The timer's work at a tick, without the cost of waking up. */
#include "internals/pipeline.h"

#define WARM_UP_TICKS 60

static void wait_a_period(void)
{
	struct timespec period = tkp_timespec(pipeline->schedule.period_ns);

	nanosleep(&period, NULL);
}

/* A thread that has stayed blocked costs nothing, so this is the worst that a tick can meet. */
static double tick_all(struct timing *timing)
{
	struct tkp_tick tick = { .now_ns = tkp_now_ns(), .period_ns = TKP_MS, .count = 1 };
	uint64_t start_ns;

	(void)timing;
	TKP_EACH_SHADOW (shadow) {
		if (atomic_load(&shadow->tid))
			tkp_shadow_wake(shadow);
	}
	start_ns = tkp_now_ns();
	TKP_CALL_SOURCES(pipeline, tick, &tick);
	return ns_since(start_ns);
}

static double tick_native(struct timing *timing)
{
	uint64_t start_ns;
	double ns;

	(void)timing;
	wait_a_period();
	start_ns = tkp_now_ns();
	TKP_CALL_SOURCES(pipeline, tick, &(struct tkp_tick){ .count = 1, .now_ns = start_ns });
	tkp_captures_publish(pipeline->captures, start_ns);
	ns = ns_since(start_ns);
	tkp_queue_consume(tkp_queue_head());
	return ns;
}

static void warm_up(struct timing *timing)
{
	begin_with_native_stacks(timing);
	for (int count = 0; count < WARM_UP_TICKS; count++)
		tick_native(timing);
}

void time_ticks(void)
{
	static const size_t counts[] = { 1, 10, 100, 1000 };

	for (size_t at = 0; at < TKP_COUNT(counts); at++) {
		park_threads(counts[at]);
		time_part((struct timing){ tick_all, .as_our_thread = true,
					   .begin = begin_with_frames, .end = end_pipeline },
			  "a tick, explicit frames, %zu just blocked", parked_threads());
	}
	for (size_t at = 0; at < TKP_COUNT(counts) && native_is_possible("a tick, native stacks");
	     at++) {
		park_threads(counts[at]);
		time_part((struct timing){ tick_native, 0, true, warm_up, .end = end_pipeline },
			  "a tick, native stacks, %zu long blocked", parked_threads());
	}
	park_threads(0);
}
