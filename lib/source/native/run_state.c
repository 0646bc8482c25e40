/* Is a thread running or blocked, and if blocked, where? procfs gives a blocked thread's stack
 * pointer and program counter without waking it, and its CPU clock tells whether it has moved. */
#include <stdlib.h>

#include "capture/capture.h"
#include "os/descriptors.h"
#include "source/native/items.h"
#include "source/native/sampler.h"

/* A thread that has stood still for a while is looked at after an eighth of that while, until
 * that is the gap between sweeps. */
#define IDLE_FRACTION 8
#define RUNNING_SLACK_NS (2 * TKP_US)
#define FILES_MAX 256

void tkp_run_state_close(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	if (!thread->syscall_fd)
		return;
	tkp_close(thread->syscall_fd - 1);
	thread->syscall_fd = 0;
	sampler->files--;
}

static long read_system_call(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			     char *text, size_t size)
{
	if (!thread->syscall_fd && tkp_has_own_descriptors() && sampler->files < FILES_MAX) {
		int fd = sampler->target->open_thread_file(sampler->target, thread->tid, "syscall");

		if (fd < 0)
			return fd;
		thread->syscall_fd = fd + 1;
		sampler->files++;
	}
	return thread->syscall_fd
		       ? tkp_read_text(thread->syscall_fd - 1, text, size)
		       : tkp_target_read_text(sampler->target, thread->tid, "syscall", text, size);
}

static void note_running(struct tkp_sampled_thread *thread, uint64_t since_ns)
{
	thread->system_call = -1;
	if (thread->run_state != TKP_RUN_STATE_RUNNING)
		thread->run_state = tkp_queue_post(tkp_on_running, thread->tid, since_ns, 0)
					    ? TKP_RUN_STATE_RUNNING
					    : TKP_RUN_STATE_UNKNOWN;
}

/* Linux hides the stacks of a process that is not dumpable, but not its threads' states. */
static void note_hidden(struct tkp_sampled_thread *thread, uint64_t since_ns)
{
	char state = tkp_task_state(thread->tid);

	thread->passive = state == 'Z';
	if (state == 'R')
		note_running(thread, since_ns);
	else if (tkp_queue_post(tkp_on_blocked_hidden, thread->tid, since_ns, 0))
		thread->run_state = TKP_RUN_STATE_BLOCKED;
}

static void note_blocked(const struct tkp_native_sampler *sampler,
			 struct tkp_sampled_thread *thread, uint64_t since_ns, uint64_t sp,
			 uint64_t pc)
{
	size_t size = tkp_stack_copy_size(sp, tkp_stack_top(sp, thread->tcb_addr));
	struct tkp_shadow_stack *shadow =
		thread->shadow && atomic_load(&thread->shadow->tid) == thread->tid ? thread->shadow
										   : NULL;
	struct tkp_item *item =
		tkp_capture_reserve(tkp_on_blocked, thread->tid, since_ns, shadow, size);
	struct tkp_capture *capture;
	uint64_t cpu_ns = 0;

	if (!item) {
		tkp_queue_post(tkp_on_blocked_lost, thread->tid, since_ns, 0);
		thread->run_state = TKP_RUN_STATE_UNKNOWN;
		return;
	}
	capture = tkp_item_body(item);
	tkp_register_set(&capture->registers, TKP_REG_SP, sp);
	tkp_register_set(&capture->registers, TKP_REG_PC, pc);
	capture->stack_bytes = (uint32_t)tkp_image_read(&sampler->target->memory,
							tkp_capture_stack(capture), sp, size);
	thread->run_state = TKP_RUN_STATE_BLOCKED;
	if (!sampler->target->thread_cpu_ns(sampler->target, thread->tid, &cpu_ns) ||
	    cpu_ns != thread->cpu_ns) {
		/* It moved under our eyes, so the copy is worthless. */
		item->deliver = tkp_on_running;
		thread->run_state = TKP_RUN_STATE_RUNNING;
	}
	tkp_queue_commit(item);
}

/* The file says "running", or the call's number, perhaps its arguments, and then sp and pc. */
static void look(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		 uint64_t since_ns)
{
	uint64_t sp = 0;
	uint64_t pc = 0;
	char text[256];
	char *at;

	if (read_system_call(sampler, thread, text, sizeof text) <= 0) {
		note_hidden(thread, since_ns);
		return;
	}
	if (*text == 'r') {
		note_running(thread, since_ns);
		return;
	}
	thread->system_call = strtol(text, &at, 10);
	while (*at == ' ') {
		sp = pc;
		pc = strtoull(at + 1, &at, 16);
	}
	if (!pc) {
		note_hidden(thread, since_ns);
		return;
	}
	note_blocked(sampler, thread, since_ns, sp, pc);
}

static uint64_t look_gap_ns(const struct tkp_sampled_thread *thread)
{
	return thread->run_state == TKP_RUN_STATE_BLOCKED
		       ? (thread->looked_ns - thread->moved_ns) / IDLE_FRACTION
		       : 0;
}

uint64_t tkp_run_state_due_ns(const struct tkp_sampled_thread *thread)
{
	return look_gap_ns(thread) < TKP_SWEEP_GAP_NS ? thread->looked_ns + look_gap_ns(thread)
						      : TKP_NEVER;
}

bool tkp_run_state_update(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			  uint64_t now_ns)
{
	uint64_t gap_ns = now_ns - thread->looked_ns;
	uint64_t ran_ns;
	uint64_t cpu_ns;

	if (!sampler->target->thread_cpu_ns(sampler->target, thread->tid, &cpu_ns) ||
	    cpu_ns < thread->cpu_ns)
		return false;
	ran_ns = cpu_ns - thread->cpu_ns;
	thread->cpu_ns = cpu_ns;
	if (ran_ns || !thread->looked_ns)
		thread->moved_ns = now_ns;
	/* After ticks without a look, the thread's clock says how early it must have woken. */
	if (thread->run_state == TKP_RUN_STATE_BLOCKED && ran_ns > 2 * sampler->period_ns)
		note_running(thread, now_ns - ran_ns + sampler->period_ns);
	thread->looked_ns = now_ns;
	if (ran_ns + RUNNING_SLACK_NS >= gap_ns && ran_ns)
		note_running(thread, now_ns);
	else if (ran_ns || thread->run_state != TKP_RUN_STATE_BLOCKED)
		look(sampler, thread, now_ns);
	else if (tkp_run_state_due_ns(thread) == TKP_NEVER)
		tkp_run_state_close(sampler, thread);
	return true;
}
