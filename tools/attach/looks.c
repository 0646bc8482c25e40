#include "attach/looks.h"

#include "aggregate/states.h"
#include "attach/look_files.h"
#include "attach/refusals.h"
#include "attach/stacks.h"
#include "attach/switches.h"
#include "capture/capture.h"

#define USUAL_COPY_SIZE (8 * TKP_KIB)
/* A stretch is at most this part of the time that the thread has stood still. */
#define STILL_TIME_SHARE 12
#define STRETCH_MAX_TICKS 8
#define STEADY_MAX_TICKS (2 * STRETCH_MAX_TICKS * STILL_TIME_SHARE)
/* With more threads than these, stretches grow so that a tick has no more looks. */
#define ACTIVE_LOOKS_A_TICK 16
#define IDLE_LOOKS_A_TICK 16
/* Up to so many have their looks on the same ticks. */
#define SHARING_THREADS_MAX 32

/* The clocks lag by up to a tick of the kernel, so a short stretch is judged as one of this length.
 */
#define DRIFT_MIN_TICKS 4
/* Earlier errors in a thread's blocked time are made up for up to this much. */
#define OWED_MAX_NS ((int64_t)(200 * TKP_MS))

#define RUNNING 0 /* in place of a stack */

static uint32_t state_without_stack(const struct attached_process *process, pid_t tid)
{
	char stat[1024];
	const char *state = process_read_thread_file(process, tid, "stat", stat, sizeof stat) > 0
				    ? tkp_stat_field(stat, 3)
				    : NULL;

	return !state || strchr("RZX", *state) ? RUNNING : tkp_marker_stack(TKP_MARKER_HIDDEN);
}

static uint32_t copy_and_unwind(struct attached_process *process, const struct tkp_thread *thread,
				const struct tkp_registers *registers)
{
	static char bytes[TKP_STACK_COPY_MAX];
	struct watched_thread *state = watched(process, thread);
	struct tkp_stack_copy stack = { bytes, registers->values[TKP_REG_SP], 0 };
	size_t size = state->has_deep_stack ? TKP_STACK_COPY_MAX : USUAL_COPY_SIZE;
	long got = address_space_read(&process->space, bytes, stack.start, size);
	uint64_t turns = state->turns;
	char kernel_stack[4096] = "";

	if (got <= 0) {
		refusal_note_hidden_waits(got);
		return state_without_stack(process, thread->tid);
	}
	if (process->recording->coverage == TKP_COVERED_BY_TASK_CLOCK &&
	    look_file_read(process, thread->tid, LOOK_STACK, kernel_stack, sizeof kernel_stack) <=
		    0)
		*kernel_stack = '\0';
	/* If it ran during the copy, that is worthless. */
	if (!process_read_clock(process, thread->tid, state) || state->turns != turns)
		return RUNNING;
	stack.size = (size_t)got;
	stacks_unwind(process, registers, stack, tkp_now_ns());
	if (!process->unwinder.whole && stack.size == USUAL_COPY_SIZE && !state->has_deep_stack) {
		state->has_deep_stack = true;
		return copy_and_unwind(process, thread, registers);
	}
	return stacks_of_wait(process, kernel_stack);
}

static uint32_t read_state(struct attached_process *process, const struct tkp_thread *thread)
{
	struct tkp_registers registers = { 0 };
	char text[256];
	long length = look_file_read(process, thread->tid, LOOK_SYSCALL, text, sizeof text);

	if (length > 0 && *text == 'r')
		return RUNNING;
	refusal_note_hidden_waits(length);
	if (length <= 0 || !tkp_registers_of_system_call(text, &registers) ||
	    !process->space.loaded.count)
		return state_without_stack(process, thread->tid);
	return copy_and_unwind(process, thread, &registers);
}

/* A block's tick is that of one of its halves, so a longer stretch adds no round to a shorter's. */
uint64_t looks_shared_tick(const struct recording *recording, uint64_t start, uint64_t length)
{
	for (; length > 1; length /= 2)
		start += tkp_mix(tkp_mix(recording->schedule.seed + length) + start) % 2 * length /
			 2;
	return start;
}

static void choose_next_stretch(const struct attached_process *process,
				const struct tkp_thread *thread, uint64_t due)
{
	const struct recording *recording = process->recording;
	struct watched_thread *state = watched(process, thread);
	uint64_t longest = tkp_max(STRETCH_MAX_TICKS, process->live_threads / IDLE_LOOKS_A_TICK);
	uint64_t still = due - state->still_since;
	/* Many threads must not all be looked at often until they have stood still for long. */
	uint64_t length = tkp_min(still * longest / STRETCH_MAX_TICKS / STILL_TIME_SHARE,
				  state->is_active ? recording->block_ticks : longest);

	length = tkp_max(length, 1 + process->active_threads / ACTIVE_LOOKS_A_TICK);
	state->decided = tkp_max(state->stretch_end, due);
	if (process->live_threads <= SHARING_THREADS_MAX) {
		length = tkp_power_of_two_in(length);
		/* A look that came late stands for the rest of its block too. */
		if (due > state->stretch_end)
			state->decided = tkp_round_up(due, length);
		length = UINT64_C(1) << __builtin_ctzll(state->decided | length);
		state->look_tick = looks_shared_tick(recording, state->decided, length);
	} else {
		state->look_tick =
			state->decided + tkp_mix(recording->schedule.seed +
						 pair_key((uint32_t)thread->tid, (uint32_t)due)) %
						 length;
	}
	state->stretch_end = state->decided + length;
}

/* Linux counts a thread's time on a CPU and waiting for one, so the rest is exactly the time that
 * it was blocked. */
static void count_blocked_time(struct watched_thread *state, uint64_t period_ns)
{
	struct usual_wait *wait = &state->usual_wait;
	uint64_t now_ns = tkp_now_ns();
	uint64_t runnable_ns = state->clock_ns + state->queued_ns;
	uint64_t elapsed_ns = now_ns - wait->counted_ns;

	if (wait->counted_ns)
		wait->owed_ns += (int64_t)(elapsed_ns - (runnable_ns - wait->runnable_ns));
	if (wait->is_credited)
		wait->owed_ns -= (int64_t)((state->decided - wait->counted_tick) * period_ns);
	if (llabs(wait->owed_ns) > OWED_MAX_NS)
		wait->owed_ns = wait->owed_ns > 0 ? OWED_MAX_NS : -OWED_MAX_NS;
	wait->counted_ns = now_ns;
	wait->counted_tick = state->decided;
	wait->runnable_ns = runnable_ns;
}

/* One other wait halves the time that counts as steady. A second in a row ends it. */
static void note_other_wait(struct watched_thread *state, uint32_t found, uint64_t due)
{
	struct usual_wait *wait = &state->usual_wait;

	wait->has_missed = wait->stack && !wait->has_missed;
	if (wait->has_missed) {
		state->still_since = due - tkp_min(due - state->still_since, STEADY_MAX_TICKS) / 2;
	} else {
		state->still_since = due;
		wait->stack = found;
	}
}

/* A thread that is always found running or in one wait needs few looks: its clocks say how much of
 * the time belongs to that wait, and overrule a look when the two drift apart. Any other wait that
 * a look finds gets the whole stretch. */
static uint32_t choose_state(struct watched_thread *state, uint32_t found, uint64_t period_ns,
			     uint64_t due)
{
	struct usual_wait *wait = &state->usual_wait;
	uint64_t ticks = tkp_max(state->stretch_end - state->decided, DRIFT_MIN_TICKS);
	int64_t stretch_ns = (int64_t)(ticks * period_ns);

	if (!wait->stack || is_sampling_switches(state))
		state->still_since = due;
	if (found != RUNNING && found != wait->stack) {
		note_other_wait(state, found, due);
		return found;
	}
	wait->has_missed &= found == RUNNING;
	/* What is owed includes the part of this stretch that has passed. */
	if (state->still_since == due ||
	    (wait->owed_ns >= -stretch_ns / 2 && wait->owed_ns <= stretch_ns * 3 / 2))
		return found;
	return wait->owed_ns > 0 ? wait->stack : RUNNING;
}

static void change_state(struct attached_process *process, struct tkp_thread *thread, uint64_t due)
{
	struct watched_thread *state = watched(process, thread);
	uint64_t period_ns = process->estimator.schedule.period_ns;
	/* The news alone must decide, or a wait would count if either it or procfs showed one. It
	 * may have been lost, though, if the thread has not run. */
	bool is_on_cpu = state->switches.is_on_cpu &&
			 state->clock_ns + state->queued_ns != state->usual_wait.runnable_ns;
	uint32_t found;
	uint32_t stack;

	count_blocked_time(state, period_ns);
	found = is_on_cpu ? RUNNING : read_state(process, thread);
	stack = choose_state(state, found, period_ns, due);
	state->usual_wait.is_credited = stack != RUNNING;
	if (stack == RUNNING)
		stack = state->switches.left_in;
	tkp_states_change(&process->estimator, thread, state->decided,
			  (struct tkp_location){ .stack = stack });
	memcpy(tkp_times_of(&process->estimator, thread)->blocked_as, thread->name,
	       sizeof thread->name);
	/* Unless it was found there, the count of its turns does not show that it is there still.
	 */
	state->turns_at_wait = state->turns - (stack != found);
}

static void look(struct attached_process *process, struct tkp_thread *thread, uint64_t due)
{
	struct watched_thread *state = watched(process, thread);
	bool is_there;

	process_make_room(process);
	is_there = process_read_clock(process, thread->tid, state);
	state->is_active = is_there && (state->turns != state->turns_at_wait ||
					tkp_times_of(&process->estimator, thread)->run_state !=
						TKP_STATE_BLOCKED);
	if (state->is_active) {
		change_state(process, thread, due);
		switches_review(state, thread->tid, tkp_now_ns());
	} else if (due - state->still_since > STILL_TIME_SHARE) {
		switches_stop(state);
	}
	choose_next_stretch(process, thread, due);
}

bool looks_take(struct attached_process *process, uint64_t due, uint64_t deadline_ns)
{
	uint64_t next_look = UINT64_MAX;
	uint32_t active = 0;

	process_make_current(process);
	TKP_EACH_THREAD (thread, &process->threads, TKP_HELD_BY_FLUSHER) {
		const struct watched_thread *state = watched(process, thread);

		if (!is_live(process, thread))
			continue;
		if (state->look_tick < due) {
			if (tkp_now_ns() > deadline_ns)
				return false;
			look(process, thread, due);
		}
		active += state->is_active;
		next_look = tkp_min(next_look, state->look_tick);
	}
	process->active_threads = active;
	process->next_look = next_look;
	return true;
}
