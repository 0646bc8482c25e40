#include "source/frames/probe.h"

#include <sched.h>
#include <stdlib.h>

#include "os/descriptors.h"
#include "source/frames/switches.h"
#include "thread/frame_sample.h"

/* Threads that end within a few ticks are not worth a ring. */
#define VISITS_BEFORE_RING 2
/* After this many ticks in a row that a thread did not need, the timer leaves it alone. */
#define SELF_TIMED_TICKS 4
#define RINGS_MAX 256
/* A ring adds some microseconds to each switch. Past this many records a tick, and a second, the
 * clocks cost the host far less. */
#define RECORDS_A_TICK_MAX 8
#define RECORDS_A_SECOND_MAX 1000
#define REVIEW_GAP_NS (50 * TKP_MS)
#define RETRY_GAP_NS (30 * TKP_SECOND)
#define STATUS_FILES_MAX 256

enum perf_state {
	PERF_OFF,
	PERF_ALLOWED, /* the timer moves on from here */
	PERF_WANTED,  /* and the flusher from here */
	PERF_READY,
};

static struct {
	_Atomic enum perf_state perf; /* sequentially consistent */
	atomic_bool some_go_without;  /* set by the timer; likewise */
	void *first_ring;	      /* the flusher's */
	bool rings_at_any_cost;	      /* the timer's */
	unsigned rings;		      /* the timer's */
	unsigned status_files;	      /* the timer's */
} probes;

void tkp_probes_reset(void)
{
	atomic_store(&probes.perf, PERF_OFF);
	atomic_store(&probes.some_go_without, false);
	probes.first_ring = NULL;
	probes.rings = 0;
	probes.status_files = 0;
}

void tkp_probes_allow_perf(bool at_any_cost)
{
	probes.rings_at_any_cost = at_any_cost;
	atomic_store(&probes.perf, PERF_ALLOWED);
}

int tkp_probes_assist(void)
{
	int error;

	if (atomic_load(&probes.perf) != PERF_WANTED)
		return 0;
	error = tkp_switches_open(0, &probes.first_ring);
	atomic_store(&probes.perf, error ? PERF_OFF : PERF_READY);
	return error;
}

void tkp_probes_assist_end(void)
{
	if (probes.first_ring)
		tkp_switches_close(probes.first_ring);
}

enum tickprof_cpu_method tkp_probe_method(void)
{
	if (atomic_load(&probes.perf) != PERF_READY)
		return TICKPROF_CPU_CLOCKS;
	return atomic_load(&probes.some_go_without) ? TICKPROF_CPU_SWITCH_EVENTS_AND_CLOCKS
						    : TICKPROF_CPU_SWITCH_EVENTS;
}

static void close_status(struct tkp_probe *probe)
{
	if (!probe->status_fd)
		return;
	tkp_close(probe->status_fd - 1);
	probe->status_fd = 0;
	probes.status_files--;
}

static void close_ring(struct tkp_probe *probe)
{
	if (!probe->switches)
		return;
	tkp_switches_close(probe->switches);
	probe->switches = NULL;
	probes.rings--;
}

static void forget(struct tkp_probe *probe)
{
	close_status(probe);
	close_ring(probe);
	*probe = (struct tkp_probe){ 0 };
}

void tkp_probes_end(void)
{
	for (uint32_t index = 0; index < tkp_shadow_count(); index++) {
		struct tkp_shadow_stack *shadow = tkp_shadow_at(index);

		if (shadow)
			forget(&shadow->probe);
	}
}

/* Updates `runnable` and `preemptions`. False without procfs. */
static bool read_status(struct tkp_probe *probe)
{
	static const char preemptions_key[] = "\nnonvoluntary_ctxt_switches:";
	const char *preemptions;
	char status[8192];

	if (!probe->status_fd && tkp_has_own_descriptors() &&
	    probes.status_files < STATUS_FILES_MAX) {
		int fd = tkp_task_open(probe->tid, "status");

		if (fd < 0)
			return false;
		probe->status_fd = fd + 1;
		probes.status_files++;
	}
	if ((probe->status_fd ? tkp_read_text(probe->status_fd - 1, status, sizeof status)
			      : tkp_task_read(probe->tid, "status", status, sizeof status)) <= 0)
		return false;
	preemptions = strstr(status, preemptions_key);
	probe->runnable = strstr(status, "\nState:\tR");
	if (preemptions)
		probe->preemptions = strtoull(preemptions + strlen(preemptions_key), NULL, 10);
	return preemptions;
}

/* The thread has run since the last tick, on this CPU, and is not running. We may have pushed it
 * aside; or it has blocked; or the interrupt that woke us has woken it too. */
static bool was_displaced(struct tkp_probe *probe, uint64_t ran_ns, uint64_t now_ns)
{
	uint64_t preemptions = probe->preemptions;

	if (read_status(probe))
		return probe->runnable && probe->preemptions != preemptions;
	/* Without procfs, go by the odds. */
	return tkp_mix(now_ns) % (now_ns - probe->time_ns + 1) < ran_ns;
}

static uint32_t hits_within(const struct tkp_tick *tick, uint64_t ran_ns)
{
	return (uint32_t)tkp_min(tick->count, ran_ns / tick->period_ns + 1);
}

/* A thread that only waits for a CPU is never dormant. It tends to get one at a tick, which would
 * count the rest of its frame both exactly and through the hits. */
static struct tkp_finding probe_clock(struct tkp_shadow_stack *shadow, const struct tkp_tick *tick)
{
	struct tkp_probe *probe = &shadow->probe;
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
				  !(read_status(probe) && probe->runnable);
		return finding;
	}
	probe->runnable = false;
	tkp_thread_cpu_ns(probe->tid, &again_ns);
	if (again_ns > finding.cpu_ns ||
	    (atomic_load_explicit(&shadow->last_cpu, memory_order_relaxed) == sched_getcpu() &&
	     was_displaced(probe, ran_ns, tick->now_ns)))
		finding.hits = hits_within(tick, ran_ns);
	return finding;
}

static struct tkp_finding probe_switches(struct tkp_shadow_stack *shadow,
					 const struct tkp_tick *tick, struct tkp_switch last)
{
	struct tkp_probe *probe = &shadow->probe;
	struct tkp_finding finding = { 0 };

	switch (last.kind) {
	case TKP_SWITCH_IN:
		finding.hits = hits_within(tick, tkp_sat_sub(tick->now_ns, last.time_ns));
		break;
	case TKP_SWITCH_PREEMPTED:
		if (last.time_ns >= tick->woken_ns)
			finding.hits = hits_within(tick, last.time_ns - tick->woken_ns);
		break;
	case TKP_SWITCH_BLOCKED:
		finding.dormant = last.time_ns < probe->time_ns && tkp_shadow_pending(shadow);
		if (finding.dormant)
			tkp_thread_cpu_ns(probe->tid, &finding.cpu_ns);
		break;
	}
	return finding;
}

/* It needs no hits; the question is only whether to go on ticking it. */
static struct tkp_finding probe_self_timed(struct tkp_shadow_stack *shadow)
{
	struct tkp_probe *probe = &shadow->probe;
	uint32_t sequence = atomic_load_explicit(&shadow->sequence, memory_order_relaxed);
	struct tkp_finding finding = { .cpu_ns = probe->cpu_ns };

	if (!atomic_load(&tkp_timer_measures_intervals) &&
	    probe->self_timed_ticks++ >= SELF_TIMED_TICKS) {
		/* Its owner may leave off keeping time just now, and then has no clock from us. */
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
static void offer_ring(struct tkp_shadow_stack *shadow, uint64_t now_ns)
{
	enum perf_state perf = atomic_load(&probes.perf);
	struct tkp_probe *probe = &shadow->probe;

	if (perf == PERF_ALLOWED) {
		atomic_store(&probes.perf, PERF_WANTED);
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	} else if (perf == PERF_READY && !tkp_shadow_is_self_timed(shadow)) {
		int error = probes.rings < RINGS_MAX
				    ? tkp_switches_open(probe->tid, &probe->switches)
				    : -ENOMEM;

		probes.rings += !error;
		if (error && error != -ESRCH)
			atomic_store(&probes.some_go_without, true);
		probe->switch_count = 0;
		probe->review_ns = now_ns + (probe->switches ? REVIEW_GAP_NS : RETRY_GAP_NS);
	}
}

static void review_ring(struct tkp_probe *probe, const struct tkp_tick *tick)
{
	uint64_t count = tkp_switches_count(probe->switches);
	uint64_t since_ns = tick->now_ns - (probe->review_ns - REVIEW_GAP_NS);
	uint64_t allowed = tkp_max(tkp_mul_div(RECORDS_A_TICK_MAX, since_ns, tick->period_ns),
				   tkp_mul_div(RECORDS_A_SECOND_MAX, since_ns, TKP_SECOND));

	if (!probes.rings_at_any_cost && count - probe->switch_count > allowed) {
		close_ring(probe);
		atomic_store(&probes.some_go_without, true);
		tkp_thread_cpu_ns(probe->tid, &probe->cpu_ns);
	}
	probe->switch_count = count;
	probe->review_ns = tick->now_ns + (probe->switches ? REVIEW_GAP_NS : RETRY_GAP_NS);
}

struct tkp_finding tkp_probe(struct tkp_shadow_stack *shadow, struct tkp_tick *tick)
{
	struct tkp_probe *probe = &shadow->probe;
	pid_t tid = atomic_load(&shadow->tid);
	struct tkp_finding finding;
	struct tkp_switch last;

	if (tid != probe->tid) {
		forget(probe);
		probe->tid = tid;
		probe->time_ns = atomic_load_explicit(&shadow->born_ns, memory_order_relaxed);
	}
	/* A thread that takes this shadow stack at this very moment must not be credited a clock.
	 */
	if (!tid)
		return (struct tkp_finding){ .dormant = true, .cpu_ns = UINT64_MAX };
	if (tkp_shadow_is_self_timed(shadow)) {
		finding = probe_self_timed(shadow);
	} else {
		tick->needed = true;
		probe->self_timed_ticks = 0;
		finding = probe->switches && tkp_switches_last(probe->switches, &last)
				  ? probe_switches(shadow, tick, last)
				  : probe_clock(shadow, tick);
	}
	probe->time_ns = tick->now_ns;
	if (finding.dormant)
		close_status(probe);
	else if (tick->now_ns >= probe->review_ns && probe->switches)
		review_ring(probe, tick);
	else if (tick->now_ns >= probe->review_ns && probe->visits++ >= VISITS_BEFORE_RING)
		offer_ring(shadow, tick->now_ns);
	return finding;
}
