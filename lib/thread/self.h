/* The calling thread and its shadow stack, from the first push to the thread's end. */
#ifndef TKP_THREAD_SELF_H
#define TKP_THREAD_SELF_H

#include "thread/shadow_stack.h"

/* The caller's shadow stack, claimed at first use. NULL on our own threads, on one that has ended,
 * and without memory. */
struct tkp_shadow_stack *tkp_self(void);
struct tkp_shadow_stack *tkp_self_if_attached(void);

/* The owner's changes to its shadow stack go between these two, and the pending sample is taken
 * first. Nobody ever waits for this lock. False means that the caller is a signal handler which
 * interrupted such a change, and must not unlock. */
bool tkp_shadow_lock(struct tkp_shadow_stack *shadow);
void tkp_shadow_unlock(struct tkp_shadow_stack *shadow);

/* Whether code at the stack address `here` may be inside unfinished work at `work_at`: what
 * interrupts runs deeper, or on the alternate stack. If not, a jump or a throw has left that work.
 */
bool tkp_may_interrupt(uintptr_t here, uintptr_t work_at);

/* For the owner: makes sure that its observer is told when the thread ends. It may call malloc, and
 * returns false if that fails. */
bool tkp_thread_watch_end(struct tkp_shadow_stack *shadow);
/* For the owner: sets the observer, or with NULL removes it. Call it again when the observer pauses
 * or resumes. */
void tkp_shadow_observe(struct tkp_shadow_stack *shadow, struct tkp_observer *observer);

/* Frames pushed on this thread from now on are ignored. */
void tkp_thread_ignore(void);

/* False in a child of vfork, which shares the process's memory but not its threads or timers. */
bool tkp_in_own_process(void);

/* Each is called by a thread for itself: when it has taken a shadow stack, perhaps in a signal
 * handler, and before it gives that up. */
struct tkp_thread_hooks {
	void (*on_attach)(struct tkp_shadow_stack *shadow);
	void (*on_end)(struct tkp_shadow_stack *shadow);
};

/* NULL removes them. A call may still be under way. */
void tkp_threads_hook(const struct tkp_thread_hooks *hooks);

/* Have `resume` called from the first push or pop after `when_ns`. Until then every push and pop
 * leaves the inline path, and if sampling is on the threads are self-timed. */
void tkp_threads_defer(uint64_t when_ns, void (*resume)(void));
/* For `resume` itself: have it called once more. */
void tkp_threads_retry(uint64_t when_ns);
/* Cancels the deferred call. False if it was no longer pending. */
bool tkp_threads_undefer(void);

void tkp_threads_setup(void);
void tkp_threads_teardown(void);
void tkp_threads_after_fork(void);

#endif
