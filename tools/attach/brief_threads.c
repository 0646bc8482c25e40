#include "attach/brief_threads.h"

#include <math.h>

#include "aggregate/states.h"
#include "attach/log.h"
#include "attach/state.h"

#define CREATORS_MAX 8
/* A thread is brief if it lives for fewer periods than this. */
#define BRIEF_PERIODS 8
#define BRIEF_THREADS_NOTED 20
/* A creator's clock is set from at least so many exits, and closed if they take longer to come. */
#define EXITS_A_REVIEW 4
#define REVIEW_GAP_MAX_NS TKP_SECOND
/* The fast clock's period is drawn from between these parts of a life. */
#define LIFE_PARTS_MOST 16
#define LIFE_PARTS_LEAST 4
/* But it is never under this part of the asked period, nor fills a ring sooner than this. */
#define RATE_FACTOR_MAX 32
#define RING_TIME_MIN_NS (8 * TKP_MS)
/* A thread whose birth was missed may have the clock too. */
#define OPEN_MAX_NS (500 * TKP_MS)
#define GOLDEN_RATIO 1.618033988749895

struct creator {
	pid_t pid;
	pid_t tid; /* 0 in a free entry */
	struct fast_clock clock;
	uint64_t serial; /* of this opening of the clock; 0 while it is closed */
	uint64_t opened_ns;
	uint64_t period_ns;
	uint64_t draws;
	bool is_outlived; /* by a thread that is not brief after all */

	/* Since the last review. */
	uint64_t reviewed_ns;
	uint64_t own_cpu_ns;
	uint64_t exits;
	uint64_t lives_ns;
};

static struct creator creators[CREATORS_MAX];
static uint64_t last_serial;
static uint64_t unhelped_threads;

static struct creator *creator_with_id(pid_t tid)
{
	for (struct creator *creator = creators; creator < creators + CREATORS_MAX; creator++) {
		if (creator->tid == tid)
			return creator;
	}
	return NULL;
}

/* NULL unless the thread has a fast clock that is still open. */
static struct creator *clock_owner(const struct watched_thread *thread)
{
	for (struct creator *creator = creators; creator < creators + CREATORS_MAX; creator++) {
		if (creator->serial && creator->serial == thread->birth.clock_serial)
			return creator;
	}
	return NULL;
}

bool has_fast_clock(const struct watched_thread *thread)
{
	return clock_owner(thread) != NULL;
}

void brief_note_birth(struct watched_thread *thread, const struct watched_thread *creator,
		      const struct perf_news *news)
{
	const struct creator *known = creator_with_id(news->parent.tid);
	bool is_direct = known && known->serial && news->time_ns > known->opened_ns;

	thread->birth = (struct birth){
		.time_ns = news->time_ns,
		.creator_pid = news->parent.pid,
		.creator_tid = news->parent.tid,
		.clock_serial = is_direct ? known->serial : creator->birth.clock_serial,
		.clock_period_ns = is_direct ? known->period_ns : creator->birth.clock_period_ns,
	};
}

static void count_unhelped(uint64_t threads)
{
	unhelped_threads += threads;
	if (unhelped_threads >= BRIEF_THREADS_NOTED)
		tkp_log("threads or processes end within a few sampling periods, and their time after their last sample shows as [unsampled]; raise --hz, or start the program with tickprof record");
}

void brief_note_exit(struct attached_process *process, const struct watched_thread *thread,
		     uint64_t time_ns)
{
	const struct birth *birth = &thread->birth;
	const struct creator *owner = clock_owner(thread);
	uint64_t period_ns = recorder.recording.period_ns;
	uint64_t life_ns =
		tkp_min(tkp_sat_sub(time_ns, birth->time_ns),
			thread->estimated_ns + (owner ? owner->period_ns : period_ns) / 2);
	struct creator *creator = NULL;

	/* Otherwise its time after its last sample may be most of its life. */
	if (birth->sampled_rings || time_ns > birth->time_ns + BRIEF_PERIODS * period_ns)
		tkp_states_allow_for_exit(&process->estimator);
	if (birth->creator_tid && life_ns < BRIEF_PERIODS * period_ns &&
	    recorder.recording.coverage == TKP_COVERED_BY_TASK_CLOCK) {
		creator = creator_with_id(birth->creator_tid);
		creator = creator ? creator : creator_with_id(0);
	}
	if (!creator) {
		count_unhelped(!owner && thread->estimated_ns < 2 * period_ns);
		return;
	}
	if (!creator->tid)
		*creator = (struct creator){ .pid = birth->creator_pid,
					     .tid = birth->creator_tid,
					     .reviewed_ns = time_ns };
	creator->exits++;
	creator->lives_ns += life_ns;
}

/* A clock that is opened during a fork is not inherited, which shows at the ordinary samples. */
static bool lacks_clock(struct birth *birth, uint64_t period_ns)
{
	birth->skipped_ns += period_ns;
	if (birth->sampled_rings || birth->skipped_ns <= 2 * birth->clock_period_ns)
		return false;
	birth->clock_serial = 0;
	return true;
}

/* A sample stands for the half periods on either side, and a CPU's first for the start too. */
uint64_t brief_worth_of_sample(struct watched_thread *thread, const struct perf_news *news)
{
	struct creator *owner = clock_owner(thread);
	uint64_t ring = UINT64_C(1) << news->ring % 64;
	uint64_t period_ns = news->sample.period;
	bool is_first = !(thread->birth.sampled_rings & ring);

	if (period_ns == recorder.recording.period_ns)
		return owner && !lacks_clock(&thread->birth, period_ns) ? 0 : period_ns;
	if (!owner)
		return 0;
	thread->birth.sampled_rings |= ring;
	owner->is_outlived |= thread->estimated_ns > BRIEF_PERIODS * recorder.recording.period_ns;
	return period_ns + (is_first ? period_ns / 2 : 0);
}

/* The threads go back to their ordinary clocks at this point in the news. */
static void close_clock(struct creator *creator)
{
	if (!creator->serial)
		return;
	events_drain(&recorder.events, tkp_now_ns(), take_news);
	events_close_fast_clock(&recorder.events, &creator->clock);
	creator->serial = 0;
	creator->is_outlived = false;
}

static void open_clock(struct creator *creator)
{
	if (events_open_fast_clock(&recorder.events, creator->tid, creator->period_ns,
				   &creator->clock) != 0) {
		count_unhelped(EXITS_A_REVIEW);
		creator->period_ns = 0;
		return;
	}
	creator->serial = ++last_serial;
	creator->opened_ns = tkp_now_ns();
	tkp_log("threads or processes that live for only a few periods are sampled more often than --hz says, which slows them");
}

/* 0 if no period that is allowed would be of use. The creator is sampled too, in vain, so that may
 * happen only a few times for each thread. */
static uint64_t draw_period_ns(struct creator *creator, uint64_t own_cpu_ns)
{
	uint64_t asked_ns = recorder.recording.period_ns;
	uint64_t life_ns = creator->lives_ns / creator->exits;
	uint64_t least_ns = tkp_max(
		tkp_max(life_ns / LIFE_PARTS_MOST, own_cpu_ns / creator->exits / LIFE_PARTS_LEAST),
		tkp_max(asked_ns / RATE_FACTOR_MAX,
			RING_TIME_MIN_NS / events_samples_a_ring(&recorder.events)));
	double place = fmod((double)++creator->draws * GOLDEN_RATIO, 1);

	if (least_ns * LIFE_PARTS_LEAST > 2 * life_ns)
		return 0;
	/* Its lowest bit tells it from the asked period, which is even. */
	return (uint64_t)((double)least_ns *
			  pow((double)LIFE_PARTS_MOST / LIFE_PARTS_LEAST, place)) |
	       1;
}

static void set_period(struct creator *creator, const struct watched_thread *thread,
		       uint64_t now_ns)
{
	/* The first review has no earlier reading to go by. */
	uint64_t own_cpu_ns =
		creator->own_cpu_ns ? tkp_sat_sub(thread->estimated_ns, creator->own_cpu_ns) : 0;

	creator->period_ns = draw_period_ns(creator, own_cpu_ns);
	if (!creator->period_ns)
		count_unhelped(creator->exits);
	else if (creator->serial)
		events_set_period(&creator->clock, creator->period_ns);
	creator->reviewed_ns = now_ns;
	creator->own_cpu_ns = thread->estimated_ns;
	creator->exits = creator->lives_ns = 0;
}

static void review(struct creator *creator, uint64_t now_ns)
{
	const struct attached_process *process;
	const struct tkp_thread *thread;

	if (creator->is_outlived || now_ns > creator->opened_ns + OPEN_MAX_NS)
		close_clock(creator);
	process = find_process(creator->pid);
	thread = process ? process_find_thread(process, creator->tid) : NULL;
	if (!thread || has_fast_clock(watched(process, thread)) ||
	    (creator->exits < EXITS_A_REVIEW &&
	     now_ns > creator->reviewed_ns + REVIEW_GAP_MAX_NS)) {
		count_unhelped(creator->period_ns ? 0 : creator->exits);
		close_clock(creator);
		*creator = (struct creator){ 0 };
		return;
	}
	if (creator->exits >= EXITS_A_REVIEW)
		set_period(creator, watched(process, thread), now_ns);
	if (!creator->period_ns)
		close_clock(creator);
	else if (!creator->serial)
		open_clock(creator);
}

void brief_review(uint64_t now_ns)
{
	for (struct creator *creator = creators; creator < creators + CREATORS_MAX; creator++) {
		if (creator->tid)
			review(creator, now_ns);
	}
}

void brief_close(void)
{
	for (struct creator *creator = creators; creator < creators + CREATORS_MAX; creator++)
		events_close_fast_clock(&recorder.events, &creator->clock);
	memset(creators, 0, sizeof creators);
	unhelped_threads = 0;
}
