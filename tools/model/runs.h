/* Tells processes apart. Every container has a PID 1, so a process is known by its *run*: its host,
 * its PID and the time at which it began to sample. */
#ifndef TOOL_MODEL_RUNS_H
#define TOOL_MODEL_RUNS_H

#include "model/profile.h"

/* The same in every reading. */
uint64_t run_key(const char *host, uint32_t pid, uint64_t start_monotonic_ns);
/* A short form of it, which --process takes. */
struct phrase run_handle(uint64_t key);
#define RUN_HANDLE_DIGITS 10

/* Once all threads are known: finds the titles that need more than a name and an ID. */
void find_namesakes(struct profile *profile);
/* "shop (1)", then "on web-3" if the profile has several hosts, and the run if that is not enough.
 */
string_id process_title(const struct profile *profile, uint32_t process);
string_id thread_title(const struct profile *profile, uint32_t thread);
/* A timeline has one track for a thread, whatever its names. If it has had several, its title has
 * none of them, and the names of a stack begin with the one that it had then. */
string_id track_title(const struct profile *profile, uint32_t thread);
void names_on_track(const struct profile *profile, uint32_t thread, uint32_t stack,
		    struct path *names);
/* For a thread that is not the profile's. */
string_id plain_thread_title(const char *name, uint32_t tid);

#endif
