/* Perf events on other processes' threads: a task clock for each thread and CPU, which new threads
 * and children inherit. All those of one CPU write to one ring. Closing their descriptors removes
 * them, so nothing outlives the recorder. */
#ifndef TOOL_ATTACH_EVENTS_H
#define TOOL_ATTACH_EVENTS_H

#include "common/containers.h"
#include "os/perf.h"
#include "os/procfs.h"
#include "unwind/registers.h"
#include "unwind/stack_copy.h"

struct cpu_sample {
	uint64_t period; /* of its event */
	bool in_kernel;
	uint64_t abi;		/* a PERF_SAMPLE_REGS_ABI_ */
	const uint64_t *kernel; /* innermost first */
	size_t kernel_count;
	struct tkp_registers registers;
	struct tkp_stack_copy stack;
	bool stack_ended_early; /* at a page that is not there */
};

enum perf_kind {
	PERF_SAMPLED,
	PERF_SWITCHED_OUT, /* with a sample */
	PERF_SWITCHED_IN,
	PERF_MAPPED,
	PERF_RENAMED,
	PERF_EXECUTED,
	PERF_BORN,
	PERF_EXITED,
	PERF_LOST,
	PERF_THROTTLED,
};

/* Its pointers hold during the call. */
struct perf_news {
	enum perf_kind kind;
	pid_t pid;
	pid_t tid;
	uint64_t time_ns;
	size_t ring; /* that it came from */
	union {
		struct cpu_sample sample;
		struct tkp_code_mapping mapping;
		const char *name;
		struct {
			pid_t pid;
			pid_t tid;
		} parent;
		uint64_t lost;
	};
};

struct cpu_ring {
	int cpu;
	int fd;
	struct perf_event_mmap_page *control;
	uint64_t head;
	uint64_t next_ns; /* of the record at its tail, or UINT64_MAX */
};

struct event_fds {
	int *items;
	size_t count;
	size_t capacity;
};

/* A second task clock. Zeroed, it is closed. */
struct fast_clock {
	struct event_fds clocks;
	struct event_fds dummy;
};

struct perf_events {
	struct perf_event_attr attributes;
	size_t ring_size;
	ARRAY(struct cpu_ring) rings; /* none if Linux refuses */
	struct event_fds fds;	      /* of the task clocks */
	size_t other_fds;	      /* how many the callers hold */
	uint64_t lost_in_records;
	uint64_t lost_told;
};

/* Maps the rings, which `epoll_fd` then waits for too. Returns 0 or -errno; -ENOMEM is for locked
 * memory. */
int events_open(struct perf_events *events, uint64_t period_ns, int epoll_fd);
/* With `at_exec`, sampling begins at the thread's next exec. Returns 0 or -errno. */
int events_add_thread(struct perf_events *events, pid_t tid, bool at_exec);
/* Adds news of one thread's context switches, which no other inherits. Returns 0 or -errno. */
int events_add_switches(struct perf_events *events, pid_t tid, struct event_fds *fds);
/* Closes those. */
void events_remove(struct perf_events *events, struct event_fds *fds);
/* The threads that `tid` creates from now on inherit it. Returns 0 or -errno. */
int events_open_fast_clock(struct perf_events *events, pid_t tid, uint64_t period_ns,
			   struct fast_clock *clock);
/* Threads that have inherited it already keep their period. */
void events_set_period(const struct fast_clock *clock, uint64_t period_ns);
void events_close_fast_clock(struct perf_events *events, struct fast_clock *clock);
size_t events_samples_a_ring(const struct perf_events *events);
/* In the order of their times. */
void events_drain(struct perf_events *events, uint64_t until_ns,
		  void (*take)(const struct perf_news *news));
/* Of all threads so far, those that have ended too. */
uint64_t events_cpu_ns(const struct perf_events *events);
void events_close(struct perf_events *events);

#endif
