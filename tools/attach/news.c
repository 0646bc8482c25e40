/* What the kernel tells of the processes: samples, mappings, births, execs and exits. */
#include "aggregate/states.h"
#include "attach/brief_threads.h"
#include "attach/log.h"
#include "attach/stacks.h"
#include "attach/state.h"

#define RECENT_NS (100 * TKP_MS)

static void rename_thread(struct tkp_thread *thread, const char *name)
{
	char padded[TKP_THREAD_NAME_SIZE] = "";

	tkp_text_copy(padded, sizeof padded, name);
	if (thread)
		tkp_thread_rename(thread, padded);
}

static void take_birth(const struct perf_news *news)
{
	struct attached_process *parent = find_process(news->parent.pid);
	const struct tkp_thread *creator =
		parent ? process_find_thread(parent, news->parent.tid) : NULL;
	struct attached_process *process = find_process(news->pid);
	struct watched_thread past = { 0 };

	if (!process && parent && recorder.recording.settings->opts.children == TICKPROF_ON) {
		process = add_process(news->pid, news->time_ns, parent);
		process_set_program(process, parent->writer.process.program);
		address_space_inherit(&process->space, &parent->space);
	}
	if (!process || process_find_thread(process, news->tid))
		return;
	recorder.born_ns = news->time_ns;
	if (creator)
		brief_note_birth(&past, watched(parent, creator), news);
	rename_thread(process_add_thread(process, news->tid, news->time_ns, &past),
		      creator ? creator->name : "");
}

/* The thread that called exec takes the process's ID, and keeps its CPU clock. */
static void take_exec(const struct perf_news *news, struct attached_process *before)
{
	struct watched_thread past = { 0 };
	uint64_t since_ns = news->time_ns;
	uint64_t process_ns = 0;
	struct attached_process *process;

	if (before) {
		TKP_EACH_THREAD (thread, &before->threads, TKP_HELD_BY_FLUSHER) {
			if (!is_live(before, thread))
				continue;
			past = *watched(before, thread);
			/* Its first sample will stand for its life so far, so the wall time goes
			 * along. */
			if (has_fast_clock(&past) && !past.birth.sampled_rings &&
			    !past.usual_wait.stack &&
			    tkp_times_of(&before->estimator, thread)->ticks ==
				    tkp_ticks_due(&before->estimator.schedule, past.birth.time_ns))
				since_ns = past.birth.time_ns;
		}
		past.clock_ns = past.estimated_ns;
		process_end(before, since_ns);
		process_ns = before->first_cpu_ns + before->estimator.explained_cpu_ns;
	}
	process = add_process(news->pid, news->time_ns, before);
	process->first_cpu_ns = process_ns;
	process->is_starting = true;
	tkp_text_copy(process->name, sizeof process->name, news->name);
	rename_thread(process_add_thread(process, news->pid, since_ns, &past), news->name);
}

static void take_sample(const struct perf_news *news, struct attached_process *process,
			struct tkp_thread *thread)
{
	struct watched_thread *state = watched(process, thread);
	uint64_t worth_ns = brief_worth_of_sample(state, news);
	struct tkp_location location = { 0 };
	struct tkp_sample *sample;

	if (!worth_ns)
		return;
	process_make_room(process);
	location.stack = stacks_of_sample(process, &news->sample, news->time_ns);
	sample = tkp_states_add_capture(&process->estimator, thread, news->time_ns, location,
					worth_ns);
	memcpy(sample->thread_name, thread->name, sizeof thread->name);
	state->estimated_ns +=
		sample->cpu_weight * (process->estimator.cpu_period_ns / TKP_WEIGHT_OF_PERIOD);
	state->may_have_run = true;
	state->switches.left_in = 0;
}

/* News may still come after the events have been closed. */
static void take_switch(const struct perf_news *news, struct attached_process *process,
			struct watched_thread *state)
{
	state->switches.left_in = 0;
	state->switches.is_on_cpu = news->kind == PERF_SWITCHED_IN && is_sampling_switches(state);
	if (news->kind != PERF_SWITCHED_OUT || !is_sampling_switches(state))
		return;
	process_make_room(process);
	state->switches.left_in = stacks_of_sample(process, &news->sample, news->time_ns);
}

static void take_exit(const struct perf_news *news, struct attached_process *process,
		      struct tkp_thread *thread)
{
	brief_note_exit(process, watched(process, thread), news->time_ns);
	process_end_thread(process, thread, news->time_ns);
	if (process->ended_ns && !process_thread_has_left(process, process->pid))
		tkp_log("process %d ran a program that is set-uid or has capabilities, and Linux ended its recording there; root can attach to it again",
			process->pid);
}

static void mark_windows_as_partial(void)
{
	for (size_t at = 0; at < recorder.processes.count; at++)
		recorder.processes.items[at]->estimator.is_window_partial = true;
}

static void take_loss(const struct perf_news *news)
{
	mark_windows_as_partial();
	if (recorder.processes.count)
		process_make_current(recorder.processes.items[0]);
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, news->lost);
	tkp_log("the recorder fell behind, and the time of the samples that it lost shows as [unsampled] or [kernel]; lower --hz, or raise ulimit -l");
	recorder.must_list = recorder.has_lost = true;
}

/* After an older sample, the ID may be another process's by now. */
static void note_unknown_child(pid_t pid, uint64_t time_ns)
{
	if (!recorder.has_lost || time_ns + RECENT_NS < tkp_now_ns() ||
	    recorder.recording.settings->opts.children != TICKPROF_ON)
		return;
	for (size_t at = 0; at < recorder.unknown_children.count; at++) {
		if (recorder.unknown_children.items[at] == pid)
			return;
	}
	ARRAY_PUSH(&recorder.unknown_children) = pid;
	recorder.must_list = true;
}

void take_news(const struct perf_news *news)
{
	struct attached_process *process = find_process(news->pid);
	struct tkp_thread *thread = process ? process_find_thread(process, news->tid) : NULL;

	if (news->kind == PERF_LOST) {
		take_loss(news);
	} else if (news->kind == PERF_THROTTLED) {
		mark_windows_as_partial();
		tkp_log("the kernel throttled the task clock; lower --hz, or raise kernel.perf_event_max_sample_rate");
	} else if (news->kind == PERF_BORN) {
		take_birth(news);
	} else if (news->kind == PERF_EXECUTED &&
		   (process || news->pid == recorder.awaited_child)) {
		take_exec(news, process);
		recorder.awaited_child = 0;
	} else if (news->kind == PERF_MAPPED && process) {
		if (!*process->writer.process.program)
			process_set_program(process, news->mapping.path);
		address_space_map(&process->space, &news->mapping);
	} else if (news->kind == PERF_RENAMED) {
		rename_thread(thread, news->name);
	} else if (news->kind == PERF_SAMPLED && thread) {
		take_sample(news, process, thread);
	} else if ((news->kind == PERF_SWITCHED_OUT || news->kind == PERF_SWITCHED_IN) && thread) {
		take_switch(news, process, watched(process, thread));
	} else if (news->kind == PERF_SAMPLED && !process) {
		note_unknown_child(news->pid, news->time_ns);
	} else if (news->kind == PERF_EXITED && thread) {
		take_exit(news, process, thread);
	}
}
