#include "base/fork_hold.h"

#include "base/bell.h"
#include "base/fork_guard.h"

/* Sequentially consistent: each side raises its own count and then reads the other's. */
static struct {
	atomic_uint holds;
	atomic_uint forks;
	/* Of the latest hold, so that one that is stuck does not delay every fork. */
	_Atomic uint64_t expiry_ns;
	struct tkp_bell bell;
} hold;

void tkp_fork_hold(bool on_own_thread)
{
	atomic_store(&hold.expiry_ns, tkp_now_ns() + TKP_FORK_PATIENCE_NS);
	atomic_fetch_add(&hold.holds, 1);
	if (on_own_thread)
		TKP_AWAIT(&hold.bell, !atomic_load(&hold.forks), atomic_load(&hold.expiry_ns));
}

void tkp_fork_release(void)
{
	if (atomic_fetch_sub(&hold.holds, 1) == 1)
		tkp_bell_ring(&hold.bell);
}

uint64_t tkp_fork_hold_prepare(void)
{
	uint64_t limit_ns = tkp_now_ns() + TKP_FORK_PATIENCE_NS;

	for (;;) {
		bool is_held;
		uint64_t deadline_ns;

		atomic_fetch_add(&hold.forks, 1);
		is_held = atomic_load(&hold.holds) > 0;
		deadline_ns = tkp_min(limit_ns, atomic_load(&hold.expiry_ns));
		if (!is_held || tkp_now_ns() >= deadline_ns)
			return deadline_ns;
		tkp_fork_hold_parent();
		TKP_AWAIT(&hold.bell, !atomic_load(&hold.holds), deadline_ns);
	}
}

void tkp_fork_hold_parent(void)
{
	atomic_fetch_sub(&hold.forks, 1);
	if (atomic_load(&hold.holds))
		tkp_bell_ring(&hold.bell);
}

void tkp_fork_hold_child(void)
{
	atomic_store(&hold.holds, 0);
	atomic_store(&hold.forks, 0);
}
