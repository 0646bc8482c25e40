/* Replays heap entries, to find what each stack allocated within a range, what it held at the
 * range's end, and what it held when its process's total was highest. The range includes its start
 * and not its end.
 *
 * The range is one column, or several for a timeline. A cell gets a row for each column in which it
 * changed, and the figures for the whole range follow from the rows. */
#ifndef TOOL_MODEL_HEAP_H
#define TOOL_MODEL_HEAP_H

#include "common/intern.h"
#include "model/columns.h"
#include "model/weight.h"
#include "model/when.h"

struct heap_entry {
	uint32_t kind; /* the reader's enum tickprof_heap_kind */
	uint64_t time_ns;
	uint64_t flush_ns;
	uint64_t flush_id;     /* equal for all the chunks of one flush */
	uint64_t run_start_ns; /* when the process began to sample */
	uint64_t host_and_pid;
	string_id service;
	uint32_t process;
	uint32_t thread;
	uint32_t stack;
	uint32_t labels;
	struct weight weight; /* of an entry without blocks, only the bytes */
	uint64_t request;
	/* Unless it is 0, what is allocated goes to a cell for that class of requests. The levels
	 * stay in the cell of class 0, since a FREE has no request. */
	uint32_t request_class;
};

/* The blocks of one thread, stack and set of labels. */
struct heap_cell {
	uint32_t run;
	uint32_t thread;
	uint32_t stack;
	uint32_t labels;
	uint64_t request; /* any one of its class, or 0 */
	/* Of the current column, and after heap_finish() of the range. */
	struct weights weights;
	bool is_taken; /* by the filters; the caller sets it */

	bool is_holding;	 /* on its run's list of that name */
	bool is_changed;	 /* likewise */
	uint64_t peak_serial;	 /* its run's, when its weight at the peak was last saved */
	struct weight last_live; /* in its last row */
};

struct heap_row {
	uint32_t cell;
	uint32_t column;
	struct weights weights;
};

/* A run's bytes in one column, before any filter. */
struct heap_column {
	uint64_t peak;
	uint64_t resident; /* the latest; 0 if unknown */
};

struct resident_reading {
	uint64_t resident;  /* 0 if there is no reading */
	struct weight live; /* the run's total at that instant */
};

struct cell_list {
	uint32_t *items;
	size_t count;
	size_t capacity;
};

/* One of the profile's processes. A process of the system has a new run after each exec or restart
 * of sampling, and that run's levels replace those of the one before. */
struct heap_run {
	uint32_t process;
	struct span span; /* for which its heap is known, within the range */
	uint32_t first_column;
	ARRAY(struct heap_column) columns; /* from that one on; the last is the current one */
	struct resident_reading first_reading;
	struct resident_reading last_reading;
	uint64_t least_interval;
	uint64_t most_interval;
	bool has_begun; /* a BEGIN was read, so that its levels are whole */
	uint64_t started_ns;
	uint64_t last_flush_ns; /* which may be after the range */
	uint64_t host_and_pid;
	string_id service;
	/* Set by heap_finish(). */
	uint32_t first_run; /* of the same process of the system */
	uint32_t next_run;  /* plus one; 0 if there is none */
	bool is_taken;	    /* by the filters; the caller sets it */

	uint64_t now_ns;
	uint64_t flush_id; /* of the last BEGIN */
	struct weight live;
	uint64_t peak_serial;	  /* counts the new highs of all its columns */
	struct cell_list holding; /* every cell with live blocks, and some without */
	struct cell_list changed; /* in the current column */
};

struct heap {
	/* The caller sets the range, and may set the next three, before the first entry. */
	struct span range;
	struct columns columns;
	/* Called when a cell's live blocks have changed. An earlier time is given as the range's
	 * start. A BEGIN sets every level to zero, and the same instant restores it. */
	void (*visit_level)(void *context, uint32_t cell, uint64_t time_ns);
	void *context;

	ARRAY(struct heap_run) runs;
	ARRAY(struct heap_cell) cells;
	ARRAY(struct heap_row) rows; /* those of one run are in the order of time */
	struct map run_numbers;	     /* by process; plus one, as in the next two */
	struct map source_numbers;
	struct map cell_numbers;
	struct map class_numbers; /* sources with a class; they count down, so as to differ from
				     those */

	/* Of what the filters take; heap_sum_up() sets these. */
	bool is_present;
	struct weights total;
	struct span span;
	uint64_t resident;
	size_t resident_processes; /* over which that is summed */
	struct {
		uint64_t least;
		uint64_t most;
	} interval;
	ARRAY(struct weights) by_thread;
	ARRAY(struct weights) by_process;
};

void heap_add(struct heap *heap, const struct heap_entry *entry);
void heap_finish(struct heap *heap);
/* After heap_finish(), once the runs and cells that the filters take are marked. */
void heap_sum_up(struct heap *heap);
void heap_free(struct heap *heap);

/* Zero for one that has no heap. */
const struct weights *heap_of_thread(const struct heap *heap, uint32_t thread);
const struct weights *heap_of_process(const struct heap *heap, uint32_t process);

#endif
