/* The flusher's part in native mode: takes items from the queue, unwinds them, weaves in the
 * explicit frames, and enters the result in the ledger.
 *
 * A tick that finds a thread blocked is a period of wall time in that stack. A CPU sample is worth
 * at most its periods of CPU time; what the thread's clock shows beyond that gets a marker. The
 * ticks that find it running are shared out in proportion to CPU time. */
#ifndef TKP_SOURCE_NATIVE_DRAIN_H
#define TKP_SOURCE_NATIVE_DRAIN_H

#include "aggregate/ledger.h"
#include "source/native/sampler.h"
#include "unwind/unwinder.h"

struct tkp_native {
	struct tkp_native_sampler sampler;
	struct tkp_unwinder unwinder;
	uint32_t max_depth;
	uint64_t scanned; /* module lists before this position have been taken in */
	uint64_t scanned_ns;
	unsigned notices_given;
};

/* Takes in the module lists that the sampler vouches for. */
void tkp_native_scan(struct tkp_native *native);
/* Enters the next item before `scanned`; the ledger must have room. False if there is none. */
bool tkp_native_enter_next(struct tkp_native *native, struct tkp_ledger *ledger);
/* Brings one thread's wall time up to the scan; the ledger must have room. */
void tkp_native_extend(const struct tkp_native *native, struct tkp_ledger *ledger,
		       struct tkp_account *account);
/* The ledger's tables have been cleared. */
void tkp_native_forget_stacks(struct tkp_native *native, struct tkp_ledger *ledger);

void tkp_native_give_notices(struct tkp_native *native, bool perf_demanded);
enum tickprof_cpu_method tkp_native_method(const struct tkp_native *native);

/* From weave.c: the stack of a capture that has just been unwound. */
uint32_t tkp_merge_stacks(struct tkp_stack_table *tables, const struct tkp_unwinder *unwinder,
			  const struct tkp_capture *capture, uint32_t max_depth);

#endif
