/* What the host's threads pay: for a frame, and for a sample. */
#include "internals/output.h"
#include "thread/frame_sample.h"
#include "thread/self.h"

#define CALLS 1000000
#define SAMPLES 1000
#define OPAQUE(value) __asm__ volatile("" : "+r"(value) : : "memory")

__attribute__((noinline, aligned(64))) static unsigned call_bare(unsigned value)
{
	OPAQUE(value);
	return value + 1;
}

__attribute__((noinline, aligned(64))) static unsigned call_framed(unsigned value)
{
	TICKPROF_FUNCTION();

	OPAQUE(value);
	return value + 1;
}

#define TIME_CALLS(callee)                                                                         \
	static double time_##callee(struct timing *timing)                                         \
	{                                                                                          \
		uint64_t start_ns = tkp_now_ns();                                                  \
                                                                                                   \
		(void)timing;                                                                      \
		for (unsigned value = 0; value < CALLS;)                                           \
			value = callee(value);                                                     \
		return ns_since(start_ns) / CALLS;                                                 \
	}

TIME_CALLS(call_bare)
TIME_CALLS(call_framed)

void time_frames(void)
{
	time_part((struct timing){ .once = time_call_bare }, "a call without a frame");
	time_part((struct timing){ .once = time_call_framed },
		  "a call with push and pop, sampling off");
	start_sampling(1000, TICKPROF_OFF, -1);
	time_part((struct timing){ .once = time_call_framed },
		  "a call with push and pop, at 1 kHz");
	tickprof_stop();
}

static double take_samples(struct timing *timing)
{
	struct tkp_shadow_stack *shadow = tkp_self();
	uint64_t start_ns = tkp_now_ns();

	(void)timing;
	for (int count = 0; shadow && count < SAMPLES; count++) {
		tkp_shadow_force_slow_path(shadow);
		tickprof_poll();
		tkp_ring_consume(&shadow->ring, tkp_ring_head(&shadow->ring));
	}
	return ns_since(start_ns) / SAMPLES;
}

/* With a tick every nanosecond, each poll takes a sample. No flusher is there, so we drain. */
void time_samples(void)
{
	tickprof_method_id method = tickprof_method_register("frame", NULL, 0);

	tkp_sampling_start(&(struct tkp_schedule){ .period_ns = 1 }, TICKPROF_ABI_FRAMES);
	if (tkp_self())
		tkp_shadow_park(tkp_self(), 0);
	for (unsigned depth = 1; depth <= TICKPROF_ABI_FRAMES; depth *= 8) {
		while (tickprof_depth() < depth && tkp_self())
			tickprof_push(method);
		time_part((struct timing){ .once = take_samples },
			  "a sample of %u explicit frame%s", depth, depth > 1 ? "s" : "");
	}
	tkp_sampling_stop();
	tickprof_pop_to(0);
}
