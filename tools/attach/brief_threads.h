/* A new thread's task clock first fires after a whole period, so it is unfair to brief threads and
 * processes. With the privilege for it, a thread that creates many of those gets a second task
 * clock, the fast clock, for them to inherit. Its period is a small part of their lives, and keeps
 * changing. It is closed and opened again before a thread that lives on has paid much for it. */
#ifndef TOOL_ATTACH_BRIEF_THREADS_H
#define TOOL_ATTACH_BRIEF_THREADS_H

#include "attach/process.h"

/* `creator` is the slot of the thread that the news names as the parent. */
void brief_note_birth(struct watched_thread *thread, const struct watched_thread *creator,
		      const struct perf_news *news);
void brief_note_exit(struct attached_process *process, const struct watched_thread *thread,
		     uint64_t time_ns);
bool has_fast_clock(const struct watched_thread *thread);
/* The CPU time that a sample stands for; 0 if it is of the clock that the thread does not go by. */
uint64_t brief_worth_of_sample(struct watched_thread *thread, const struct perf_news *news);

/* In every round. */
void brief_review(uint64_t now_ns);
void brief_close(void);

#endif
