/* When ticks fall: one at a random instant in each period, so that periodic work cannot keep step
 * with them. The instants are a pure function of the tick's number, so any thread can tell from
 * the time alone how many have fallen. */
#ifndef TKP_THREAD_SCHEDULE_H
#define TKP_THREAD_SCHEDULE_H

#include "util/util.h"

struct tkp_schedule {
	uint64_t origin_ns;
	uint64_t period_ns;
	uint64_t seed;
};

/* Ticks are numbered from 0. */
static inline uint64_t tkp_tick_instant(const struct tkp_schedule *schedule, uint64_t tick)
{
	return schedule->origin_ns + tick * schedule->period_ns +
	       tkp_mix(schedule->seed + tick) % schedule->period_ns;
}

/* How many ticks have fallen at or before the time. */
static inline uint64_t tkp_ticks_due(const struct tkp_schedule *schedule, uint64_t time_ns)
{
	uint64_t periods = tkp_sat_sub(time_ns, schedule->origin_ns) / schedule->period_ns;

	return periods + (tkp_tick_instant(schedule, periods) <= time_ns);
}

#endif
