#include "aggregate/wakeups.h"

#include "aggregate/remainder.h"

#define RUNNING_MIN_NS (20 * TKP_MS)
/* The most CPU time that one wake-up is believed to hide, as in a nested virtual machine. */
#define WAKEUP_CPU_MAX_NS (50 * TKP_US)
/* The square of the number of standard deviations that chance is allowed beyond that. */
#define CHANCE_VARIANCES 12
/* Linux gives a woken thread a CPU sooner than a preempted one. This is taken for the ratio. */
#define PREEMPTION_WEIGHT 4
#define UNFINISHED_PERIODS 2
#define SHORT_WALL_MAX_NS TKP_SECOND
/* The counts are halved at this much CPU time, so that the estimate follows a change of load. */
#define REMEMBERED_CPU_NS (60 * TKP_SECOND)

static struct tkp_wakeups *wakeups_of(const struct tkp_estimator *estimator,
				      const struct tkp_thread *thread)
{
	return &tkp_times_of(estimator, thread)->wakeups;
}

bool tkp_wakeups_matter(const struct tkp_estimator *estimator, const struct tkp_thread *thread)
{
	const struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	return times->coverage >= TKP_COVERED_BY_TIMER && times->wakeups.ended_waits > 0 &&
	       tkp_max(times->pending_wall_ns, times->cpu_ns - times->wakeups.read_at_cpu_ns) >=
		       RUNNING_MIN_NS;
}

static void forget_half(struct tkp_wakeups *wakeups)
{
	wakeups->recent.cpu_ns /= 2;
	wakeups->recent.ticked_ns /= 2;
	wakeups->recent.wakeups /= 2;
	wakeups->divided_cpu_ns /= 2;
	wakeups->given_cpu_ns /= 2;
}

void tkp_wakeups_read(struct tkp_estimator *estimator, struct tkp_thread *thread,
		      struct tkp_run_counts counts)
{
	struct tkp_wakeups *wakeups = wakeups_of(estimator, thread);
	struct tkp_run_counts *recent = &wakeups->recent;
	uint64_t woken = tkp_sat_sub(counts.wakeups, wakeups->last.wakeups);
	uint64_t preempted = tkp_sat_sub(counts.preemptions, wakeups->last.preemptions);

	if (recent->cpu_ns > REMEMBERED_CPU_NS)
		forget_half(wakeups);
	recent->cpu_ns += tkp_sat_sub(counts.cpu_ns, wakeups->last.cpu_ns);
	recent->ticked_ns += tkp_sat_sub(counts.ticked_ns, wakeups->last.ticked_ns);
	recent->wakeups += woken;
	wakeups->unclocked_max_ns = woken * WAKEUP_CPU_MAX_NS;
	wakeups->read_at_cpu_ns = tkp_times_of(estimator, thread)->cpu_ns;
	wakeups->woken_ppm =
		woken ? (uint32_t)tkp_mul_div(TKP_PPM, woken, woken + PREEMPTION_WEIGHT * preempted)
		      : 0;
	wakeups->last = counts;
}

/* The part of the CPU clock that the ticks fall short by. It is shrunk by the noise of their count,
 * and is nothing if wake-ups cannot explain it. */
static double hidden_share(const struct tkp_run_counts *counts, uint64_t tick_ns)
{
	double short_ns = (double)tkp_sat_sub(counts->cpu_ns, counts->ticked_ns);
	double most_ns = (double)counts->wakeups * WAKEUP_CPU_MAX_NS;
	double variance = (double)counts->cpu_ns * (double)tick_ns;
	double excess_ns = short_ns - most_ns;

	if (short_ns == 0 || (excess_ns > 0 && excess_ns * excess_ns > CHANCE_VARIANCES * variance))
		return 0;
	short_ns *= short_ns * short_ns / (short_ns * short_ns + variance);
	return (short_ns < most_ns ? short_ns : most_ns) / (double)counts->cpu_ns;
}

/* The estimate improves as the thread runs, so each window makes up for the earlier ones. */
static uint64_t hidden_cpu_ns(const struct tkp_estimator *estimator, struct tkp_thread_times *times,
			      uint64_t cpu_ns)
{
	struct tkp_wakeups *wakeups = &times->wakeups;
	double share = hidden_share(&wakeups->recent, estimator->kernel_tick_ns);

	/* Some of `cpu_ns` may be left over from a window that has been counted. */
	wakeups->divided_cpu_ns += tkp_min(cpu_ns, times->cpu_ns - wakeups->counted_cpu_ns);
	wakeups->counted_cpu_ns = times->cpu_ns;
	return tkp_min(tkp_sat_sub((uint64_t)(share * (double)wakeups->divided_cpu_ns),
				   wakeups->given_cpu_ns),
		       cpu_ns / 2);
}

/* A task clock that sees the kernel misses nothing else, but for the periods that are under way. */
static uint64_t unclocked_cpu_ns(const struct tkp_estimator *estimator,
				 const struct tkp_thread_times *times, uint64_t cpu_ns)
{
	uint64_t clocked_ns = tkp_worth_ns(estimator, times) +
			      UNFINISHED_PERIODS * tkp_task_clock_period_ns(estimator);

	return times->coverage == TKP_COVERED_BY_TASK_CLOCK
		       ? tkp_min(tkp_sat_sub(cpu_ns, clocked_ns), times->wakeups.unclocked_max_ns)
		       : 0;
}

/* Looks give the running time only roughly. So what it exceeds the CPU time by first makes up for
 * the windows in which it fell short. */
static uint64_t excess_wall_ns(struct tkp_wakeups *wakeups, uint64_t wall_ns, uint64_t cpu_ns)
{
	uint64_t owed_ns = cpu_ns + wakeups->short_wall_ns;

	wakeups->short_wall_ns = tkp_min(tkp_sat_sub(owed_ns, wall_ns), SHORT_WALL_MAX_NS);
	return tkp_sat_sub(wall_ns, owed_ns);
}

/* The time is cut into parts of about a period, which are spread evenly over the ended waits. */
static void plan_parts(const struct tkp_estimator *estimator, struct tkp_thread_times *times,
		       uint64_t random)
{
	struct tkp_wakeups *wakeups = &times->wakeups;
	uint64_t ready_ns = tkp_ready_cpu_ns(estimator, times);
	uint64_t cpu_ns = times->coverage == TKP_COVERED_BY_TIMER
				  ? hidden_cpu_ns(estimator, times, ready_ns)
				  : unclocked_cpu_ns(estimator, times, ready_ns);
	uint64_t spare_ns = excess_wall_ns(wakeups, times->pending_wall_ns, ready_ns - cpu_ns);
	uint64_t wall_ns = tkp_min(cpu_ns, spare_ns) +
			   tkp_mul_div(tkp_sat_sub(spare_ns, cpu_ns), wakeups->woken_ppm, TKP_PPM);
	uint64_t period_ns =
		tkp_max(estimator->timer_period_ns, tkp_task_clock_period_ns(estimator));

	wakeups->parts =
		(uint32_t)tkp_min(tkp_max(cpu_ns, wall_ns) / period_ns, wakeups->ended_waits);
	if (!wakeups->parts)
		return;
	wakeups->turn = (uint32_t)(random % wakeups->ended_waits);
	/* Without any CPU time, a reader would take a part for more of the wait itself. */
	wakeups->part_cpu_ns = tkp_max(cpu_ns / wakeups->parts, 1);
	wakeups->part_wall_ns = wall_ns / wakeups->parts;
}

static void add_part(struct tkp_estimator *estimator, const struct tkp_thread *thread, uint32_t at)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	struct tkp_wakeups *wakeups = &times->wakeups;
	struct tkp_sample *part;

	wakeups->turn += wakeups->parts;
	if (!wakeups->parts || wakeups->turn < wakeups->ended_waits)
		return;
	wakeups->turn -= wakeups->ended_waits;
	if (!tkp_estimator_reserve_samples(estimator))
		return;
	part = tkp_estimator_add_sample(estimator, thread, 0);
	*part = estimator->samples[at];
	part->time_ns++;
	part->count = 0;
	part->values[TKP_METRIC_CPU] = wakeups->part_cpu_ns;
	part->values[TKP_METRIC_WALL] = wakeups->part_wall_ns;
	times->pending_cpu_ns -= (int64_t)wakeups->part_cpu_ns;
	times->pending_wall_ns -= wakeups->part_wall_ns;
	wakeups->given_cpu_ns += wakeups->part_cpu_ns;
	wakeups->unclocked_max_ns = tkp_sat_sub(wakeups->unclocked_max_ns, wakeups->part_cpu_ns);
}

void tkp_wakeups_add_samples(struct tkp_estimator *estimator, uint64_t time_ns)
{
	uint32_t count = estimator->count;

	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		struct tkp_thread_times *times = tkp_times_of(estimator, thread);

		times->wakeups.parts = 0;
		if (!estimator->is_window_partial && times->coverage >= TKP_COVERED_BY_TIMER)
			plan_parts(estimator, times, tkp_mix(time_ns + thread->index));
	}
	for (uint32_t at = 0; at < count; at++) {
		if (estimator->samples[at].ends_wait)
			add_part(estimator,
				 tkp_thread_at(estimator->threads, estimator->samples[at].thread),
				 at);
	}
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER)
		wakeups_of(estimator, thread)->ended_waits = 0;
}
