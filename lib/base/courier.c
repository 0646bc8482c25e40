#include "base/courier.h"

#include "base/bell.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#define CLOSE_RANGE_UNSHARE_FLAG 2

struct errand {
	void (*run)(void *argument);
	void *argument;
};

static struct {
	struct tkp_bell bell;
	/* Set by the flusher and cleared by the courier; sequentially consistent both ways. */
	struct errand *_Atomic pending;
	atomic_bool dismissed;
} courier;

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

void tkp_courier_run(void (*errand)(void *argument), void *argument)
{
	struct errand request = { errand, argument };

	if (!own_descriptors) {
		errand(argument);
		return;
	}
	atomic_store(&courier.pending, &request);
	tkp_bell_ring(&courier.bell);
	TKP_AWAIT(&courier.bell, !atomic_load(&courier.pending), TKP_NEVER);
}

bool tkp_courier_is_busy(void)
{
	return atomic_load(&courier.pending) != NULL;
}

void tkp_courier_serve(void)
{
	for (;;) {
		unsigned read = tkp_bell_read(&courier.bell);
		struct errand *errand = atomic_load(&courier.pending);

		if (errand) {
			errand->run(errand->argument);
			atomic_store(&courier.pending, NULL);
			tkp_bell_ring(&courier.bell);
		} else if (atomic_load(&courier.dismissed)) {
			return;
		} else {
			tkp_bell_wait(&courier.bell, read, TKP_NEVER);
		}
	}
}

void tkp_courier_dismiss(void)
{
	atomic_store(&courier.dismissed, true);
	tkp_bell_ring(&courier.bell);
}

void tkp_courier_reset(void)
{
	atomic_store(&courier.pending, NULL);
	atomic_store(&courier.dismissed, false);
}
