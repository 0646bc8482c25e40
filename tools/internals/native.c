#include "internals/native.h"

#include <signal.h>

#include "common/fail.h"
#include "os/descriptors.h"
#include "os/safe_read.h"

struct tkp_native *native;

bool native_is_possible(const char *name)
{
	const char *obstacle =
		tkp_can_leave_host_descriptors() ? tkp_rules_load() : TKP_NO_CLOSE_RANGE;

	if (obstacle)
		skip_part(name, obstacle);
	return !obstacle;
}

void native_begin(struct timing *timing)
{
	(void)timing;
	native = tkp_map(sizeof *native);
	if (!native || tkp_queue_open() != 0)
		fail("out of memory");
	tkp_safe_read_allow_direct(!tkp_may_be_filtered());
	native->sampler.period_ns = 10 * TKP_MS;
	native->sampler.signal = SIGURG;
}

void native_end(struct timing *timing)
{
	(void)timing;
	tkp_unwinder_free(&native->unwinder);
	tkp_sampler_end(&native->sampler);
	tkp_queue_close();
	tkp_unmap(native, sizeof *native);
}

void native_find_modules(void)
{
	native->sampler.loads = 0;
	tkp_modules_check(&native->sampler);
	atomic_store(&native->sampler.watermark, tkp_queue_head());
	tkp_native_scan(native);
	tkp_queue_consume(tkp_queue_head());
}
