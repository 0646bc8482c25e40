#include "runtime/callback_thread.h"

#include "os/descriptors.h"
#include "os/eventcount.h"

struct job {
	void (*run)(void *argument);
	void *argument;
};

static struct {
	struct tkp_eventcount wakeup;
	/* Set by the flusher and cleared by the callback thread; sequentially consistent both ways.
	 */
	struct job *_Atomic pending;
	atomic_bool stopping;
} callback_thread;

void tkp_run_on_callback_thread(void (*job)(void *argument), void *argument)
{
	struct job request = { job, argument };

	if (!tkp_has_own_descriptors()) {
		job(argument);
		return;
	}
	atomic_store(&callback_thread.pending, &request);
	tkp_eventcount_signal(&callback_thread.wakeup);
	TKP_AWAIT(&callback_thread.wakeup, !atomic_load(&callback_thread.pending), TKP_NEVER);
}

bool tkp_callback_thread_is_busy(void)
{
	return atomic_load(&callback_thread.pending) != NULL;
}

void tkp_callback_thread_serve(void)
{
	for (;;) {
		unsigned read = tkp_eventcount_read(&callback_thread.wakeup);
		struct job *job = atomic_load(&callback_thread.pending);

		if (job) {
			job->run(job->argument);
			atomic_store(&callback_thread.pending, NULL);
			tkp_eventcount_signal(&callback_thread.wakeup);
		} else if (atomic_load(&callback_thread.stopping)) {
			return;
		} else {
			tkp_eventcount_wait(&callback_thread.wakeup, read, TKP_NEVER);
		}
	}
}

void tkp_callback_thread_stop(void)
{
	atomic_store(&callback_thread.stopping, true);
	tkp_eventcount_signal(&callback_thread.wakeup);
}

void tkp_callback_thread_reset(void)
{
	atomic_store(&callback_thread.pending, NULL);
	atomic_store(&callback_thread.stopping, false);
}
