/* Samples on their way from a shadow stack to the flusher. Nothing on the owner's side locks,
 * allocates or waits. */
#ifndef TKP_THREAD_FRAME_SAMPLE_H
#define TKP_THREAD_FRAME_SAMPLE_H

#include "os/procfs.h"
#include "thread/schedule.h"
#include "thread/shadow_stack.h"

/* A shorter time between two changes of stack is taken to be all CPU time, which saves a system
 * call. */
#define TKP_SHORT_STAY_NS (20 * TKP_US)

enum tkp_raw_kind {
	TKP_RAW_SAMPLE,
	TKP_RAW_LOST, /* the ticks up to the mark found the ring full */
	TKP_RAW_END,  /* the thread's last record; its name stands in place of the labels */
};

/* In the ring this is followed by the frames and then the labels. */
struct tkp_raw_header {
	struct tkp_mark mark;
	uint8_t kind;
	bool truncated;
	uint16_t depth;
	uint32_t label_bytes;
	uint64_t request;
	char thread_name[TKP_THREAD_NAME_SIZE]; /* empty unless the thread made the record itself */
};

struct tkp_raw_sample {
	struct tkp_raw_header header;
	uint64_t frames[TICKPROF_ABI_FRAMES];
	char labels[TKP_LABEL_BYTES];
};

void tkp_sampling_start(const struct tkp_schedule *schedule, uint32_t max_depth);
void tkp_sampling_set_period(uint64_t period_ns);
void tkp_sampling_stop(void);

/* The owner's side; the shadow stack must be locked. tkp_sample_begin() is for a newly claimed
 * shadow stack, and tkp_sample_take() comes before each change. With `no_timer` the owner stays
 * self-timed even when over its budget. */
void tkp_sample_begin(struct tkp_shadow_stack *shadow);
void tkp_sample_take(struct tkp_shadow_stack *shadow, bool no_timer);
void tkp_sample_end(struct tkp_shadow_stack *shadow);

/* The flusher's side. False if the ring has nothing before `head`. */
bool tkp_sample_pop(struct tkp_shadow_stack *shadow, uint64_t head, struct tkp_raw_sample *sample);

/* The time, since the last call, of threads that ended without room for any record. */
struct tkp_lost_time tkp_sample_take_unrecorded(void);

enum tkp_observation {
	TKP_OBSERVED_NOTHING, /* the shadow stack is free, or its owner is changing it */
	TKP_OBSERVED_OWNER,   /* no tick is pending; the mark only says whose shadow stack it is */
	TKP_OBSERVED_SAMPLE,  /* the sample that the owner would take now */
};

/* Looks at a drained shadow stack without disturbing its owner. `dropped->tid` is 0 if no sample
 * was dropped. */
enum tkp_observation tkp_sample_observe(struct tkp_shadow_stack *shadow,
					struct tkp_raw_sample *sample, struct tkp_mark *dropped);

#endif
