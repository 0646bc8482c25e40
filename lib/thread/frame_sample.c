/* The timer thread is sometimes late, and its delays correlate with the host's work: it gets a CPU
 * when a host thread blocks, and wakes slowly on an idle CPU. So a thread that changes its stack
 * rarely is self-timed. It stays off the inline path and reads the clock at each change of stack,
 * which tells exactly in which stack a tick fell and how much CPU time that stack used. Its budget
 * is SELF_TIMED_CHANGES changes in each period; past that it returns to the inline path until the
 * timer's next tick. */
#include "thread/frame_sample.h"

#include <sched.h>

#include "runtime/cost.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "util/racy_copy.h"

/* Samples leave this much of the ring to the records that account for losses and endings. */
#define RESERVE_WORDS 256
/* The room that a thread's last two records need. */
#define ENDING_WORDS (2 * tkp_words(sizeof(struct tkp_raw_header)))
#define SELF_TIMED_CHANGES 32
#define BUDGET_BURST_PERIODS 8
/* For this long after it was over its budget, a thread wants the timer's visits even while it is
 * self-timed. The timer is still running then, and may preempt it in a short stay. */
#define STAY_AWAKE_NS (100 * TKP_MS)
/* What a change of stack costs beyond what its own clock readings show. */
#define CHANGE_COST_NS 50
#define COST_BATCH_NS (2 * TKP_US)
#define DRAIN_AT_WORDS (TKP_RING_WORDS / 4)

/* Stored between runs, and the period by the flusher too. Relaxed: a thread that sees a mixture of
 * old and new values takes a sample too many or too few, and the flusher counts ticks by its own
 * copy. */
static struct {
	_Atomic uint32_t max_depth; /* 0 while off */
	_Atomic uint64_t origin_ns;
	_Atomic uint64_t period_ns;
	_Atomic uint64_t seed;
} sampling = { .period_ns = TKP_SECOND };

/* Threads that end without room for a record add to these, and the flusher takes them. Relaxed:
 * they publish nothing else. */
static struct {
	_Atomic uint64_t ticks;
	_Atomic uint64_t cpu_ns;
} unrecorded;

struct tkp_lost_time tkp_sample_take_unrecorded(void)
{
	return (struct tkp_lost_time){
		.ticks = atomic_exchange_explicit(&unrecorded.ticks, 0, memory_order_relaxed),
		.cpu_ns = atomic_exchange_explicit(&unrecorded.cpu_ns, 0, memory_order_relaxed),
	};
}

void tkp_sampling_start(const struct tkp_schedule *schedule, uint32_t max_depth)
{
	/* What is left is an earlier run's, or the parent process's. */
	tkp_sample_take_unrecorded();
	atomic_store_explicit(&sampling.origin_ns, schedule->origin_ns, memory_order_relaxed);
	atomic_store_explicit(&sampling.period_ns, schedule->period_ns, memory_order_relaxed);
	atomic_store_explicit(&sampling.seed, schedule->seed, memory_order_relaxed);
	atomic_store_explicit(&sampling.max_depth, max_depth, memory_order_relaxed);
}

void tkp_sampling_set_period(uint64_t period_ns)
{
	atomic_store_explicit(&sampling.period_ns, period_ns, memory_order_relaxed);
}

void tkp_sampling_stop(void)
{
	atomic_store_explicit(&sampling.max_depth, 0, memory_order_relaxed);
}

static struct tkp_schedule sampling_schedule(void)
{
	return (struct tkp_schedule){
		.origin_ns = atomic_load_explicit(&sampling.origin_ns, memory_order_relaxed),
		.period_ns = atomic_load_explicit(&sampling.period_ns, memory_order_relaxed),
		.seed = atomic_load_explicit(&sampling.seed, memory_order_relaxed),
	};
}

static uint32_t sampling_depth(void)
{
	return atomic_load_explicit(&sampling.max_depth, memory_order_relaxed);
}

static bool push_record(struct tkp_shadow_stack *shadow, const struct tkp_raw_header *header,
			const char *text)
{
	struct tkp_ring *ring = &shadow->ring;
	const uint64_t start = tkp_ring_head(ring);
	uint64_t used = start - tkp_ring_tail(ring);
	uint64_t head;
	size_t words = tkp_words(sizeof *header) + header->depth + tkp_words(header->label_bytes);

	if (used + words + (header->kind == TKP_RAW_SAMPLE ? RESERVE_WORDS : 0) > TKP_RING_WORDS)
		return false;
	head = tkp_ring_write(ring, start, header, sizeof *header);
	head = tkp_ring_write(ring, head, shadow->abi.frames, header->depth * sizeof(uint64_t));
	head = tkp_ring_write(ring, head, text, header->label_bytes);
	tkp_ring_publish(ring, start, head);
	if (used < DRAIN_AT_WORDS && used + words >= DRAIN_AT_WORDS)
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	return true;
}

static bool report_dropped(struct tkp_shadow_stack *shadow)
{
	struct tkp_raw_header header = { .mark = shadow->dropped, .kind = TKP_RAW_LOST };

	if (shadow->dropped.tid && !push_record(shadow, &header, ""))
		return false;
	shadow->dropped.tid = 0;
	return true;
}

static void describe_stack(struct tkp_raw_header *header, uint32_t depth, uint32_t limit)
{
	header->truncated = depth > limit;
	header->depth = (uint16_t)tkp_min(depth, limit);
}

/* Relaxed: others read these under the sequence count. */
static void begin_segment(struct tkp_shadow_stack *shadow, bool self_timed, uint64_t now_ns,
			  uint64_t cpu_ns)
{
	atomic_store_explicit(&shadow->self_timed, self_timed, memory_order_relaxed);
	atomic_store_explicit(&shadow->segment_ns, now_ns, memory_order_relaxed);
	atomic_store_explicit(&shadow->segment_cpu_ns, cpu_ns, memory_order_relaxed);
}

static void expect_next_tick(struct tkp_shadow_stack *shadow, uint64_t now_ns)
{
	struct tkp_schedule schedule = sampling_schedule();

	shadow->next_tick_period_ns = schedule.period_ns;
	shadow->next_tick_ns = tkp_tick_instant(&schedule, tkp_ticks_due(&schedule, now_ns));
}

void tkp_sample_begin(struct tkp_shadow_stack *shadow)
{
	uint64_t now_ns = tkp_now_ns();
	uint64_t cpu_ns = 0;

	tkp_thread_cpu_ns(0, &cpu_ns);
	atomic_store_explicit(&shadow->born_ns, now_ns, memory_order_relaxed);
	atomic_store_explicit(&shadow->born_cpu_ns, cpu_ns, memory_order_relaxed);
	shadow->dropped.tid = 0;
	shadow->spent_until_ns = 0;
	atomic_store_explicit(&shadow->short_stays, 0, memory_order_relaxed);
	atomic_store_explicit(&shadow->last_cpu, sched_getcpu(), memory_order_relaxed);
	/* Start self-timed even while sampling is off: a run that starts at this moment may miss
	 * this shadow stack. The next change of stack checks whether sampling is on. */
	begin_segment(shadow, true, now_ns, cpu_ns);
	expect_next_tick(shadow, now_ns);
}

static void read_clocks(struct tkp_mark *mark, uint64_t now_ns)
{
	if (mark->kind == TKP_TIMED_BY_OWNER) {
		mark->time_ns = now_ns;
		mark->cpu_ns = mark->since_cpu_ns + (mark->time_ns - mark->since_ns);
		if (mark->time_ns - mark->since_ns < TKP_SHORT_STAY_NS)
			return;
	}
	/* The kernel may preempt the thread in this system call. The wall clock is read afterwards,
	 * so that the wait is charged to the stack that used up the time slice. */
	tkp_thread_cpu_ns(0, &mark->cpu_ns);
	mark->time_ns = tkp_max(mark->time_ns, tkp_now_ns());
}

static bool spend_timing_budget(struct tkp_shadow_stack *shadow, uint64_t now_ns)
{
	uint64_t period_ns = atomic_load_explicit(&sampling.period_ns, memory_order_relaxed);
	uint64_t floor_ns = tkp_sat_sub(now_ns, BUDGET_BURST_PERIODS * period_ns);

	shadow->spent_until_ns = tkp_min(tkp_max(shadow->spent_until_ns, floor_ns), now_ns) +
				 period_ns / SELF_TIMED_CHANGES;
	return shadow->spent_until_ns <= now_ns;
}

static void count_short_stays(struct tkp_shadow_stack *shadow, const struct tkp_mark *mark)
{
	uint32_t count = atomic_load_explicit(&shadow->short_stays, memory_order_relaxed);
	bool is_short = mark->cpu_ns - mark->since_cpu_ns < TKP_SHORT_STAY_NS;

	atomic_store_explicit(&shadow->short_stays, is_short ? count + 1 : 0, memory_order_relaxed);
}

static void record(struct tkp_shadow_stack *shadow, const struct tkp_mark *mark, uint32_t max_depth)
{
	struct tkp_raw_header header = { .mark = *mark,
					 .label_bytes = shadow->labels.size,
					 .request = tkp_request_note_sample(&shadow->requests) };

	describe_stack(&header, shadow->abi.depth, max_depth);
	tkp_own_thread_name(header.thread_name);
	if ((shadow->dropped.tid &&
	     !(tkp_ring_room(&shadow->ring) > TKP_RING_WORDS / 2 && report_dropped(shadow))) ||
	    !push_record(shadow, &header, shadow->labels.text))
		shadow->dropped = *mark;
	expect_next_tick(shadow, mark->time_ns);
	if (atomic_load(&tkp_timer_measures_intervals) &&
	    2 * tkp_sat_sub(mark->cpu_ns, mark->since_cpu_ns) > mark->time_ns - mark->since_ns)
		tkp_shadow_wake(shadow);
}

/* The total is shared among threads, so each adds to it in batches. */
static void charge(struct tkp_shadow_stack *shadow, uint64_t ns)
{
	shadow->uncharged_ns += tkp_min(ns, TKP_COST_MAX_NS / 10) + CHANGE_COST_NS;
	if (shadow->uncharged_ns < COST_BATCH_NS)
		return;
	tkp_cost_in_host_thread(TKP_RATE_TICKS, shadow->uncharged_ns);
	shadow->uncharged_ns = 0;
}

void tkp_sample_take(struct tkp_shadow_stack *shadow, bool no_timer)
{
	struct tkp_mark mark;
	uint64_t tick = tkp_shadow_mark(shadow, &mark);
	bool ticked = tick != atomic_load_explicit(&shadow->seen, memory_order_relaxed);
	uint32_t max_depth = sampling_depth();
	uint64_t began_ns;
	uint64_t ended_ns;
	bool self_timed;

	if (!ticked && mark.kind != TKP_TIMED_BY_OWNER)
		return;
	/* Relaxed: others read it under the sequence count, or as a hint. */
	atomic_store_explicit(&shadow->seen, tick, memory_order_relaxed);
	atomic_store_explicit(&shadow->hits_seen, mark.hits, memory_order_relaxed);
	if (!max_depth) {
		begin_segment(shadow, false, 0, 0);
		return;
	}
	began_ns = tkp_now_ns();
	read_clocks(&mark, began_ns);
	ended_ns = mark.time_ns;
	if (mark.kind == TKP_TIMED_BY_OWNER)
		count_short_stays(shadow, &mark);
	/* A new period makes next_tick_ns meaningless. So does a new run, which parks every shadow
	 * stack. */
	if (mark.time_ns >= shadow->next_tick_ns ||
	    shadow->next_tick_period_ns !=
		    atomic_load_explicit(&sampling.period_ns, memory_order_relaxed) ||
	    (ticked && tick & TKP_TICK_PARKED)) {
		record(shadow, &mark, max_depth);
		ended_ns = tkp_now_ns();
	}
	charge(shadow, tkp_sat_sub(ended_ns, began_ns));
	/* A tick that came early is taken, but the next segment starts now. */
	if (mark.kind == TKP_TIMED_BY_TIMER)
		mark.time_ns = tkp_now_ns();
	self_timed = spend_timing_budget(shadow, mark.time_ns) || no_timer;
	begin_segment(shadow, self_timed, mark.time_ns, mark.cpu_ns);
	if (ticked || !self_timed)
		atomic_store_explicit(&shadow->last_cpu, sched_getcpu(), memory_order_relaxed);
	if (!self_timed)
		shadow->awake_until_ns = mark.time_ns + STAY_AWAKE_NS;
	if (mark.time_ns < shadow->awake_until_ns)
		tkp_shadow_wake(shadow);
}

/* Only the endings of earlier owners use up a ring's reserve. So the ring has been full for all of
 * this thread's life, and the flusher has had no mark of it. */
static void add_to_unrecorded(const struct tkp_mark *last)
{
	struct tkp_schedule schedule = sampling_schedule();

	if (last->born_ns < schedule.origin_ns)
		return;
	atomic_fetch_add_explicit(&unrecorded.ticks,
				  tkp_ticks_due(&schedule, last->time_ns) -
					  tkp_ticks_due(&schedule, last->born_ns),
				  memory_order_relaxed);
	atomic_fetch_add_explicit(&unrecorded.cpu_ns, tkp_sat_sub(last->cpu_ns, last->born_cpu_ns),
				  memory_order_relaxed);
}

void tkp_sample_end(struct tkp_shadow_stack *shadow)
{
	struct tkp_raw_header header = { .kind = TKP_RAW_END };

	if (!sampling_depth())
		return;
	tkp_shadow_mark(shadow, &header.mark);
	header.mark.time_ns = tkp_now_ns();
	tkp_own_thread_name(header.thread_name);
	tkp_thread_cpu_ns(0, &header.mark.cpu_ns);
	if (tkp_ring_room(&shadow->ring) < ENDING_WORDS) {
		add_to_unrecorded(&header.mark);
		return;
	}
	if (shadow->dropped.tid)
		shadow->dropped = header.mark;
	report_dropped(shadow);
	push_record(shadow, &header, "");
}

bool tkp_sample_pop(struct tkp_shadow_stack *shadow, uint64_t head, struct tkp_raw_sample *sample)
{
	struct tkp_raw_header *header = &sample->header;
	struct tkp_ring *ring = &shadow->ring;
	uint64_t tail = tkp_ring_tail(ring);

	if (tail >= head)
		return false;
	tail = tkp_ring_read(ring, tail, header, sizeof *header);
	/* Validate the header. A signal handler that is slow, or switches stacks, can be mistaken
	 * for one that left by siglongjmp, and may then overwrite a record. */
	if (header->depth > TICKPROF_ABI_FRAMES || header->label_bytes > sizeof sample->labels ||
	    tail + header->depth + tkp_words(header->label_bytes) > head) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
		tkp_ring_consume(ring, head);
		return false;
	}
	tail = tkp_ring_read(ring, tail, sample->frames, header->depth * sizeof(uint64_t));
	tail = tkp_ring_read(ring, tail, sample->labels, header->label_bytes);
	tkp_ring_consume(ring, tail);
	return true;
}

enum tkp_observation tkp_sample_observe(struct tkp_shadow_stack *shadow,
					struct tkp_raw_sample *sample, struct tkp_mark *dropped)
{
	/* Pairs with the release in tkp_shadow_unlock(). */
	uint32_t sequence = atomic_load_explicit(&shadow->sequence, memory_order_acquire);
	struct tkp_raw_header *header = &sample->header;
	bool pending;

	if (sequence & 1 || tkp_ring_head(&shadow->ring) != tkp_ring_tail(&shadow->ring))
		return TKP_OBSERVED_NOTHING;
	*header = (struct tkp_raw_header){ .kind = TKP_RAW_SAMPLE };
	pending = (tkp_shadow_mark(shadow, &header->mark) !=
			   atomic_load_explicit(&shadow->seen, memory_order_relaxed) &&
		   tkp_shadow_is_on_slow_path(shadow)) ||
		  header->mark.kind == TKP_TIMED_BY_OWNER;
	header->mark.time_ns = tkp_max(header->mark.time_ns, tkp_now_ns());
	if (!header->mark.tid || !tkp_thread_cpu_ns(header->mark.tid, &header->mark.cpu_ns))
		return TKP_OBSERVED_NOTHING;
	tkp_racy_copy(dropped, &shadow->dropped, sizeof *dropped);
	if (pending) {
		/* Pairs with the release in tickprof_store_(). */
		describe_stack(header, __atomic_load_n(&shadow->abi.depth, __ATOMIC_ACQUIRE),
			       sampling_depth());
		for (uint32_t at = 0; at < header->depth; at++)
			sample->frames[at] =
				__atomic_load_n(&shadow->abi.frames[at], __ATOMIC_RELAXED);
		tkp_racy_copy(&header->label_bytes, &shadow->labels.size,
			      sizeof shadow->labels.size);
		header->label_bytes = (uint32_t)tkp_min(header->label_bytes, sizeof sample->labels);
		tkp_racy_copy(sample->labels, shadow->labels.text, header->label_bytes);
		header->request = tkp_request_note_sample(&shadow->requests);
	}
	/* Pairs with the release fence in tkp_shadow_lock(). */
	atomic_thread_fence(memory_order_acquire);
	if (atomic_load_explicit(&shadow->sequence, memory_order_relaxed) != sequence)
		return TKP_OBSERVED_NOTHING;
	return pending ? TKP_OBSERVED_SAMPLE : TKP_OBSERVED_OWNER;
}
