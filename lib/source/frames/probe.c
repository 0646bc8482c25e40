#include "source/frames/probe.h"

#include <sched.h>
#include <stdlib.h>

#include "runtime/workers.h"
#include "source/frames/switches.h"
#include "thread/frame_sample.h"

/* Threads that end within a few ticks are not worth a perf ring of context-switch events. */
#define VISITS_BEFORE_RING 2
/* After this many ticks in a row that a thread did not need, the timer parks it. */
#define SELF_TIMED_TICKS 4
/* After this many short stays in a row, the next is likely to be short too. */
#define DENSE_STAYS 8
/* The timer is late if it comes this long after the tick. */
#define LATE_NS (50 * TKP_US)
/* The kernel cannot be preempted while it puts a thread to sleep, which takes up to this long. */
#define BLOCKING_NS (20 * TKP_US)
#define RINGS_MAX 256
/* A ring adds some microseconds to each switch. Past this many records a tick, and a second, the
 * clocks cost the host far less. */
#define RECORDS_A_TICK_MAX 8
#define RECORDS_A_SECOND_MAX 1000
#define REVIEW_GAP_NS (50 * TKP_MS)
#define RETRY_GAP_NS (30 * TKP_SECOND)
/* A thread that is preempted this often in each period has surely been preempted since the last
 * tick. Its state is then all that the timer needs, and its count is read only now and then. */
#define PREEMPTIONS_OFTEN 4
#define UNCOUNTED_PERIODS 16

/* What the timer remembers of a shadow stack; no one else touches it. */
struct probe {
	pid_t tid;
	int status_fd; /* plus one, so that zero is none */
	int stat_fd;   /* the same */
	uint32_t visits;
	uint32_t sequence;
	uint32_t self_timed_ticks;
	bool runnable;
	bool is_preempted_often;
	uint64_t preemptions;
	uint64_t counted_ns; /* when was_displaced() last read that count */
	uint64_t counted_preemptions;
	uint64_t time_ns;
	uint64_t cpu_ns;
	void *switches;
	uint64_t review_ns; /* when to reconsider whether it has a ring */
	uint64_t switch_count;
};

void tkp_probes_init(struct tkp_probes *probes, struct tkp_thread_table *threads,
		     const struct tkp_schedule *schedule)
{
	probes->schedule = schedule;
	probes->threads = threads;
	probes->slot = tkp_thread_table_add_slot(threads, TKP_HELD_BY_TIMER, sizeof(struct probe));
}

void tkp_probes_allow_perf(struct tkp_probes *probes, bool at_any_cost)
{
	probes->rings_at_any_cost = at_any_cost;
	atomic_store(&probes->perf, TKP_PERF_ALLOWED);
}

int tkp_probes_open_first_event(struct tkp_probes *probes)
{
	int error;

	if (atomic_load(&probes->perf) != TKP_PERF_WANTED)
		return 0;
	error = tkp_switches_open(0, &probes->first_ring);
	atomic_store(&probes->perf, error ? TKP_PERF_OFF : TKP_PERF_READY);
	return error;
}

void tkp_probes_close_first_event(struct tkp_probes *probes)
{
	if (probes->first_ring)
		tkp_switches_close(probes->first_ring);
}

enum tickprof_cpu_method tkp_probes_method(const struct tkp_probes *probes)
{
	if (atomic_load(&probes->perf) != TKP_PERF_READY)
		return TICKPROF_CPU_CLOCKS;
	return atomic_load(&probes->some_lack_rings) ? TICKPROF_CPU_SWITCH_EVENTS_AND_CLOCKS
						     : TICKPROF_CPU_SWITCH_EVENTS;
}

static void close_status(struct tkp_probes *probes, struct probe *probe)
{
	tkp_held_file_close(&probes->files, &probe->status_fd);
	tkp_held_file_close(&probes->files, &probe->stat_fd);
}

static void close_ring(struct tkp_probes *probes, struct probe *probe)
{
	if (!probe->switches)
		return;
	tkp_switches_close(probe->switches);
	probe->switches = NULL;
	probes->rings--;
}

static void forget(struct tkp_probes *probes, struct tkp_shadow_stack *shadow)
{
	struct probe *probe;

	if (!shadow->row)
		return;
	probe = tkp_slot_in(shadow->row, probes->slot);
	close_status(probes, probe);
	close_ring(probes, probe);
	tkp_thread_drop(probes->threads, TKP_HELD_BY_TIMER, shadow->row);
	shadow->row = NULL;
}

void tkp_probes_end(struct tkp_probes *probes)
{
	TKP_EACH_SHADOW (shadow)
		forget(probes, shadow);
}

/* NULL if the thread table is full. */
static struct probe *probe_for(struct tkp_probes *probes, struct tkp_shadow_stack *shadow,
			       pid_t tid)
{
	struct probe *probe;

	if (shadow->row)
		return tkp_slot_in(shadow->row, probes->slot);
	shadow->row = tkp_thread_take(probes->threads, TKP_HELD_BY_TIMER, tid);
	if (!shadow->row)
		return NULL;
	probe = tkp_slot_in(shadow->row, probes->slot);
	probe->tid = tid;
	probe->time_ns = atomic_load_explicit(&shadow->born_ns, memory_order_relaxed);
	return probe;
}

/* Updates `runnable` and `preemptions`. False without procfs. */
static bool read_status(struct tkp_probes *probes, struct probe *probe)
{
	char status[8192];
	uint64_t voluntary;

	if (tkp_held_file_read(&probes->files, &tkp_this_process, probe->tid, "status",
			       &probe->status_fd, status, sizeof status) <= 0)
		return false;
	probe->runnable = strstr(status, "\nState:\tR");
	return tkp_status_switches(status, &voluntary, &probe->preemptions);
}

/* Updates `runnable` alone, from a file that costs the kernel a third less. "syscall" and "wchan"
 * are cheaper still, but for a thread that has just blocked and is still on its run queue, the
 * first can wait for the kernel's next tick, and the second says that it runs. */
static bool read_state(struct tkp_probes *probes, struct probe *probe)
{
	const char *state;
	char stat[64];

	if (tkp_held_file_read(&probes->files, &tkp_this_process, probe->tid, "stat",
			       &probe->stat_fd, stat, sizeof stat) <= 0)
		return false;
	state = tkp_stat_field(stat, 3);
	probe->runnable = state && *state == 'R';
	return state;
}

static void rate_preemptions(struct probe *probe, const struct tkp_tick *tick)
{
	uint64_t periods = (tick->now_ns - probe->counted_ns) / tick->period_ns + 1;

	probe->is_preempted_often =
		probe->counted_ns &&
		probe->preemptions - probe->counted_preemptions >= PREEMPTIONS_OFTEN * periods;
	probe->counted_preemptions = probe->preemptions;
	probe->counted_ns = tick->now_ns;
}

/* Whether the timer preempted a thread that has run on this CPU since the last tick and is not
 * running now. The thread may instead have blocked, or have been woken by the same interrupt as the
 * timer. */
static bool was_displaced(struct tkp_probes *probes, struct probe *probe, uint64_t ran_ns,
			  const struct tkp_tick *tick)
{
	uint64_t preemptions = probe->preemptions;

	if (probe->is_preempted_often &&
	    tick->now_ns - probe->counted_ns < UNCOUNTED_PERIODS * tick->period_ns &&
	    read_state(probes, probe))
		return probe->runnable;
	if (read_status(probes, probe)) {
		rate_preemptions(probe, tick);
		return probe->runnable && probe->preemptions != preemptions;
	}
	/* Without procfs, choose at random, weighted by the share of the interval in which it
	 * ran. */
	return tkp_mix(tick->now_ns) % (tick->now_ns - probe->time_ns + 1) < ran_ns;
}

static uint32_t hits_within(const struct tkp_tick *tick, uint64_t ran_ns)
{
	return (uint32_t)tkp_min(tick->count, ran_ns / tick->period_ns + 1);
}

static bool shares_cpu(struct tkp_shadow_stack *shadow)
{
	return atomic_load_explicit(&shadow->last_cpu, memory_order_relaxed) == sched_getcpu();
}

/* Whether a thread that left the timer's CPU at `left_ns` was going to sleep at the wake-up. */
static bool was_blocking(const struct tkp_tick *tick, uint64_t left_ns)
{
	return left_ns >= tick->woken_ns && left_ns - tick->woken_ns < BLOCKING_NS;
}

/* When a thread that is not running stopped, if it has had no break since it last read its clocks.
 * Otherwise it stopped later. */
static uint64_t ran_until(struct tkp_shadow_stack *shadow, uint64_t cpu_ns)
{
	/* Relaxed: a thread that is stopped between the two stores costs one hit at most. */
	return atomic_load_explicit(&shadow->segment_ns, memory_order_relaxed) +
	       tkp_sat_sub(cpu_ns,
			   atomic_load_explicit(&shadow->segment_cpu_ns, memory_order_relaxed));
}

/* A thread that only waits for a CPU is never dormant. It tends to get one at a tick, so parking it
 * would count the rest of its frame twice: exactly, and through the hits. */
static struct tkp_finding probe_clock(struct tkp_probes *probes, struct probe *probe,
				      struct tkp_shadow_stack *shadow, const struct tkp_tick *tick)
{
	struct tkp_finding finding = { 0 };
	uint64_t again_ns = 0;
	uint64_t ran_ns;

	if (!tkp_thread_cpu_ns(probe->tid, &finding.cpu_ns)) {
		finding.dormant = true;
		return finding;
	}
	ran_ns = finding.cpu_ns - probe->cpu_ns;
	probe->cpu_ns = finding.cpu_ns;
	if (ran_ns == 0) {
		finding.dormant = !probe->runnable && tkp_shadow_pending(shadow) &&
				  !(read_status(probes, probe) && probe->runnable);
		return finding;
	}
	probe->runnable = false;
	tkp_thread_cpu_ns(probe->tid, &again_ns);
	if (again_ns > finding.cpu_ns) {
		finding.hits = hits_within(tick, ran_ns);
	} else if (shares_cpu(shadow)) {
		uint64_t until_ns = ran_until(shadow, finding.cpu_ns);

		if (was_displaced(probes, probe, ran_ns, tick) || was_blocking(tick, until_ns)) {
			finding.hits = hits_within(tick, ran_ns);
			finding.ran_until_ns = until_ns;
		}
	}
	return finding;
}

/* The hits of a thread that had a CPU for the given time, and has not blocked since. While a late
 * timer waits, several threads may take turns, so each gets only the ticks that fell in its turn.
 */
static uint32_t hits_between(const struct tkp_probes *probes, const struct tkp_tick *tick,
			     uint64_t in_ns, uint64_t out_ns)
{
	uint64_t lead_ns = tick->due_ns - tick->woken_ns;

	if (tick->now_ns < tick->due_ns + LATE_NS)
		return out_ns >= tick->woken_ns;
	return (uint32_t)tkp_sat_sub(
		tkp_ticks_due(probes->schedule, tkp_min(out_ns + lead_ns, tick->last_due_ns)),
		tkp_ticks_due(probes->schedule, tkp_max(in_ns + lead_ns, tick->due_ns - 1)));
}

static struct tkp_finding probe_switches(const struct tkp_probes *probes, struct probe *probe,
					 struct tkp_shadow_stack *shadow,
					 const struct tkp_tick *tick, struct tkp_switch last)
{
	struct tkp_finding finding = { 0 };

	switch (last.kind) {
	case TKP_SWITCH_IN:
		finding.hits = hits_between(probes, tick, last.in_ns, tick->now_ns);
		break;
	case TKP_SWITCH_PREEMPTED:
		finding.hits = hits_between(probes, tick, last.in_ns, last.time_ns);
		break;
	case TKP_SWITCH_BLOCKED:
		finding.hits = was_blocking(tick, last.time_ns) && shares_cpu(shadow);
		finding.dormant = last.time_ns < probe->time_ns && tkp_shadow_pending(shadow);
		if (finding.dormant)
			tkp_thread_cpu_ns(probe->tid, &finding.cpu_ns);
		break;
	}
	return finding;
}

static struct tkp_finding probe_hits(struct tkp_probes *probes, struct probe *probe,
				     struct tkp_shadow_stack *shadow, const struct tkp_tick *tick)
{
	struct tkp_switch last;

	return probe->switches && tkp_switches_last(probe->switches, &last)
		       ? probe_switches(probes, probe, shadow, tick, last)
		       : probe_clock(probes, probe, shadow, tick);
}

/* Whether the timer may have preempted a self-timed thread in one of many short stays. The tick
 * then falls in a stay that is nearly all waiting, though the thread would have been running. */
static bool may_be_in_short_stay(struct tkp_shadow_stack *shadow, const struct tkp_tick *tick)
{
	/* Relaxed: these are hints. */
	return atomic_load_explicit(&shadow->short_stays, memory_order_relaxed) >= DENSE_STAYS &&
	       atomic_load_explicit(&shadow->segment_ns, memory_order_relaxed) +
			       TKP_SHORT_STAY_NS >=
		       tick->woken_ns &&
	       shares_cpu(shadow);
}

static struct tkp_finding probe_short_stay(struct tkp_probes *probes, struct probe *probe,
					   struct tkp_shadow_stack *shadow,
					   const struct tkp_tick *tick)
{
	struct tkp_finding finding = probe_hits(probes, probe, shadow, tick);

	/* The thread has itself taken a tick that fell before this stay. */
	if (atomic_load_explicit(&shadow->segment_ns, memory_order_relaxed) >= tick->last_due_ns)
		finding.hits = 0;
	finding.hits = finding.hits > 0;
	finding.dormant = false;
	return finding;
}

/* Any other self-timed thread needs no hits, so this only decides whether to park it. */
static struct tkp_finding probe_self_timed(struct probe *probe, struct tkp_shadow_stack *shadow)
{
	uint32_t sequence = atomic_load_explicit(&shadow->sequence, memory_order_relaxed);
	struct tkp_finding finding = { .cpu_ns = probe->cpu_ns };

	if (!atomic_load(&tkp_timer_measures_intervals) &&
	    probe->self_timed_ticks++ >= SELF_TIMED_TICKS) {
		/* The thread may stop being self-timed at this moment; UINT64_MAX tells it that the
		 * timer has no clock reading. */
		return (struct tkp_finding){ .dormant = true, .cpu_ns = UINT64_MAX };
	}
	if (sequence == probe->sequence) {
		tkp_thread_cpu_ns(probe->tid, &finding.cpu_ns);
		finding.dormant = finding.cpu_ns == probe->cpu_ns;
		probe->cpu_ns = finding.cpu_ns;
	}
	probe->sequence = sequence;
	return finding;
}

/* A ring adds to the cost of each context switch, so only threads that need hits get one. A thread
 * that is refused one stays with the clocks for a while. */
static void try_open_ring(struct tkp_probes *probes, struct probe *probe,
			  struct tkp_shadow_stack *shadow, uint64_t now_ns)
{
	enum tkp_perf_state perf = atomic_load(&probes->perf);

	if (perf == TKP_PERF_ALLOWED) {
		atomic_store(&probes->perf, TKP_PERF_WANTED);
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	} else if (perf == TKP_PERF_READY && !tkp_shadow_is_self_timed(shadow)) {
		int error = probes->rings < RINGS_MAX
				    ? tkp_switches_open(probe->tid, &probe->switches)
				    : -ENOMEM;

		probes->rings += !error;
		if (error && error != -ESRCH)
			atomic_store(&probes->some_lack_rings, true);
		probe->switch_count = 0;
		probe->review_ns = now_ns + (probe->switches ? REVIEW_GAP_NS : RETRY_GAP_NS);
	}
}

static void review_ring(struct tkp_probes *probes, struct probe *probe, const struct tkp_tick *tick)
{
	uint64_t count = tkp_switches_count(probe->switches);
	uint64_t since_ns = tick->now_ns - (probe->review_ns - REVIEW_GAP_NS);
	uint64_t allowed = tkp_max(tkp_mul_div(RECORDS_A_TICK_MAX, since_ns, tick->period_ns),
				   tkp_mul_div(RECORDS_A_SECOND_MAX, since_ns, TKP_SECOND));

	if (!probes->rings_at_any_cost && count - probe->switch_count > allowed) {
		close_ring(probes, probe);
		atomic_store(&probes->some_lack_rings, true);
		tkp_thread_cpu_ns(probe->tid, &probe->cpu_ns);
	}
	probe->switch_count = count;
	probe->review_ns = tick->now_ns + (probe->switches ? REVIEW_GAP_NS : RETRY_GAP_NS);
}

struct tkp_finding tkp_probe(struct tkp_probes *probes, struct tkp_shadow_stack *shadow,
			     const struct tkp_tick *tick)
{
	pid_t tid = atomic_load(&shadow->tid);
	struct tkp_finding finding;
	struct probe *probe;

	if (shadow->row && shadow->row->tid != tid)
		forget(probes, shadow);
	/* A thread that takes this shadow stack at this very moment must not be given a reading. */
	if (!tid)
		return (struct tkp_finding){ .dormant = true, .cpu_ns = UINT64_MAX };
	probe = probe_for(probes, shadow, tid);
	if (!probe)
		return (struct tkp_finding){ .needs_ticks = true };
	if (!tkp_shadow_is_self_timed(shadow)) {
		probe->self_timed_ticks = 0;
		finding = probe_hits(probes, probe, shadow, tick);
		finding.needs_ticks = true;
	} else if (may_be_in_short_stay(shadow, tick) &&
		   probe->self_timed_ticks < SELF_TIMED_TICKS) {
		probe->self_timed_ticks++;
		finding = probe_short_stay(probes, probe, shadow, tick);
	} else {
		finding = probe_self_timed(probe, shadow);
	}
	probe->time_ns = tick->now_ns;
	if (finding.dormant)
		close_status(probes, probe);
	else if (tick->now_ns >= probe->review_ns && probe->switches)
		review_ring(probes, probe, tick);
	else if (tick->now_ns >= probe->review_ns && probe->visits++ >= VISITS_BEFORE_RING)
		try_open_ring(probes, probe, shadow, tick->now_ns);
	return finding;
}
