/* Why Linux refuses a part of recording another process, and the remedy. Texts hold until the next
 * call. */
#ifndef TOOL_ATTACH_REFUSALS_H
#define TOOL_ATTACH_REFUSALS_H

#include <sys/types.h>

/* Why nothing of the process can be recorded, or NULL. */
const char *refusal_of_process(pid_t pid);
/* For the -errno of a perf event or its ring. The level is the highest perf_event_paranoid that
 * allows it. */
const char *refusal_of_events(long error, int level_needed);
/* Why a blocked thread's stack cannot be read, after that -errno. NULL if it was no refusal. */
const char *refusal_of_waits(long error);
/* Gives that as a notice. */
void refusal_note_hidden_waits(long error);
/* Why this process must not even try such calls, or NULL. */
const char *refusal_by_seccomp(void);

#endif
