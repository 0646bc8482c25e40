/* What record and top do for processes that are recorded from outside. */
#ifndef TOOL_RECORD_ATTACHED_H
#define TOOL_RECORD_ATTACHED_H

#include "common/containers.h"
#include "settings/settings.h"

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* Each word has IDs with commas or spaces between. Those that cannot be recorded are left out with
 * a message, and the command ends if that leaves none. */
struct pids attachable_pids(const struct words *words);
/* Whether the process has libtickprof loaded. */
bool has_library(pid_t pid);

/* Until the time is up, they have all ended, or a signal asks for it; 0 is no limit. With
 * `is_traced`, the tracer is open and follows them too. Returns how long it was. */
uint64_t record_attached(const struct tkp_settings *settings, const struct pids *pids,
			 uint64_t duration_ns, bool is_traced, uint64_t cache_bytes);
/* Blocks the signals that end a recording. */
void hold_signals(void);
/* Ends the recording of a command. */
void close_recorder(uint64_t cache_bytes);

/* Starts a recorder that keeps the latest samples in a temporary directory, and returns that. Both
 * go when this process ends. */
const char *record_in_background(const struct pids *pids);

#endif
