/* One other process from an exec to the next, with an unwinder, an estimator and a writer of its
 * own. All of it runs on the recorder's one thread. */
#ifndef TOOL_ATTACH_PROCESS_H
#define TOOL_ATTACH_PROCESS_H

#include "attach/address_space.h"
#include "attach/events.h"
#include "tprof/writer.h"
#include "unwind/unwinder.h"

/* The estimator weighs samples in eighths of its own period, which is too coarse for a fast clock.
 * So its period is this part of the task clock's, with a stride to match. */
#define PERIOD_PARTS 32

/* What the processes of a recording share. */
struct recording {
	const struct tkp_settings *settings;
	struct tkp_schedule schedule; /* of the looks */
	uint64_t block_ticks; /* so many of its ticks need only one round, if little changes */
	uint64_t period_ns;   /* of the task clock */
	enum tkp_coverage coverage;
};

/* For looks.c. */
struct usual_wait {
	uint32_t stack;	  /* that it is mostly found blocked in, or 0 */
	bool has_missed;  /* but the last look that found it blocked, found it elsewhere */
	bool is_credited; /* the ticks from `counted_tick` on count as blocked */
	int64_t owed_ns;  /* the time that it was blocked, less the ticks that have counted so */
	/* When that was last brought up to date, and its time on a CPU or waiting for one then. */
	uint64_t counted_ns;
	uint64_t counted_tick;
	uint64_t runnable_ns;
};

/* For switches.c. */
struct switch_sampling {
	struct event_fds events;
	uint32_t left_in; /* the thread's stack if the news so far has it off the CPU, or else 0 */
	bool is_on_cpu;	  /* by the same news; neither holds before the first */
	/* The last review, and the thread's readings then. */
	uint64_t reviewed_ns;
	uint64_t clock_ns;
	uint64_t queued_ns;
	uint64_t turns;
};

/* For brief_threads.c. All zero if the thread's birth was not seen. */
struct birth {
	uint64_t time_ns;
	pid_t creator_pid;
	pid_t creator_tid;
	uint64_t clock_serial; /* of the fast clock that it inherited, or 0 */
	uint64_t clock_period_ns;
	uint64_t skipped_ns;	/* that the samples of its ordinary clock stand for */
	uint64_t sampled_rings; /* a bit for each that has had a sample of that clock */
};

/* Our slot in the thread table. */
struct watched_thread {
	uint64_t clock_ns;     /* the last reading of its CPU clock */
	uint64_t estimated_ns; /* the same, and its samples since */
	uint64_t queued_ns;    /* how long it had waited for a CPU by then */
	uint64_t turns;	       /* how often it had been given one */
	bool may_have_run;     /* since the last window */

	/* For looks.c. One look, at `look_tick`, stands for the ticks from `decided` up to
	 * `stretch_end`. */
	uint64_t decided;
	uint64_t look_tick;
	uint64_t stretch_end;
	uint64_t still_since; /* the tick at which it was last seen to do something new */
	uint64_t turns_at_wait;
	bool is_active; /* it ran between its last two looks */
	bool has_deep_stack;
	struct usual_wait usual_wait;

	struct switch_sampling switches;
	struct birth birth;
};

struct attached_process {
	const struct recording *recording;
	pid_t pid;
	char name[TKP_THREAD_NAME_SIZE];
	uint32_t live_threads;
	uint32_t active_threads;
	bool is_starting;      /* it has not been seen outside the kernel since an exec */
	uint64_t ended_ns;     /* or 0 */
	uint64_t first_cpu_ns; /* its CPU clock when the recording of it began */
	uint64_t windows;
	uint64_t next_look; /* the earliest among its threads, as of the last round */

	struct tkp_settings settings;
	struct address_space space;
	struct tkp_unwinder unwinder;
	struct tkp_thread_table threads;
	struct tkp_slot slot;
	struct tkp_estimator estimator;
	struct tkp_writer writer;
	uint64_t counts[TKP_COUNTERS]; /* its tkp_counters while another process is current */
	struct tkp_arena arena;
};

/* `earlier` is its parent, or itself before an exec, or NULL. */
struct attached_process *process_open(const struct recording *recording, pid_t pid,
				      uint64_t time_ns, const struct attached_process *earlier);
void process_set_program(struct attached_process *process, const char *path);
/* From now on, tkp_count() counts for it. */
void process_make_current(struct attached_process *process);
void process_close(struct attached_process *process);

static inline struct watched_thread *watched(const struct attached_process *process,
					     const struct tkp_thread *thread)
{
	return tkp_slot_in(thread, process->slot);
}

static inline bool is_sampling_switches(const struct watched_thread *thread)
{
	return thread->switches.events.count > 0;
}

static inline bool is_live(const struct attached_process *process, const struct tkp_thread *thread)
{
	return thread && thread->tid && !tkp_has_ended(tkp_times_of(&process->estimator, thread));
}

/* Its times count from the readings in `past`. NULL if there is no room. */
struct tkp_thread *process_add_thread(struct attached_process *process, pid_t tid, uint64_t time_ns,
				      const struct watched_thread *past);
/* NULL unless it is alive. */
struct tkp_thread *process_find_thread(const struct attached_process *process, pid_t tid);
void process_end_thread(struct attached_process *process, struct tkp_thread *thread,
			uint64_t time_ns);
void process_end(struct attached_process *process, uint64_t time_ns);

/* A file in the thread's procfs directory. Returns a descriptor or -errno. */
int process_open_thread_file(const struct attached_process *process, pid_t tid, const char *name);
/* As tkp_read_text(), of such a file. */
long process_read_thread_file(const struct attached_process *process, pid_t tid, const char *name,
			      char *text, size_t size);
/* Sets the first five fields. False if the thread has gone. */
bool process_read_clock(const struct attached_process *process, pid_t tid,
			struct watched_thread *thread);
/* Whether the thread has ended, or begun to. A failure to read procfs is no sign of that. */
bool process_thread_has_left(const struct attached_process *process, pid_t tid);
/* Its CPU clock, or 0 if it has gone. */
uint64_t process_cpu_ns(const struct attached_process *process);
void process_read_thread_name(const struct attached_process *process, struct tkp_thread *thread);

/* Before each addition to the estimator. It may close the window. */
void process_make_room(struct attached_process *process);
/* Reads the threads' clocks, and writes the window. */
void process_flush(struct attached_process *process, bool is_last);

#endif
