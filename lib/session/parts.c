#include "session/parts.h"

#include "runtime/workers.h"
#include "session/deferral.h"
#include "session/modes.h"
#include "settings/address.h"
#include "sink/sink.h"

#define DEFERRAL_MAX_NS (50 * TKP_MS)

/* The pipeline takes less than half of what it is given. */
static size_t pipeline_memory(const struct tkp_settings *settings)
{
	return settings->opts.memory_bytes - TKP_WRITER_MEMORY * 3 / 2;
}

bool tkp_parts_end_deferral(struct tkp_run *run)
{
	struct tkp_pipeline *pipeline = &run->flusher.pipeline;
	uint64_t until_ns = tkp_min(tkp_tick_instant(&pipeline->schedule, 0),
				    pipeline->schedule.origin_ns +
					    tkp_min(run->settings->opts.flush_ns, DEFERRAL_MAX_NS));
	bool is_open;

	if (!tkp_deferral_sleep(until_ns))
		return false;
	is_open = tkp_estimator_init(&pipeline->estimator, &pipeline->threads,
				     pipeline_memory(run->settings)) &&
		  tkp_estimator_open(&pipeline->estimator);
	if (is_open)
		tkp_pipeline_adopt(pipeline, &run->starter);
	tkp_deferral_set(is_open ? TKP_DEFERRAL_OVER : TKP_DEFERRAL_FAILED);
	return is_open;
}

static struct tkp_sink *lay_out_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				     atomic_bool *abandoned)
{
	if (settings->opts.sink)
		return tkp_callback_sink(arena, settings, abandoned);
	return tkp_is_address(settings->out) ? tkp_socket_sink(arena, settings)
					     : tkp_directory_sink(arena, settings, 0);
}

/* A quarter of the memory goes to names. */
bool tkp_parts_lay_out(struct tkp_run *run, struct tkp_arena *arena, atomic_bool *abandoned)
{
	const struct tkp_settings *settings = run->settings;
	struct tkp_pipeline *pipeline = &run->flusher.pipeline;

	tkp_methods_limit(settings->opts.memory_bytes / 4);
	run->timer.pipeline = pipeline;
	run->flusher.timer = &run->timer;
	if (!tkp_pipeline_init(pipeline, arena, settings, &tkp_this_process,
			       pipeline_memory(settings), run->is_deferred))
		return false;
	tkp_writer_layout(&run->flusher.writer, arena, settings, &pipeline->threads,
			  lay_out_sink(arena, settings, abandoned));
	return run->is_deferred || tkp_estimator_open(&pipeline->estimator);
}

static uint64_t host_cpu_ns(void)
{
	uint64_t own_ns = tkp_workers_cpu_ns();

	return tkp_sat_sub(tkp_process_cpu_ns(), own_ns);
}

void tkp_parts_start(struct tkp_run *run, const struct tkp_schedule *since_fork)
{
	struct tkp_schedule schedule = since_fork ? *since_fork : tkp_sources_arm(run->settings);
	struct tkp_pipeline *pipeline = &run->flusher.pipeline;
	const struct tkp_estimator *estimator = &pipeline->estimator;

	run->since_fork = since_fork != NULL;
	tkp_writer_open(&run->flusher.writer, schedule.origin_ns, run->since_fork);
	run->starter = tkp_pipeline_start(pipeline, &schedule, run->since_fork);
	if (!run->is_deferred) {
		tkp_pipeline_adopt(pipeline, &run->starter);
		return;
	}
	run->started_cpu_ns = host_cpu_ns();
	run->starting_cpu_ns = tkp_sat_sub(run->started_cpu_ns + estimator->own_cpu_ns,
					   estimator->explained_cpu_ns) +
			       estimator->starting_cpu_ns;
}

/* A process that our threads were too late for may have waited,
 * so it takes the usual way. */
bool tkp_parts_send_note(struct tkp_run *run)
{
	const struct tkp_pipeline *pipeline = &run->flusher.pipeline;
	uint64_t ticks = tkp_ticks_due(&pipeline->schedule, tkp_now_ns());
	uint64_t fields[TKP_BRIEF_FIELDS] = {
		[TKP_BRIEF_PERIOD_NS] = TKP_SECOND / run->settings->opts.hz,
		[TKP_BRIEF_WALL_PERIOD_NS] = pipeline->schedule.period_ns,
		[TKP_BRIEF_STARTING_CPU_NS] = run->starting_cpu_ns,
		[TKP_BRIEF_CPU_NS] = tkp_sat_sub(host_cpu_ns(), run->started_cpu_ns),
		[TKP_BRIEF_WALL_NS] = ticks * pipeline->schedule.period_ns,
		[TKP_BRIEF_TICKS] = ticks,
		[TKP_BRIEF_PROFILER_CPU_NS] = tkp_workers_cpu_ns(),
	};

	return ticks <= 1 && !tkp_queue_may_hold_stacks() && !tkp_sources_have_data() &&
	       tkp_writer_send_note(&run->flusher.writer, fields);
}
