/* The one recording, which the recorder's files share. */
#ifndef TOOL_ATTACH_STATE_H
#define TOOL_ATTACH_STATE_H

#include "attach/process.h"

struct recorder {
	struct recording recording;
	struct perf_events events;
	int epoll_fd;
	int timer_fd;
	ARRAY(struct attached_process *) processes;
	struct attached_process *last_found;
	pid_t awaited_child; /* until its exec */
	uint64_t looked;     /* the ticks that have had their looks */
	uint64_t next_round; /* the tick for it */
	uint64_t born_ns;    /* the last thread that there was news of */
	uint64_t quiet_ns;   /* ticks may be skipped this long after that */
	uint64_t yields_until_ns;
	uint64_t queued_ns; /* that threads have waited for a CPU while their switches were sampled
			     */
	uint64_t flush_ns;  /* when the next is due */
	bool must_list;	    /* records were lost, so threads and mappings are not all known */
	bool has_lost;
	bool goes_first;
	ARRAY(pid_t) unknown_children; /* that have samples, though their birth was lost */

	uint64_t own_cpu_ns;	/* as far as it has been told */
	uint64_t closed_cpu_ns; /* that the profiles of the processes that have gone explain */
	uint64_t missed_max_ns; /* the most that they can have left out */
};

extern struct recorder recorder;

static inline bool has_events(void)
{
	return recorder.events.rings.count > 0;
}

/* NULL unless it is alive. It becomes the current one. */
struct attached_process *find_process(pid_t pid);
/* As process_open(). */
struct attached_process *add_process(pid_t pid, uint64_t time_ns,
				     const struct attached_process *earlier);

/* In news.c. */
void take_news(const struct perf_news *news);

/* In listing.c. `needs_events` unless its threads have inherited theirs. */
void add_running(pid_t pid, bool needs_events);
/* In place of the news that was lost, or that there never is. */
void catch_up_with_all(void);

#endif
