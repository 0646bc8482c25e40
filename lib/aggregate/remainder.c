#include "aggregate/remainder.h"

/* Captures are at worst a Poisson count. A shortfall beyond 3.5 standard deviations and a twentieth
 * is no chance; this is the square of that number, in quarters. */
#define FAIR_VARIANCES_IN_QUARTERS 49
#define FAIR_SHORTFALL_PERCENT 5
/* Fewer ticks find two kinds of thread, whatever they are doing. One shares a CPU, and often gets
 * it at one tick and gives it up before the next. The other drifts through the tick: each tick that
 * meets its work delays it, so it drifts faster while it is met. */
#define EVEN_SHORTFALL_PERCENT 40
#define DRIFT_REMEMBERED_CPU_NS (4 * TKP_SECOND)
#define CROWDED_WALL_PERCENT 115
#define UNSEEN_WAIT_FACTOR 10
#define UNSEEN_WAIT_MIN_NS (200 * TKP_MS)

uint64_t tkp_ready_cpu_ns(const struct tkp_estimator *estimator,
			  const struct tkp_thread_times *times)
{
	uint64_t pending_ns = times->pending_cpu_ns > 0 ? (uint64_t)times->pending_cpu_ns : 0;

	if (!tkp_has_looks(times) || tkp_has_ended(times))
		return pending_ns;
	return tkp_max(tkp_sat_sub(pending_ns, tkp_sat_sub(times->cpu_ns, times->captured_cpu_ns)),
		       tkp_min(pending_ns, tkp_worth_ns(estimator, times)));
}

bool tkp_had_fair_chance(const struct tkp_estimator *estimator,
			 const struct tkp_thread_times *times, uint64_t cpu_ns)
{
	uint64_t expected_ns = times->divided_cpu_ns + cpu_ns;
	bool is_crowded = times->pending_wall_ns > cpu_ns / 100 * CROWDED_WALL_PERCENT;
	bool drifts = times->drifted_at_cpu_ns &&
		      times->cpu_ns < times->drifted_at_cpu_ns + DRIFT_REMEMBERED_CPU_NS;
	uint64_t allowed = is_crowded || drifts ? EVEN_SHORTFALL_PERCENT : FAIR_SHORTFALL_PERCENT;
	uint64_t shortfall_ns =
		tkp_sat_sub(expected_ns - expected_ns / 100 * allowed,
			    times->divided_worth_ns + tkp_worth_ns(estimator, times));

	return times->coverage == TKP_COVERED_BY_TIMER &&
	       (unsigned __int128)4 * shortfall_ns * shortfall_ns <=
		       (unsigned __int128)FAIR_VARIANCES_IN_QUARTERS * expected_ns *
			       estimator->timer_period_ns;
}

struct tkp_remainder tkp_take_pending(struct tkp_thread_times *times, uint64_t cpu_ns,
				      uint64_t of_ns)
{
	struct tkp_remainder taken = { cpu_ns,
				       of_ns ? tkp_mul_div(times->pending_wall_ns, cpu_ns, of_ns)
					     : times->pending_wall_ns };

	times->pending_cpu_ns -= (int64_t)taken.cpu_ns;
	times->pending_wall_ns -= taken.wall_ns;
	return taken;
}

static void add_at(struct tkp_estimator *estimator, const struct tkp_thread *thread,
		   uint64_t time_ns, struct tkp_location location, struct tkp_remainder remainder)
{
	struct tkp_sample *sample;

	if (!remainder.cpu_ns && !remainder.wall_ns)
		return;
	sample = tkp_estimator_add_sample(estimator, thread, time_ns);
	sample->stack = location.stack;
	sample->labels = location.labels;
	sample->request = location.request;
	sample->values[TKP_METRIC_CPU] = remainder.cpu_ns;
	sample->values[TKP_METRIC_WALL] = remainder.wall_ns;
}

static struct tkp_location marker(enum tkp_marker which)
{
	return (struct tkp_location){ .stack = tkp_marker_stack(which) };
}

/* The task clock expires once in each period of CPU time. So the whole periods that it has no
 * sample for ended in the kernel, and the fraction after the last one is like any other time. */
static struct tkp_remainder take_kernel_time(const struct tkp_estimator *estimator,
					     struct tkp_remainder *remainder)
{
	struct tkp_remainder kernel = {
		remainder->cpu_ns - remainder->cpu_ns % tkp_task_clock_period_ns(estimator), 0
	};

	if (kernel.cpu_ns)
		kernel.wall_ns = tkp_mul_div(remainder->wall_ns, kernel.cpu_ns, remainder->cpu_ns);
	remainder->cpu_ns -= kernel.cpu_ns;
	remainder->wall_ns -= kernel.wall_ns;
	return kernel;
}

void tkp_report_remainder(struct tkp_estimator *estimator, struct tkp_thread *thread,
			  uint64_t time_ns, struct tkp_remainder remainder, bool is_fair)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	struct tkp_thread_times *pool = tkp_times_of(estimator, estimator->others);

	if (times->coverage == TKP_COVERED_BY_USER_TASK_CLOCK)
		add_at(estimator, thread, time_ns, marker(TKP_MARKER_KERNEL),
		       take_kernel_time(estimator, &remainder));
	if (times->coverage >= TKP_COVERED_BY_TASK_CLOCK)
		is_fair = remainder.cpu_ns < tkp_task_clock_period_ns(estimator) &&
			  times->last_capture.stack;
	if (!is_fair) {
		add_at(estimator, thread, time_ns, marker(TKP_MARKER_UNSAMPLED), remainder);
	} else if (times->last_capture.stack) {
		add_at(estimator, thread, time_ns, times->last_capture, remainder);
	} else if (times == pool) {
		add_at(estimator, thread, time_ns, marker(TKP_MARKER_TOO_BRIEF), remainder);
	} else {
		/* So long a time with so little work is a wait that no look saw. */
		if (remainder.wall_ns >
		    remainder.cpu_ns * UNSEEN_WAIT_FACTOR + UNSEEN_WAIT_MIN_NS) {
			add_at(estimator, thread, time_ns, marker(TKP_MARKER_UNSAMPLED),
			       (struct tkp_remainder){ 0, remainder.wall_ns });
			remainder.wall_ns = 0;
		}
		pool->coverage = TKP_COVERED_BY_TIMER;
		pool->pending_cpu_ns += (int64_t)remainder.cpu_ns;
		pool->pending_wall_ns += remainder.wall_ns;
	}
}
