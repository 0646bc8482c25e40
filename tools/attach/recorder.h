/* Records other processes from outside, with the threads and children that they make. They are
 * never stopped, signalled or written to. There is one recording at a time. */
#ifndef TOOL_ATTACH_RECORDER_H
#define TOOL_ATTACH_RECORDER_H

#include <sys/types.h>

#include "settings/settings.h"

/* `settings` must stay, and name a directory. Returns a descriptor that has input whenever
 * recorder_work() should be called. */
int recorder_open(const struct tkp_settings *settings);
/* For a process that refusal_of_process() has passed. */
void recorder_add(pid_t pid);
/* For our own child, which has not begun. It is recorded from its exec. */
void recorder_add_child(pid_t pid);
void recorder_work(void);
bool recorder_has_processes(void);
/* `keep` is for the files of modules that their paths do not lead to, and may be NULL. */
void recorder_close(void (*keep)(const char *path, const char *build_id));

#endif
