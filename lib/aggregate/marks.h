/* The estimator's input for a thread whose every change of stack is seen, as with explicit frames.
 *
 * Each tick between two marks is a period of wall time. A long stay in one stack, with the clocks
 * read at both ends, gets exactly its CPU time. A tick in a shorter timed stay weighs as much as
 * the stay was on a CPU, and a tick that the timer took weighs a period if it found it on one. */
#ifndef TKP_AGGREGATE_MARKS_H
#define TKP_AGGREGATE_MARKS_H

#include "aggregate/estimator.h"
#include "thread/mark.h"

/* For a thread that was there before the run: its time counts from `cpu_ns` on. */
void tkp_marks_adopt(struct tkp_estimator *estimator, const struct tkp_mark *mark, uint64_t cpu_ns);
/* The row of the mark's thread, which is made if need be; NULL if there is no room. */
struct tkp_thread *tkp_marks_thread(struct tkp_estimator *estimator, const struct tkp_mark *mark);
/* The sample for the ticks since the thread's last mark, without its stack and labels; or NULL if
 * there were none. The same mark may be given twice. */
struct tkp_sample *tkp_marks_add(struct tkp_estimator *estimator, const struct tkp_mark *mark);
/* The same for ticks whose stacks were dropped. */
void tkp_marks_add_lost(struct tkp_estimator *estimator, const struct tkp_mark *mark);
/* For threads of which no mark came. Their time goes to the stand-in for other threads. */
void tkp_marks_add_lost_threads(struct tkp_estimator *estimator, struct tkp_lost_time lost,
				uint64_t time_ns);
/* The thread's last mark. Returns its row, or NULL. */
struct tkp_thread *tkp_marks_end(struct tkp_estimator *estimator, const struct tkp_mark *mark);

/* Between two windows. Each thread keeps the wall time that it has no sample for yet. */
void tkp_marks_set_period(struct tkp_estimator *estimator, uint64_t period_ns, uint64_t now_ns);

#endif
