#include "os/descriptors.h"

#include "os/sys.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#define CLOSE_RANGE_UNSHARE_FLAG 2

static __thread bool own_descriptors __attribute__((tls_model("initial-exec")));

void tkp_leave_host_descriptors(void)
{
	own_descriptors = TKP_SYS(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE_FLAG) == 0;
}

bool tkp_can_leave_host_descriptors(void)
{
	return TKP_SYS(SYS_close_range, ~0U, ~0U, 0) == 0;
}

bool tkp_has_own_descriptors(void)
{
	return own_descriptors;
}
