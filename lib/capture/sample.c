/* A timer is late now and then, and late in step with the host: it runs when a worker blocks, and
 * wakes slowly on an idle CPU. So a thread that can afford to keeps time itself. It stays off the
 * inline path, reads the clock at each change of stack, and knows exactly in which stack a tick
 * fell and how much CPU time that stack used. It may do so for SELF_TIMED_CHANGES changes in each
 * period; past that it is back on the inline path until the timer's next tick. */
#include "capture/sample.h"

#include <sched.h>
#include <sys/prctl.h>

#include "base/counters.h"
#include "base/unsteady.h"

/* Samples leave this much of the ring to the records that account for losses and endings. */
#define RESERVE_WORDS 256
#define SELF_TIMED_CHANGES 32
#define PERIODS_SAVED_UP 8
/* A shorter stretch is taken to be all CPU time, which saves a system call. */
#define SHORT_SEGMENT_NS (20 * TKP_US)
#define DRAIN_AT_WORDS (TKP_RING_WORDS / 4)

struct tkp_bell tkp_flusher_bell;

/* Stored between runs. Relaxed: a thread that sees a mixture of two runs' values takes a sample
 * too many or too few, and the flusher counts ticks by its own copy. */
static struct {
	_Atomic uint32_t max_depth; /* 0 while off */
	_Atomic uint64_t origin_ns;
	_Atomic uint64_t period_ns;
	_Atomic uint64_t seed;
} sampling = { .period_ns = TKP_SECOND };

void tkp_sampling_start(const struct tkp_schedule *schedule, uint32_t max_depth)
{
	atomic_store_explicit(&sampling.origin_ns, schedule->origin_ns, memory_order_relaxed);
	atomic_store_explicit(&sampling.period_ns, schedule->period_ns, memory_order_relaxed);
	atomic_store_explicit(&sampling.seed, schedule->seed, memory_order_relaxed);
	atomic_store_explicit(&sampling.max_depth, max_depth, memory_order_relaxed);
}

void tkp_sampling_stop(void)
{
	atomic_store_explicit(&sampling.max_depth, 0, memory_order_relaxed);
}

struct tkp_schedule tkp_sampling_schedule(void)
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

static bool push_record(struct tkp_lane *lane, const struct tkp_raw_header *header,
			const char *text)
{
	struct tkp_ring *ring = &lane->ring;
	const uint64_t start = tkp_ring_head(ring);
	uint64_t used = start - tkp_ring_tail(ring);
	uint64_t head;
	size_t words = tkp_words(sizeof *header) + header->depth + tkp_words(header->label_bytes);

	if (used + words + (header->kind == TKP_RAW_SAMPLE ? RESERVE_WORDS : 0) > TKP_RING_WORDS)
		return false;
	head = tkp_ring_write(ring, start, header, sizeof *header);
	head = tkp_ring_write(ring, head, lane->abi.frames, header->depth * sizeof(uint64_t));
	head = tkp_ring_write(ring, head, text, header->label_bytes);
	tkp_ring_publish(ring, start, head);
	if (used < DRAIN_AT_WORDS && used + words >= DRAIN_AT_WORDS)
		tkp_bell_ring(&tkp_flusher_bell);
	return true;
}

static bool report_dropped(struct tkp_lane *lane)
{
	struct tkp_raw_header header = { .mark = lane->dropped, .kind = TKP_RAW_LOST };

	if (lane->dropped.tid && !push_record(lane, &header, ""))
		return false;
	lane->dropped.tid = 0;
	return true;
}

static bool ring_is_roomy(struct tkp_ring *ring)
{
	return tkp_ring_head(ring) - tkp_ring_tail(ring) < TKP_RING_WORDS / 2;
}

static void describe_stack(struct tkp_raw_header *header, uint32_t depth, uint32_t limit)
{
	header->truncated = depth > limit;
	header->depth = (uint16_t)tkp_min(depth, limit);
}

/* Relaxed: others read these under the sequence count. */
static void begin_segment(struct tkp_lane *lane, bool self_timed, uint64_t now_ns, uint64_t cpu_ns)
{
	atomic_store_explicit(&lane->self_timed, self_timed, memory_order_relaxed);
	atomic_store_explicit(&lane->segment_ns, now_ns, memory_order_relaxed);
	atomic_store_explicit(&lane->segment_cpu_ns, cpu_ns, memory_order_relaxed);
}

static void expect_next_tick(struct tkp_lane *lane, uint64_t now_ns)
{
	struct tkp_schedule schedule = tkp_sampling_schedule();

	lane->next_tick_ns = tkp_tick_instant(&schedule, tkp_ticks_due(&schedule, now_ns));
}

void tkp_sample_begin(struct tkp_lane *lane)
{
	uint64_t now_ns = tkp_now_ns();
	uint64_t cpu_ns = 0;

	tkp_thread_cpu_ns(0, &cpu_ns);
	atomic_store_explicit(&lane->born_ns, now_ns, memory_order_relaxed);
	atomic_store_explicit(&lane->born_cpu_ns, cpu_ns, memory_order_relaxed);
	lane->dropped.tid = 0;
	lane->spent_until_ns = 0;
	/* Even while sampling is off: a run that starts at this very moment may not see the lane,
	 * and the next change finds out. */
	begin_segment(lane, true, now_ns, cpu_ns);
	expect_next_tick(lane, now_ns);
}

static void read_clocks(struct tkp_mark *mark)
{
	if (mark->kind == TKP_TIMED_BY_OWNER) {
		mark->time_ns = tkp_now_ns();
		mark->cpu_ns = mark->since_cpu_ns + (mark->time_ns - mark->since_ns);
		if (mark->time_ns - mark->since_ns < SHORT_SEGMENT_NS)
			return;
	}
	/* The kernel may take this call as its chance to preempt us. The wait that follows is the
	 * fault of the stack that used the time. */
	tkp_thread_cpu_ns(0, &mark->cpu_ns);
	mark->time_ns = tkp_max(mark->time_ns, tkp_now_ns());
}

static bool can_afford_change(struct tkp_lane *lane, uint64_t now_ns)
{
	uint64_t period_ns = atomic_load_explicit(&sampling.period_ns, memory_order_relaxed);
	uint64_t floor_ns = tkp_excess(now_ns, PERIODS_SAVED_UP * period_ns);

	lane->spent_until_ns = tkp_min(tkp_max(lane->spent_until_ns, floor_ns), now_ns) +
			       period_ns / SELF_TIMED_CHANGES;
	return lane->spent_until_ns <= now_ns;
}

static void record(struct tkp_lane *lane, const struct tkp_mark *mark, uint32_t max_depth)
{
	struct tkp_raw_header header = { .mark = *mark, .label_bytes = lane->labels.size };

	describe_stack(&header, lane->abi.depth, max_depth);
	if ((lane->dropped.tid && !(ring_is_roomy(&lane->ring) && report_dropped(lane))) ||
	    !push_record(lane, &header, lane->labels.text))
		lane->dropped = *mark;
	expect_next_tick(lane, mark->time_ns);
	if (atomic_load(&tkp_timer_is_curious) &&
	    2 * tkp_excess(mark->cpu_ns, mark->since_cpu_ns) > mark->time_ns - mark->since_ns)
		tkp_lane_wake(lane);
}

void tkp_sample_take(struct tkp_lane *lane, bool no_timer)
{
	struct tkp_mark mark;
	uint64_t tick = tkp_lane_mark(lane, &mark);
	bool ticked = tick != atomic_load_explicit(&lane->seen, memory_order_relaxed);
	uint32_t max_depth = sampling_depth();
	bool self_timed;

	if (!ticked && mark.kind != TKP_TIMED_BY_OWNER)
		return;
	/* Relaxed: others read it under the sequence count, or as a hint. */
	atomic_store_explicit(&lane->seen, tick, memory_order_relaxed);
	atomic_store_explicit(&lane->hits_seen, mark.hits, memory_order_relaxed);
	if (!max_depth) {
		begin_segment(lane, false, 0, 0);
		return;
	}
	read_clocks(&mark);
	/* A new run parks every lane, and makes next_tick_ns meaningless. */
	if (mark.time_ns >= lane->next_tick_ns || (ticked && tick & TKP_TICK_PARKED))
		record(lane, &mark, max_depth);
	/* A tick that came early is taken, but the next segment starts now. */
	if (mark.kind == TKP_TIMED_BY_TIMER)
		mark.time_ns = tkp_now_ns();
	self_timed = can_afford_change(lane, mark.time_ns) || no_timer;
	begin_segment(lane, self_timed, mark.time_ns, mark.cpu_ns);
	if (!self_timed) {
		atomic_store_explicit(&lane->last_cpu, sched_getcpu(), memory_order_relaxed);
		tkp_lane_wake(lane);
	}
}

void tkp_sample_end(struct tkp_lane *lane)
{
	struct tkp_raw_header header = { .kind = TKP_RAW_END, .label_bytes = TKP_THREAD_NAME_SIZE };
	char name[TKP_THREAD_NAME_SIZE] = "";

	if (!sampling_depth())
		return;
	/* How many ticks were dropped is the flusher's to know; it was at least one. */
	if (!report_dropped(lane))
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
	tkp_lane_mark(lane, &header.mark);
	header.mark.time_ns = tkp_now_ns();
	TKP_SYS(SYS_prctl, PR_GET_NAME, name);
	tkp_thread_cpu_ns(0, &header.mark.cpu_ns);
	/* Without this record the thread's last CPU time shows up among the other threads'. */
	push_record(lane, &header, name);
}

bool tkp_sample_pop(struct tkp_lane *lane, uint64_t head, struct tkp_raw_sample *sample)
{
	struct tkp_raw_header *header = &sample->header;
	struct tkp_ring *ring = &lane->ring;
	uint64_t tail = tkp_ring_tail(ring);

	if (tail >= head)
		return false;
	tail = tkp_ring_read(ring, tail, header, sizeof *header);
	/* A handler that is slow, or switches stacks, can pass for a siglongjmp, and write over a
	 * record. */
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

enum tkp_sight tkp_sample_observe(struct tkp_lane *lane, struct tkp_raw_sample *sample,
				  struct tkp_mark *dropped)
{
	/* Pairs with the release in tkp_lane_unlock(). */
	uint32_t sequence = atomic_load_explicit(&lane->sequence, memory_order_acquire);
	struct tkp_raw_header *header = &sample->header;
	bool pending;

	if (sequence & 1 || tkp_ring_head(&lane->ring) != tkp_ring_tail(&lane->ring))
		return TKP_SIGHT_NONE;
	*header = (struct tkp_raw_header){ .kind = TKP_RAW_SAMPLE };
	pending = (tkp_lane_mark(lane, &header->mark) !=
			   atomic_load_explicit(&lane->seen, memory_order_relaxed) &&
		   tkp_lane_is_barred(lane)) ||
		  header->mark.kind == TKP_TIMED_BY_OWNER;
	header->mark.time_ns = tkp_max(header->mark.time_ns, tkp_now_ns());
	if (!header->mark.tid || !tkp_thread_cpu_ns(header->mark.tid, &header->mark.cpu_ns))
		return TKP_SIGHT_NONE;
	tkp_copy_unsteady(dropped, &lane->dropped, sizeof *dropped);
	if (pending) {
		/* Pairs with the release in tickprof_store_(). */
		describe_stack(header, __atomic_load_n(&lane->abi.depth, __ATOMIC_ACQUIRE),
			       sampling_depth());
		for (uint32_t at = 0; at < header->depth; at++)
			sample->frames[at] =
				__atomic_load_n(&lane->abi.frames[at], __ATOMIC_RELAXED);
		tkp_copy_unsteady(&header->label_bytes, &lane->labels.size,
				  sizeof lane->labels.size);
		header->label_bytes = (uint32_t)tkp_min(header->label_bytes, sizeof sample->labels);
		tkp_copy_unsteady(sample->labels, lane->labels.text, header->label_bytes);
	}
	/* Pairs with the release fence in tkp_lane_lock(). */
	atomic_thread_fence(memory_order_acquire);
	if (atomic_load_explicit(&lane->sequence, memory_order_relaxed) != sequence)
		return TKP_SIGHT_NONE;
	return pending ? TKP_SIGHT_SAMPLE : TKP_SIGHT_OWNER;
}
