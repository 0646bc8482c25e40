#include "runtime/fork_guard.h"

#include "os/eventcount.h"

/* Sequentially consistent: our threads increment `inside` and then read `forks`, and a fork does
 * the reverse. */
static struct {
	atomic_uint inside;
	atomic_uint forks;
	atomic_bool timed_out;
	atomic_bool poisoned;
	struct tkp_eventcount wakeup;
} guard;

void tkp_fork_guard_leave(void)
{
	atomic_fetch_sub(&guard.inside, 1);
	if (atomic_load(&guard.forks))
		tkp_eventcount_signal(&guard.wakeup);
}

bool tkp_fork_guard_enter(void)
{
	while (!atomic_load(&guard.poisoned)) {
		if (atomic_load(&guard.forks)) {
			/* Polling spares every fork a system call. */
			tkp_sleep(100 * TKP_US);
			continue;
		}
		atomic_fetch_add(&guard.inside, 1);
		if (!atomic_load(&guard.forks))
			return true;
		tkp_fork_guard_leave();
	}
	return false;
}

void tkp_fork_guard_prepare(uint64_t deadline_ns)
{
	atomic_fetch_add(&guard.forks, 1);
	if (!TKP_AWAIT(&guard.wakeup, !atomic_load(&guard.inside), deadline_ns))
		atomic_store(&guard.timed_out, true);
}

void tkp_fork_guard_parent(void)
{
	if (atomic_fetch_sub(&guard.forks, 1) == 1)
		atomic_store(&guard.timed_out, false);
}

void tkp_fork_guard_child(void)
{
	if (atomic_exchange(&guard.inside, 0) && atomic_load(&guard.timed_out))
		atomic_store(&guard.poisoned, true);
	atomic_store(&guard.forks, 0);
}
