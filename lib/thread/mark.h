/* A mark is a thread's clocks at the moment of a sample of its explicit frames. The sample covers
 * the ticks between its mark and the one before. */
#ifndef TKP_THREAD_MARK_H
#define TKP_THREAD_MARK_H

#include <stdint.h>
#include <sys/types.h>

enum tkp_timing_kind {
	TKP_TIMED_BY_TIMER,
	TKP_TIMED_WHILE_PARKED, /* the stack has not changed since the timer parked the thread */
	TKP_TIMED_BY_OWNER, /* the stack has not changed since the thread last read its clocks */
};

struct tkp_mark {
	pid_t tid;
	uint32_t hits; /* the running count of ticks that found the thread on a CPU */
	uint64_t time_ns;
	uint64_t born_ns; /* when the thread first called the library, and its CPU clock then */
	uint64_t born_cpu_ns;
	uint32_t hits_before; /* that count at the thread's previous change of stack */
	enum tkp_timing_kind kind;
	/* Unless the timer timed it: the clocks when the stack became current, and the CPU clock
	 * now. */
	uint64_t since_ns;
	uint64_t since_cpu_ns;
	uint64_t cpu_ns;
};

/* The time of threads that left no mark. */
struct tkp_lost_time {
	uint64_t ticks;
	uint64_t cpu_ns;
};

#endif
