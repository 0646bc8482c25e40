/* Is a thread running or blocked, and if blocked, where? procfs gives a blocked thread's stack
 * pointer and program counter without waking it, and its CPU clock tells whether it has moved. */
#include <stdlib.h>

#include "capture/capture.h"
#include "source/native/items.h"
#include "source/native/sampler.h"

void tkp_run_state_close(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	tkp_held_file_close(&sampler->files, &thread->syscall_fd);
	tkp_held_file_close(&sampler->files, &thread->comm_fd);
}

static void read_name(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		      char name[static TKP_THREAD_NAME_SIZE])
{
	char text[TKP_THREAD_NAME_SIZE + 1];
	long size = tkp_held_file_read(&sampler->files, sampler->target, thread->tid, "comm",
				       &thread->comm_fd, text, sizeof text);

	tkp_name_of_comm(text, size, name);
}

static void post_state(const struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		       tkp_item_fn *item, uint64_t tick, enum tkp_seen_state state)
{
	thread->run_state = tkp_queue_post(item, thread->tid, sampler->now_ns, tick)
				    ? state
				    : TKP_RUN_STATE_UNKNOWN;
}

void tkp_run_state_note_running(struct tkp_native_sampler *sampler,
				struct tkp_sampled_thread *thread, uint64_t tick)
{
	thread->system_call = -1;
	if (thread->run_state != TKP_RUN_STATE_RUNNING)
		post_state(sampler, thread, tkp_on_running, tick, TKP_RUN_STATE_RUNNING);
}

/* Linux hides the stacks of a process that is not dumpable, but not its threads' states. */
static void note_hidden(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			uint64_t tick)
{
	char stat[1024];
	const char *state =
		tkp_target_read_text(sampler->target, thread->tid, "stat", stat, sizeof stat) > 0
			? tkp_stat_field(stat, 3)
			: NULL;

	thread->passive = state && *state == 'Z';
	if (state && *state == 'R')
		tkp_run_state_note_running(sampler, thread, tick);
	else
		post_state(sampler, thread, tkp_on_blocked_hidden, tick, TKP_RUN_STATE_BLOCKED);
}

static void note_blocked(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			 uint64_t tick, const struct tkp_registers *registers)
{
	uint64_t sp = registers->values[TKP_REG_SP];
	const struct tkp_target *target = sampler->target;
	size_t size = tkp_stack_copy_size(sp, tkp_stack_top(sp, thread->tcb_addr));
	struct tkp_capture *capture;
	struct tkp_item *item;
	uint64_t after_ns = 0;

	/* It may have blocked only just now. */
	target->thread_cpu_ns(target, thread->tid, &thread->state_cpu_ns);
	item = tkp_queue_is_half_full()
		       ? NULL
		       : tkp_capture_reserve(tkp_on_blocked, thread->tid, sampler->now_ns,
					     tkp_shadow_now(thread), size);
	if (!item) {
		post_state(sampler, thread, tkp_on_blocked_uncopied, tick,
			   TKP_RUN_STATE_AWAITS_COPY);
		return;
	}
	item->value = tick;
	capture = tkp_item_body(item);
	capture->registers = *registers;
	tkp_capture_read_stack(capture, &target->memory, sp, size);
	tkp_capture_read_interrupted_stack(capture, &target->memory, thread->tcb_addr, size);
	thread->run_state = TKP_RUN_STATE_BLOCKED;
	if (!target->thread_cpu_ns(target, thread->tid, &after_ns) ||
	    after_ns != thread->state_cpu_ns) {
		/* It ran during the copy, which is therefore worthless. */
		item->deliver = tkp_on_running;
		thread->run_state = TKP_RUN_STATE_RUNNING;
	} else if (after_ns != thread->cpu_ns) {
		/* It may also have woken and blocked elsewhere before the copy, so look again. */
		thread->state_cpu_ns = thread->cpu_ns;
	}
	/* This comes last, so as not to lengthen the time in which a short wait can end. */
	if (thread->run_state == TKP_RUN_STATE_BLOCKED)
		read_name(sampler, thread, capture->thread_name);
	tkp_queue_commit(item);
}

/* The file says "running", or tells of the system call. */
static void read_state(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		       uint64_t tick)
{
	struct tkp_registers registers = { 0 };
	char text[256];

	thread->state_cpu_ns = thread->cpu_ns;
	if (tkp_held_file_read(&sampler->files, sampler->target, thread->tid, "syscall",
			       &thread->syscall_fd, text, sizeof text) <= 0) {
		note_hidden(sampler, thread, tick);
		return;
	}
	if (*text == 'r') {
		tkp_run_state_note_running(sampler, thread, tick);
		return;
	}
	thread->system_call = strtol(text, NULL, 10);
	if (tkp_registers_of_system_call(text, &registers))
		note_blocked(sampler, thread, tick, &registers);
	else
		note_hidden(sampler, thread, tick);
}

void tkp_run_state_update(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			  uint64_t tick, bool is_busy)
{
	bool has_run = thread->cpu_ns != thread->state_cpu_ns;

	if (thread->run_state == TKP_RUN_STATE_AWAITS_COPY && has_run)
		post_state(sampler, thread, tkp_on_running, tick, TKP_RUN_STATE_RUNNING);
	else if (thread->run_state == TKP_RUN_STATE_AWAITS_COPY && tkp_queue_is_half_full())
		return;
	if (is_busy)
		tkp_run_state_note_running(sampler, thread, tick);
	else if (thread->run_state != TKP_RUN_STATE_BLOCKED || has_run)
		read_state(sampler, thread, tick);
}
