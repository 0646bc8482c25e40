#include "session/clocks.h"

#include "aggregate/brief_process.h"
#include "aggregate/wakeups.h"
#include "os/sys.h"

/* A thread's name is read again only if it has run, and for about so many threads in a window. */
#define NAMES_A_WINDOW 64

/* NULL unless the thread is the host's, and new to the estimator. */
static struct tkp_thread *add_if_new(struct tkp_pipeline *pipeline, pid_t tid)
{
	if (pipeline->target->is_profiler_thread(pipeline->target, tid) ||
	    tkp_estimator_find_thread(&pipeline->estimator, tid))
		return NULL;
	return tkp_estimator_add_thread(&pipeline->estimator, tid);
}

struct first_listing {
	struct tkp_pipeline *pipeline;
	enum tkp_history history;
};

/* The flusher may start late. In a process's first run, a thread that has used no more CPU time
 * than the run has lasted is taken to be new, and all of its time counts. */
static void add_first_thread(void *context, pid_t tid)
{
	const struct first_listing *listing = context;
	struct tkp_pipeline *pipeline = listing->pipeline;
	struct tkp_thread *thread = add_if_new(pipeline, tid);
	uint64_t cpu_ns;

	if (thread && listing->history != TKP_HISTORY_NONE &&
	    pipeline->target->thread_cpu_ns(pipeline->target, tid, &cpu_ns) &&
	    (listing->history == TKP_HISTORY_REPORTED ||
	     cpu_ns > tkp_now_ns() - pipeline->estimator.schedule.origin_ns))
		tkp_times_of(&pipeline->estimator, thread)->cpu_ns = cpu_ns;
}

void tkp_clocks_begin(struct tkp_pipeline *pipeline, enum tkp_history history)
{
	const struct tkp_target *target = pipeline->target;

	pipeline->estimator.knows_all_threads =
		target->list_threads(target, add_first_thread,
				     &(struct first_listing){ pipeline, history }) == 0;
}

static void read_wakeups(struct tkp_pipeline *pipeline, struct tkp_thread *thread, uint64_t cpu_ns)
{
	const struct tkp_target *target = pipeline->target;
	struct tkp_run_counts counts = { .cpu_ns = cpu_ns };
	char status[8192];

	if (target->thread_tick_ns(target, thread->tid, &counts.ticked_ns) &&
	    tkp_target_read_text(target, thread->tid, "status", status, sizeof status) > 0 &&
	    tkp_status_switches(status, &counts.wakeups, &counts.preemptions))
		tkp_wakeups_read(&pipeline->estimator, thread, counts);
}

/* Returns whether the thread is still there. */
static bool read_thread(struct tkp_pipeline *pipeline, struct tkp_thread *thread,
			bool may_be_renamed)
{
	const struct tkp_target *target = pipeline->target;
	uint64_t before_ns = tkp_times_of(&pipeline->estimator, thread)->cpu_ns;
	char name[TKP_THREAD_NAME_SIZE];
	uint64_t cpu_ns;

	if (!target->thread_cpu_ns(target, thread->tid, &cpu_ns))
		cpu_ns = TKP_CLOCK_GONE;
	if (tkp_estimator_read_clock(&pipeline->estimator, thread, cpu_ns) &&
	    ((may_be_renamed && cpu_ns != before_ns) || !thread->renames) &&
	    tkp_target_thread_name(target, thread->tid, name))
		tkp_thread_rename(thread, name);
	if (cpu_ns != TKP_CLOCK_GONE && tkp_wakeups_matter(&pipeline->estimator, thread))
		read_wakeups(pipeline, thread, cpu_ns);
	return cpu_ns != TKP_CLOCK_GONE;
}

static void add_new_thread(void *pipeline, pid_t tid)
{
	struct tkp_thread *thread = add_if_new(pipeline, tid);

	if (thread)
		read_thread(pipeline, thread, true);
}

/* Listing is dear, and finds nothing new if no thread has gone and their number is the same. */
static void find_new_threads(struct tkp_pipeline *pipeline, bool none_has_gone)
{
	const struct tkp_target *target = pipeline->target;
	long count = target->count_threads(target);

	if (none_has_gone && count == pipeline->listed_threads)
		return;
	pipeline->estimator.knows_all_threads =
		target->list_threads(target, add_new_thread, pipeline) == 0;
	pipeline->listed_threads = count == target->count_threads(target) ? count : 0;
}

void tkp_clocks_close_window(struct tkp_pipeline *pipeline, bool is_last)
{
	const struct tkp_target *target = pipeline->target;
	struct tkp_estimator *estimator = &pipeline->estimator;
	struct tkp_window_end end = { .process_cpu_ns = target->process_cpu_ns(target),
				      .time_ns = tkp_now_ns(),
				      .delivered_ns =
					      pipeline->captures ? pipeline->captures->read_ns : 0,
				      .is_last = is_last };
	uint64_t turns = 1 + pipeline->threads.held[TKP_HELD_BY_FLUSHER].count / NAMES_A_WINDOW;
	uint64_t turn = tkp_mix(end.time_ns) % turns;
	bool none_has_gone = true;

	TKP_EACH_THREAD (thread, &pipeline->threads, TKP_HELD_BY_FLUSHER) {
		if (thread != estimator->others)
			none_has_gone &= read_thread(pipeline, thread,
						     is_last || thread->index % turns == turn);
	}
	if (estimator->knows_all_threads)
		find_new_threads(pipeline, none_has_gone && !is_last);
	end.own_cpu_ns = target->profiler_cpu_ns(target);
	tkp_estimator_close_window(estimator, &end);
	if (is_last)
		tkp_brief_process_cap_samples(estimator, &end);
}
