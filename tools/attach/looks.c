#include "attach/looks.h"

#include "aggregate/states.h"
#include "attach/refusals.h"
#include "attach/stacks.h"
#include "attach/switches.h"
#include "capture/capture.h"

#define USUAL_COPY_SIZE (8 * TKP_KIB)
/* A stretch is at most this part of the time that the thread has stood still. */
#define STILL_TIME_SHARE 16
#define STRETCH_MAX_TICKS 10
/* With more threads than these, stretches grow so that a tick has no more looks. */
#define ACTIVE_LOOKS_A_TICK 16
#define IDLE_LOOKS_A_TICK 16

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
	    process_read_thread_file(process, thread->tid, "stack", kernel_stack,
				     sizeof kernel_stack) <= 0)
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
	long length = process_read_thread_file(process, thread->tid, "syscall", text, sizeof text);

	if (length > 0 && *text == 'r')
		return RUNNING;
	refusal_note_hidden_waits(length);
	if (length <= 0 || !tkp_registers_of_system_call(text, &registers) ||
	    !process->space.loaded.count)
		return state_without_stack(process, thread->tid);
	return copy_and_unwind(process, thread, &registers);
}

static void choose_next_stretch(const struct attached_process *process,
				const struct tkp_thread *thread, uint64_t due)
{
	struct watched_thread *state = watched(process, thread);
	uint64_t longest = tkp_max(STRETCH_MAX_TICKS, process->live_threads / IDLE_LOOKS_A_TICK);
	uint64_t still = due - state->still_since;
	/* Many threads must not all be looked at often until they have stood still for long. */
	uint64_t length =
		still ? tkp_min(still * longest / STRETCH_MAX_TICKS / STILL_TIME_SHARE, longest)
		      : 0;

	length = tkp_max(length, 1 + process->active_threads / ACTIVE_LOOKS_A_TICK);
	state->decided = tkp_max(state->stretch_end, due);
	state->stretch_end = state->decided + length;
	state->look_tick =
		state->decided + tkp_mix(process->estimator.schedule.seed +
					 pair_key((uint32_t)thread->tid, (uint32_t)due)) %
					 length;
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
		struct tkp_location location = { .stack = read_state(process, thread) };
		bool is_queued = location.stack == RUNNING && state->switches.left_in;

		if (is_queued)
			location.stack = state->switches.left_in;
		tkp_states_change(&process->estimator, thread, state->decided, location);
		memcpy(tkp_times_of(&process->estimator, thread)->blocked_as, thread->name,
		       sizeof thread->name);
		/* The news is older than the count, so the thread may have had its next turn. */
		state->turns_at_wait = state->turns - is_queued;
		state->still_since = due;
		switches_review(state, thread->tid, tkp_now_ns());
	}
	choose_next_stretch(process, thread, due);
}

bool looks_take(struct attached_process *process, uint64_t due, uint64_t deadline_ns)
{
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
	}
	process->active_threads = active;
	return true;
}
