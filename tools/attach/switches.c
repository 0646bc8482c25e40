#include "attach/switches.h"

#include "attach/log.h"
#include "attach/state.h"

#define REVIEW_GAP_NS (50 * TKP_MS)
/* Sampling starts if a thread waits for this share of the time, and its turns on a CPU are on
 * average at least this share of a period. */
#define QUEUED_SHARE 10
#define TURN_SHARE 4
/* It stops only when one of those falls by this factor. */
#define HYSTERESIS 2
#define NOTED_NS (500 * TKP_MS)

void switches_stop(struct watched_thread *thread)
{
	events_remove(&recorder.events, &thread->switches.events);
	thread->switches.left_in = 0;
	thread->switches.is_on_cpu = false;
}

static void count_queued(uint64_t ns)
{
	recorder.queued_ns += ns;
	if (recorder.queued_ns >= NOTED_NS &&
	    recorder.queued_ns >=
		    (tkp_now_ns() - recorder.recording.schedule.origin_ns) / QUEUED_SHARE)
		tkp_log("some threads wait much for a CPU; that wall time is in the stacks that end in the kernel's scheduler");
}

void switches_review(struct watched_thread *thread, pid_t tid, uint64_t now_ns)
{
	struct switch_sampling *switches = &thread->switches;
	uint64_t elapsed_ns = now_ns - switches->reviewed_ns;
	uint64_t turns = thread->turns - switches->turns;
	uint64_t slack = is_sampling_switches(thread) ? HYSTERESIS : 1;
	bool is_wanted;

	/* Linux adds a wait to its count only at the end of the wait. */
	if (recorder.recording.coverage != TKP_COVERED_BY_TASK_CLOCK ||
	    elapsed_ns < REVIEW_GAP_NS || turns == 0)
		return;
	is_wanted =
		(thread->queued_ns - switches->queued_ns) * QUEUED_SHARE * slack >= elapsed_ns &&
		(thread->clock_ns - switches->clock_ns) * TURN_SHARE * slack >=
			turns * recorder.recording.period_ns;
	if (is_sampling_switches(thread))
		count_queued(thread->queued_ns - switches->queued_ns);
	switches->reviewed_ns = now_ns;
	switches->clock_ns = thread->clock_ns;
	switches->queued_ns = thread->queued_ns;
	switches->turns = thread->turns;
	if (!is_wanted)
		switches_stop(thread);
	else if (!is_sampling_switches(thread))
		events_add_switches(&recorder.events, tid, &switches->events);
}
