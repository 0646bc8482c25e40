#include "session/modes.h"

#include "os/descriptors.h"
#include "source/frames/source.h"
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

static const struct {
	const struct tkp_source_type *type;
	bool (*is_wanted)(const struct tickprof_opts *opts);
} sources[] = {
	{ &tkp_frames_source, is_not_native },
	{ &tkp_native_source, is_native },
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

void tkp_mode_prepare(struct tkp_settings *settings)
{
	if (!tkp_mode_of(settings).uses_captures || tkp_can_leave_host_descriptors())
		return;
	tkp_log_urgent("no native stacks: %s; sampling explicit frames only", TKP_NO_CLOSE_RANGE);
	settings->opts.native = TICKPROF_OFF;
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

void tkp_sources_disarm(void)
{
	for (size_t at = 0; at < TKP_COUNT(sources); at++) {
		if (sources[at].type->disarm)
			sources[at].type->disarm();
	}
}

void tkp_sources_after_fork(void)
{
	for (size_t at = 0; at < TKP_COUNT(sources); at++) {
		if (sources[at].type->after_fork)
			sources[at].type->after_fork();
	}
}
