#include "runtime/fork_hold.h"

#include "os/eventcount.h"

/* Sequentially consistent: a holder increments `holds` and then reads `forks`, and a fork does the
 * reverse. */
static struct {
	atomic_uint holds;
	atomic_uint forks;
	/* The latest fork's deadline. It is shared so that a stalled fork is waited for once, not
	 * by each thread in turn. */
	_Atomic uint64_t deadline_ns;
	struct tkp_eventcount wakeup;
} hold;

void tkp_fork_hold(bool on_own_thread)
{
	atomic_fetch_add(&hold.holds, 1);
	if (on_own_thread)
		TKP_AWAIT(&hold.wakeup, !atomic_load(&hold.forks), atomic_load(&hold.deadline_ns));
}

void tkp_fork_release(void)
{
	if (atomic_fetch_sub(&hold.holds, 1) == 1)
		tkp_eventcount_signal(&hold.wakeup);
}

void tkp_fork_hold_prepare(uint64_t deadline_ns)
{
	atomic_store(&hold.deadline_ns, deadline_ns);
	for (;;) {
		atomic_fetch_add(&hold.forks, 1);
		if (!atomic_load(&hold.holds) || tkp_now_ns() >= deadline_ns)
			return;
		tkp_fork_hold_parent();
		TKP_AWAIT(&hold.wakeup, !atomic_load(&hold.holds), deadline_ns);
	}
}

void tkp_fork_hold_parent(void)
{
	atomic_fetch_sub(&hold.forks, 1);
	if (atomic_load(&hold.holds))
		tkp_eventcount_signal(&hold.wakeup);
}

void tkp_fork_hold_child(void)
{
	atomic_store(&hold.holds, 0);
	atomic_store(&hold.forks, 0);
}
