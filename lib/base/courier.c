#include "base/courier.h"

#include "base/bell.h"
#include "base/descriptors.h"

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

void tkp_courier_run(void (*errand)(void *argument), void *argument)
{
	struct errand request = { errand, argument };

	if (!tkp_has_own_descriptors()) {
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
