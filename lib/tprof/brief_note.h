/* A process that ends without a sample makes no file under `tickprof record`. It sends this note
 * through the recorder's FIFO instead, and the recorder writes it as a chunk of a shared file. The
 * two are built together, so the encoding is no part of the format. */
#ifndef TKP_TPROF_BRIEF_NOTE_H
#define TKP_TPROF_BRIEF_NOTE_H

#include "settings/settings.h"
#include "tprof/builder.h"

/* The recorder sets this to tkp_brief_digest() of its own settings, if it takes notes. */
#define TKP_BRIEF_VARIABLE "TICKPROF_RECORDER_DIGEST"
#define TKP_BRIEF_PREFIX "brief "
/* With the newline. It is less than PIPE_BUF, so a line is written whole or not at all. */
#define TKP_BRIEF_LINE_MAX 1024

enum tkp_brief_field {
	TKP_BRIEF_PERIOD_NS,
	TKP_BRIEF_WALL_PERIOD_NS,
	TKP_BRIEF_END_NS, /* these two are one instant, on the monotonic and the real clock */
	TKP_BRIEF_REAL_END_NS,
	TKP_BRIEF_STARTING_CPU_NS, /* for [starting or ending] */
	TKP_BRIEF_CPU_NS,	   /* these two are for [too brief] */
	TKP_BRIEF_WALL_NS,
	TKP_BRIEF_TICKS,
	TKP_BRIEF_PROFILER_CPU_NS,
	TKP_BRIEF_FIELDS
};

struct tkp_brief_note {
	struct tkp_process process; /* without labels */
	uint64_t fields[TKP_BRIEF_FIELDS];
	char service[sizeof(((struct tkp_settings *)0)->service)];
};

/* Of the settings that a note leaves out. A process that has changed them writes its own file. */
uint64_t tkp_brief_digest(const struct tkp_settings *settings);

/* Returns the line's length, or 0 if it does not fit. Async-signal-safe. */
size_t tkp_brief_encode(const struct tkp_process *process, const uint64_t fields[TKP_BRIEF_FIELDS],
			char line[static TKP_BRIEF_LINE_MAX]);
/* `line` has no newline. False if it is no note. */
bool tkp_brief_decode(const char *line, struct tkp_brief_note *note);

#endif
