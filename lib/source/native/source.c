#include "source/native/source.h"

#include "aggregate/states.h"
#include "runtime/counters.h"
#include "source/native/cpu_timer.h"
#include "source/native/host_hooks.h"
#include "source/native/sampler.h"
#include "source/preload_hooks.h"

#define PERIODS_A_LOOK 5
#define LOOK_GAP_MAX_NS (50 * TKP_MS)
#define STARVED_TICKS_MIN 4

_Static_assert(TKP_NOTICES <= 64, "each notice has a bit");

struct native_source {
	struct tkp_source source;
	struct tkp_native_sampler sampler;
	uint64_t notices_given; /* the flusher's; a bit each */
};

static struct tkp_native_sampler *sampler_of(const struct tkp_source *source)
{
	return &((struct native_source *)source)->sampler;
}

/* Waking up is most of the cost, so threads' states are looked at less often than CPUs are sampled.
 */
static uint64_t tick_period_ns(uint64_t period_ns)
{
	return tkp_max(period_ns, tkp_min(PERIODS_A_LOOK * period_ns, LOOK_GAP_MAX_NS));
}

static void init(struct tkp_source *source)
{
	tkp_sampler_init(sampler_of(source), source->pipeline);
}

/* What a new process has used before the library's start went to exec and the dynamic linker. More
 * than a little may be an earlier program's, which has reported it. */
static void count_start_of_process(struct tkp_estimator *estimator)
{
	static bool is_counted;

	if (!is_counted && estimator->explained_cpu_ns < TKP_START_UP_CPU_MAX_NS)
		estimator->starting_cpu_ns =
			tkp_sat_sub(estimator->explained_cpu_ns, estimator->own_cpu_ns);
	is_counted = true;
}

static void start(struct tkp_source *source, bool since_fork)
{
	const struct tkp_native_sampler *sampler = sampler_of(source);
	struct tkp_estimator *estimator = &source->pipeline->estimator;

	if (!since_fork)
		count_start_of_process(estimator);
	source->pipeline->periods_ns[TKP_RATE_CPU] = sampler->asked_cpu_period_ns;
	tkp_cpu_timers_enable(sampler->asked_cpu_period_ns);
	estimator->timer_period_ns = tkp_cpu_timer_period_ns();
	estimator->kernel_tick_ns = tkp_kernel_tick_ns();
	tkp_host_hooks_enable(sampler->perf == TICKPROF_ON ? 0 : sampler->signals[0],
			      sampler->perf != TICKPROF_OFF);
}

static void begin_ticks(struct tkp_source *source)
{
	tkp_cpu_sampling_begin(sampler_of(source));
}

static uint64_t tick(struct tkp_source *source, const struct tkp_tick *tick)
{
	return tkp_sampler_round(sampler_of(source), tick);
}

static void end_ticks(struct tkp_source *source)
{
	tkp_sampler_end(sampler_of(source));
}

static void give_notice(unsigned notice)
{
	static const char *const obstacles[TKP_TIMER_OBSTACLES] = {
		[TKP_TIMER_SIGNAL_TAKEN] =
			"the program handles or ignores our signal itself (set TICKPROF_SIGNAL to another one)",
		[TKP_TIMER_SIGNAL_BLOCKED] = "a thread blocks our signal (see TICKPROF_SIGNAL)",
		[TKP_TIMER_SMALL_STACK] =
			"a thread has too small a stack for signals (under 96 KiB)",
		[TKP_TIMER_SMALL_ALTERNATE_STACK] =
			"a thread has too small an alternate stack for our signal beside its own",
		[TKP_TIMER_LIMIT] =
			"a thread could have no CPU timer (we take at most an eighth of RLIMIT_SIGPENDING)",
		[TKP_TIMER_FILTERED] =
			"the program may be filtering its own system calls, and so is sent no signal",
		[TKP_TIMER_IN_STEP] =
			"a thread's work keeps step with the kernel's tick, where CPU timers cannot see it fairly",
	};
	static const char *const outcomes[TKP_RING_OUTCOMES] = {
		[TKP_RING_LACKS_FRAMES] = "so its CPU samples lack explicit frames",
		[TKP_RING_SWITCHED_OFF] =
			"and TICKPROF_PERF=0 rules out the task clock, so its CPU time shows as [unsampled]",
		[TKP_RING_FILTERED] =
			"and a seccomp filter may forbid the task clock (TICKPROF_PERF=1 tries it), so its CPU time shows as [unsampled]",
		[TKP_RING_REFUSED] =
			"and Linux refuses the task clock (see kernel.perf_event_paranoid), so its CPU time shows as [unsampled]",
		[TKP_RING_NO_MEMORY] =
			"and the task clock needs more locked memory (we take at most a quarter of RLIMIT_MEMLOCK), so its CPU time shows as [unsampled]",
	};
	static const char *const others[TKP_NOTICES] = {
		[TKP_NOTICE_NO_PROCFS] =
			"/proc/self/task cannot be read, so threads cannot be found; their CPU time shows as [unsampled]",
		[TKP_NOTICE_NO_PERF] =
			"TICKPROF_PERF=1, but perf_event_open failed; using CPU timers",
		[TKP_NOTICE_THROTTLED] =
			"the kernel throttled the task clock, and that time shows as [lost]; lower TICKPROF_HZ, or raise kernel.perf_event_max_sample_rate",
		[TKP_NOTICE_REAL_TIME] =
			"the program's real-time policy (SCHED_FIFO or SCHED_RR) keeps our timer from running, so waits and threads may show as [unsampled]; give it one more CPU",
		[TKP_NOTICE_TABLE_FULL] =
			"there are more threads than TICKPROF_MEMORY has room for; the CPU time of the rest shows as [unsampled]",
	};

	if (others[notice])
		tkp_log("%s", others[notice]);
	else
		tkp_log("%s, %s", obstacles[notice / TKP_RING_OUTCOMES],
			outcomes[notice % TKP_RING_OUTCOMES]);
}

static bool is_starved_by_real_time(const struct tkp_pipeline *pipeline)
{
	return tkp_ticks_due(&pipeline->estimator.schedule, tkp_now_ns()) > STARVED_TICKS_MIN &&
	       2 * tkp_counter(TKP_LATE_TICKS) >= tkp_counter(TKP_TICKS) && tkp_is_real_time();
}

/* A thread posts nothing while it stays in one state, so that time is added before a flush. */
static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	struct native_source *self = (struct native_source *)source;
	struct tkp_pipeline *pipeline = source->pipeline;
	uint64_t fresh = atomic_load(&self->sampler.notices) & ~self->notices_given;
	uint64_t due = tkp_ticks_due(&pipeline->estimator.schedule, pipeline->captures->read_ns);

	if (reason != TKP_DRAIN_BUFFERS && is_starved_by_real_time(pipeline))
		fresh |= UINT64_C(1) << TKP_NOTICE_REAL_TIME & ~self->notices_given;
	for (self->notices_given |= fresh; fresh; fresh &= fresh - 1)
		give_notice((unsigned)__builtin_ctzll(fresh));
	if (reason == TKP_DRAIN_BUFFERS)
		return;
	/* An asked flush may be the last too. A stretch without a look yet takes the state before
	 * it. */
	if (reason < TKP_DRAIN_FOR_ASKED_FLUSH)
		due = tkp_min(due, atomic_load(&self->sampler.watermark));
	TKP_EACH_THREAD (thread, &pipeline->threads, TKP_HELD_BY_FLUSHER) {
		tkp_states_extend(&pipeline->estimator, thread, due);
		pipeline->make_room(pipeline);
	}
}

static void stacks_cleared(struct tkp_source *source)
{
	atomic_store(&sampler_of(source)->wants_stacks, true);
}

static void set_strides(struct tkp_source *source, const uint32_t strides[TKP_RATES])
{
	struct tkp_native_sampler *sampler = sampler_of(source);

	for (int rate = 0; rate < TKP_RATES; rate++)
		atomic_store(&sampler->wanted_strides[rate], strides[rate]);
	tkp_cpu_timers_set_period(sampler->asked_cpu_period_ns * strides[TKP_RATE_CPU]);
}

static void strides_changed(struct tkp_source *source)
{
	source->pipeline->estimator.timer_period_ns = tkp_cpu_timer_period_ns();
}

static enum tickprof_cpu_method cpu_method(const struct tkp_source *source)
{
	unsigned methods = atomic_load(&sampler_of(source)->methods);

	if (!(methods >> TICKPROF_CPU_TASK_CLOCK & 1))
		return TICKPROF_CPU_TIMERS;
	return methods >> TICKPROF_CPU_TIMERS & 1 ? TICKPROF_CPU_TASK_CLOCK_AND_TIMERS
						  : TICKPROF_CPU_TASK_CLOCK;
}

static void disarm(void)
{
	tkp_host_hooks_disable();
	tkp_cpu_timers_disable();
}

static void after_fork(void)
{
	tkp_host_hooks_disable();
	tkp_cpu_timers_after_fork();
}

const struct tkp_source_type tkp_native_source = {
	.size = sizeof(struct native_source),
	.uses_captures = true,
	.tick_period_ns = tick_period_ns,
	.init = init,
	.start = start,
	.begin_ticks = begin_ticks,
	.tick = tick,
	.end_ticks = end_ticks,
	.drain = drain,
	.stacks_cleared = stacks_cleared,
	.set_strides = set_strides,
	.strides_changed = strides_changed,
	.cpu_method = cpu_method,
	.disarm = disarm,
	.after_fork = after_fork,
};
