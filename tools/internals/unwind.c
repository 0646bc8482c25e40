/* Unwinding a copy of a native stack. */
#include <pthread.h>
#include <ucontext.h>

#include "internals/pipeline.h"
#include "os/safe_read.h"

#define DEPTH 30
#define REPEATS 100

static struct tkp_capture *capture;

__attribute__((noinline)) static int copy_stack_below(int depth)
{
	static ucontext_t context;
	volatile int kept = depth;
	uint64_t sp;

	if (depth > 0)
		return copy_stack_below(depth - 1) + kept;
	getcontext(&context);
	sp = tkp_context_register(&context, TKP_REG_SP);
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		tkp_register_set(&capture->registers, number,
				 tkp_context_register(&context, number));
	capture->stack_bytes =
		(uint32_t)tkp_safe_read(tkp_capture_stack(capture), sp,
					tkp_min((uint64_t)pthread_self() - sp, TKP_STACK_COPY_MAX));
	return kept;
}

static void begin(struct timing *timing)
{
	begin_with_native_stacks(timing);
	find_modules();
	capture = allocate(1, sizeof *capture + TKP_STACK_COPY_MAX);
	copy_stack_below(DEPTH);
}

static void end(struct timing *timing)
{
	free(capture);
	end_pipeline(timing);
}

static double unwind_known(struct timing *timing)
{
	uint64_t start_ns = tkp_now_ns();

	for (int count = 0; count < REPEATS; count++)
		tkp_unwind(&pipeline->captures->unwinder, &capture->registers,
			   tkp_capture_stack_copy(capture), start_ns);
	timing->units = pipeline->captures->unwinder.count;
	return ns_since(start_ns) / REPEATS;
}

static double unwind_unknown(struct timing *timing)
{
	uint64_t start_ns;

	if (pipeline->captures->unwinder.entries)
		memset(pipeline->captures->unwinder.entries, 0,
		       pipeline->captures->unwinder.sets * TKP_PC_CACHE_WAYS *
			       sizeof *pipeline->captures->unwinder.entries);
	start_ns = tkp_now_ns();
	tkp_unwind(&pipeline->captures->unwinder, &capture->registers,
		   tkp_capture_stack_copy(capture), start_ns);
	timing->units = pipeline->captures->unwinder.misses - timing->size;
	timing->size = pipeline->captures->unwinder.misses;
	return ns_since(start_ns);
}

static double unwind_unread(struct timing *timing)
{
	tkp_rule_cache_clear(&pipeline->captures->unwinder.rule_cache);
	return unwind_unknown(timing);
}

void time_unwinding(void)
{
	struct timing timing = { unwind_known, 0, true, begin, end, .unit = "frames" };

	if (!native_is_possible("an unwind"))
		return;
	time_part(timing, "an unwind, through known addresses");
	timing.once = unwind_unknown;
	timing.unit = "addresses";
	time_part(timing, "an unwind, through new addresses");
	timing.once = unwind_unread;
	time_part(timing, "an unwind, through new addresses and tables");
}
