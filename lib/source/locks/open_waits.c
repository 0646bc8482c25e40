#include "source/locks/open_waits.h"

#include <pthread.h>

#include "os/sys.h"
#include "util/racy_copy.h"

/* Two waits that are this old at one flush have overlapped, so a cycle of them is a deadlock. */
#define AGE_MIN_NS (50 * TKP_MS)

bool tkp_lock_waits_are_open(void)
{
	TKP_EACH_SHADOW (shadow) {
		if (atomic_load(&shadow->lock_wait.since_ns))
			return true;
	}
	return false;
}

/* glibc keeps a mutex's owner and a read-write lock's writer. */
static pid_t read_holder(const struct tkp_image *memory, const struct tkp_lock_wait_start *start)
{
	size_t offset = start->type == TKP_LOCK_MUTEX
				? offsetof(pthread_mutex_t, __data.__owner)
				: offsetof(pthread_rwlock_t, __data.__cur_writer);
	pid_t holder = 0;

	if (start->type == TKP_LOCK_OF_HOST ||
	    !TKP_IMAGE_READ(memory, start->lock + offset, &holder))
		return 0;
	return holder > 0 ? holder : 0;
}

static void copy_stack(const struct tkp_target *target, pid_t tid,
		       const struct tkp_lock_wait_start *start, struct tkp_capture *capture)
{
	uint64_t sp = start->registers.values[TKP_REG_SP];
	size_t top_size = tkp_min(start->top_words, TKP_COUNT(start->top)) * sizeof *start->top;

	capture->registers = start->registers;
	tkp_capture_read_stack(
		capture, &target->memory, sp,
		tkp_stack_copy_size(sp, tkp_stack_top(sp, target->tcb_addr(target, tid))));
	memcpy(tkp_capture_stack(capture) + capture->red_zone_bytes, start->top,
	       tkp_min(top_size, capture->stack_bytes - capture->red_zone_bytes));
}

bool tkp_open_wait_take(struct tkp_pipeline *pipeline, struct tkp_shadow_stack *shadow,
			struct tkp_item *item, struct tkp_open_wait *wait)
{
	const struct tkp_target *target = pipeline->target;
	struct tkp_capture *capture = tkp_item_body(item);
	/* Pairs with the release in tkp_lock_wait_begin(). */
	uint64_t since_ns = atomic_load_explicit(&shadow->lock_wait.since_ns, memory_order_acquire);
	uint64_t written_ns = atomic_load(&shadow->lock_wait.written_ns);
	uint64_t cpu_ns;

	wait->tid = atomic_load(&shadow->tid);
	wait->now_ns = since_ns ? tkp_now_ns() : 0;
	wait->age_ns = wait->now_ns - since_ns;
	/* A thread may have ended in its wait, and another may have its shadow stack by now. */
	if (wait->age_ns < AGE_MIN_NS || !written_ns || !wait->tid ||
	    since_ns < atomic_load(&shadow->born_ns) ||
	    !target->thread_cpu_ns(target, wait->tid, &cpu_ns))
		return false;
	tkp_racy_copy(&wait->start, &shadow->lock_wait.start, sizeof wait->start);
	tkp_capture_fill(capture, shadow);
	if (pipeline->settings->opts.native == TICKPROF_ON || capture->depth == 0)
		copy_stack(target, wait->tid, &wait->start, capture);
	wait->holder_tid = read_holder(&target->memory, &wait->start);
	/* It fails if the wait has ended since, and then all of the above is worthless. */
	if (atomic_load(&shadow->lock_wait.since_ns) != since_ns ||
	    !atomic_compare_exchange_strong(&shadow->lock_wait.written_ns, &written_ns,
					    wait->now_ns))
		return false;
	wait->unwritten_ns = tkp_sat_sub(
		wait->now_ns, tkp_max(written_ns, pipeline->estimator.schedule.origin_ns));
	item->time_ns = wait->now_ns;
	tkp_captures_unwind_caller(pipeline->captures, item, wait->start.return_address);
	wait->location =
		tkp_captures_merge(pipeline->captures, &pipeline->estimator.tables, item, 0);
	return true;
}
