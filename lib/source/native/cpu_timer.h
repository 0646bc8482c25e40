/* CPU samples from a timer on each thread's profiling clock, whose signal handler takes a capture.
 *
 * That clock counts the kernel's ticks that found the thread on a CPU, in the kernel too, so a
 * timer on it picks among those ticks without bias. The exact CPU clock would not: it would favour
 * the ends of bursts. The signal is sent as the thread returns to user mode, and so never ends a
 * sleep.
 *
 * A timer is kept in a word, its home: in the thread's shadow stack if it has one, so that the
 * thread can make, pause and delete it itself. Whoever clears the word deletes the timer.
 * Everything here is async-signal-safe. */
#ifndef TKP_SOURCE_NATIVE_CPU_TIMER_H
#define TKP_SOURCE_NATIVE_CPU_TIMER_H

#include "runtime/cost.h"
#include "thread/shadow_stack.h"

/* The time between the kernel's ticks. */
uint64_t tkp_kernel_tick_ns(void);
/* The CPU time that one capture stands for. */
uint64_t tkp_cpu_timer_period_ns(void);

/* Whom to charge for a capture. One whose gap was drawn before the rate fell says nothing of what
 * the rate costs now, and would make it fall further. */
static inline enum tkp_rate tkp_rate_of_capture(uint64_t worth_ns, uint64_t period_ns)
{
	return worth_ns >= period_ns ? TKP_RATE_CPU : TKP_RATE_TICKS;
}

void tkp_cpu_timers_enable(uint64_t period_ns);
/* Each timer takes it up at its next capture. */
void tkp_cpu_timers_set_period(uint64_t period_ns);
bool tkp_cpu_timers_are_enabled(void);
/* Also deletes the timers in shadow stacks. */
void tkp_cpu_timers_disable(void);
void tkp_cpu_timers_after_fork(void);

/* Each timer takes one of the user's RLIMIT_SIGPENDING. */
void tkp_cpu_timers_read_limit(void);
bool tkp_cpu_timers_are_plenty(void);
/* For a new thread with a shadow stack. At the limit, deletes the timer of one that has hardly run:
 * under a budget, the timer thread may take a minute to do so. */
void tkp_cpu_timers_make_room(void);

/* Installs the handler, unless the host has a disposition of its own for the signal. The handler
 * then stays, for signals that are late. */
bool tkp_signal_claim(int signal);
/* As of the last claim. */
bool tkp_signal_is_ours(int signal);
/* The host has taken the signal, or is about to: deletes its timers in shadow stacks. */
void tkp_signal_give_up(int signal);
/* Gives all signals up for good, in forked children too. */
void tkp_signals_forbid(void);
bool tkp_signals_are_forbidden(void);
/* True for our handler, unless we are the ones who ask. */
bool tkp_signal_hides_handler(void (*handler)(int));
/* For when the library is unloaded. */
void tkp_signals_withdraw(void);

/* False at the limit, or if Linux refuses. It does nothing if the home is taken. */
bool tkp_cpu_timer_create(_Atomic uint64_t *home, pid_t tid, int signal);
/* The signal of the thread's timer in that home, or 0 if it has none there. */
int tkp_cpu_timer_signal(_Atomic uint64_t *home, pid_t tid);
/* Deletes the thread's timer there, if there is one; with `tid` 0, anyone's. */
void tkp_cpu_timer_delete(_Atomic uint64_t *home, pid_t tid);
void tkp_cpu_timer_move(_Atomic uint64_t *from, _Atomic uint64_t *to);
/* For the owner, around the time for which it blocks the signal. */
void tkp_cpu_timer_pause(struct tkp_shadow_stack *shadow, bool paused);

#endif
