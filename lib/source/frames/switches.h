/* A thread's last context switch, from a perf event that needs no privilege and sends no signal.
 * The kernel overwrites the ring, so it never needs draining, and reading it takes no system call.
 */
#ifndef TKP_SOURCE_FRAMES_SWITCHES_H
#define TKP_SOURCE_FRAMES_SWITCHES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tkp_switch {
	enum {
		TKP_SWITCH_IN,
		TKP_SWITCH_BLOCKED,
		TKP_SWITCH_PREEMPTED
	} kind;
	uint64_t time_ns;
	uint64_t in_ns; /* when the thread last got a CPU; 0 if before the ring was opened */
};

int tkp_switches_open(pid_t tid, void **ring);
/* The number of the thread's switches in and out so far. */
uint64_t tkp_switches_count(const void *ring);
void tkp_switches_close(void *ring);
/* False if the thread has not switched since the ring was opened. */
bool tkp_switches_last(const void *ring, struct tkp_switch *last);

#endif
