/* Which sources the settings ask for. */
#ifndef TKP_SESSION_MODES_H
#define TKP_SESSION_MODES_H

#include "source/source.h"

struct tkp_mode {
	size_t count;
	const struct tkp_source_type *types[TKP_SOURCES_MAX];
	bool uses_captures;
};

/* Switches off, with a notice, what this machine cannot do. */
void tkp_mode_restrict(struct tkp_settings *settings);
struct tkp_mode tkp_mode_of(const struct tkp_settings *settings);

/* Prepares the sources that the settings ask for, and retires the others. */
void tkp_sources_prepare(const struct tkp_settings *settings, bool is_at_load);
/* Has the host's threads begin their part of sampling. Returns the schedule of ticks. */
struct tkp_schedule tkp_sources_arm(const struct tkp_settings *settings);
void tkp_sources_disarm(void);
void tkp_sources_retire(void);
void tkp_sources_before_fork(uint64_t deadline_ns);
void tkp_sources_after_fork(void);

#endif
