/* The session's state machine. docs/frames.md has the table of every call in every state.
 *
 *   OFF ──start──▶ DELAYED ──a push after the delay──▶ SAMPLING ◀──ctl──▶ STANDBY
 *                  FORKED  ──a push, flush or stop───▶
 *
 * Without a delay, start goes straight on. A forked child of the last two states is FORKED. From
 * each of these four, suspend leads to SUSPENDED, and resume back; stop leads to OFF from all.
 * Calls need the session lock unless they say otherwise. */
#ifndef TKP_SESSION_SESSION_H
#define TKP_SESSION_SESSION_H

#include "settings/settings.h"

enum tkp_session_state {
	TKP_SESSION_OFF,
	TKP_SESSION_DELAYED, /* without threads until TICKPROF_DELAY is over */
	TKP_SESSION_FORKED,  /* the same, for a child's first moments */
	TKP_SESSION_SAMPLING,
	TKP_SESSION_STANDBY, /* no sampling until tickprof ctl asks for it */
	TKP_SESSION_SUSPENDED,
};

struct tkp_session_guard {
	bool held;
	int cancel_state;
};

struct tkp_session_guard tkp_session_lock(uint64_t wait_ns);
void tkp_session_unlock(const struct tkp_session_guard *guard);

#define TKP_SESSION_LOCK_UNTIL_RETURN(guard, wait_ns)                                              \
	const struct tkp_session_guard guard __attribute__((cleanup(tkp_session_unlock))) =        \
		tkp_session_lock(wait_ns)

/* These need no lock. In a child of vfork or clone the state is off. */
void tkp_session_setup(void);
void tkp_session_teardown(void);
enum tkp_session_state tkp_session_state(void);
/* Whether samples are being taken, or will be without another call or order. */
bool tkp_session_is_running(void);

/* Starts as TICKPROF asks. */
void tkp_session_autostart(void);
int tkp_session_start(const struct tickprof_opts *opts);
int tkp_session_stop(void);
/* Stops as cheaply as a process can that is about to end. False, with nothing done, in the modes
 * that need a whole stop. Async-signal-safe. */
bool tkp_session_exit(void);
int tkp_session_suspend(void);
int tkp_session_resume(void);
/* Ends the state FORKED early. */
void tkp_session_wake_child(void);

/* In a new child, without the lock, once the parent's threads and run are forgotten.
 * `state_before_fork` is the state before a suspension that was only for the fork, or else off. */
void tkp_session_after_fork(enum tkp_session_state state_before_fork, bool may_have_threads);

#endif
