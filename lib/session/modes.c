#include "session/modes.h"

#include "os/descriptors.h"
#include "source/frames/source.h"
#include "source/heap/source.h"
#include "source/native/source.h"

static bool is_native(const struct tickprof_opts *opts)
{
	return opts->native == TICKPROF_ON;
}

/* With native stacks, explicit frames are read along with each native stack. */
static bool is_not_native(const struct tickprof_opts *opts)
{
	return !is_native(opts);
}

static bool has_heap(const struct tickprof_opts *opts)
{
	return tkp_heap_interval_of(opts) > 0;
}

static const struct {
	const struct tkp_source_type *type;
	bool (*is_wanted)(const struct tickprof_opts *opts);
} sources[] = {
	{ &tkp_frames_source, is_not_native },
	{ &tkp_native_source, is_native },
	{ &tkp_heap_source, has_heap },
};

_Static_assert(TKP_COUNT(sources) <= TKP_SOURCES_MAX, "a mode has room for every source");

struct tkp_mode tkp_mode_of(const struct tkp_settings *settings)
{
	struct tkp_mode mode = { 0 };

	for (size_t at = 0; at < TKP_COUNT(sources); at++) {
		if (!sources[at].is_wanted(&settings->opts))
			continue;
		mode.types[mode.count++] = sources[at].type;
		mode.uses_captures |= sources[at].type->uses_captures;
	}
	return mode;
}

void tkp_mode_restrict(struct tkp_settings *settings)
{
	if (!tkp_mode_of(settings).uses_captures || tkp_can_leave_host_descriptors())
		return;
	tkp_log_urgent("no native stacks%s: %s; sampling explicit frames only",
		       has_heap(&settings->opts) ? " and no heap" : "", TKP_NO_CLOSE_RANGE);
	settings->opts.native = TICKPROF_OFF;
	settings->opts.heap = TICKPROF_OFF;
}

void tkp_sources_prepare(const struct tkp_settings *settings, bool is_at_load)
{
	for (size_t at = 0; at < TKP_COUNT(sources); at++) {
		const struct tkp_source_type *type = sources[at].type;

		if (type->prepare && sources[at].is_wanted(&settings->opts))
			type->prepare(settings, is_at_load);
		else if (type->retire)
			type->retire();
	}
}

struct tkp_schedule tkp_sources_arm(const struct tkp_settings *settings)
{
	struct tkp_schedule schedule = { .origin_ns = tkp_now_ns(),
					 .period_ns = TKP_SECOND / settings->opts.hz,
					 .seed = tkp_random() };
	struct tkp_mode mode = tkp_mode_of(settings);

	for (size_t at = 0; at < mode.count; at++) {
		if (mode.types[at]->tick_period_ns)
			schedule.period_ns = mode.types[at]->tick_period_ns(schedule.period_ns);
	}
	for (size_t at = 0; at < mode.count; at++) {
		if (mode.types[at]->arm)
			mode.types[at]->arm(settings, &schedule);
	}
	return schedule;
}

/* Calls a function of the table on every source that has it, in the run or not. */
#define CALL_ALL_SOURCES(function, ...)                                                            \
	for (size_t at = 0; at < TKP_COUNT(sources); at++) {                                       \
		if (sources[at].type->function)                                                    \
			sources[at].type->function(__VA_ARGS__);                                   \
	}

void tkp_sources_disarm(void)
{
	CALL_ALL_SOURCES(disarm);
}

void tkp_sources_retire(void)
{
	CALL_ALL_SOURCES(retire);
}

void tkp_sources_before_fork(uint64_t deadline_ns)
{
	CALL_ALL_SOURCES(before_fork, deadline_ns);
}

void tkp_sources_after_fork(void)
{
	CALL_ALL_SOURCES(after_fork);
}
