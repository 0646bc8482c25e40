/* A capture is a copy of a thread's registers, explicit frames, labels and stack, which the flusher
 * unwinds later. All of these are async-signal-safe. */
#ifndef TKP_CAPTURE_CAPTURE_H
#define TKP_CAPTURE_CAPTURE_H

#include "capture/queue.h"
#include "os/image.h"
#include "os/procfs.h"
#include "thread/shadow_stack.h"
#include "unwind/registers.h"
#include "unwind/stack_copy.h"

/* The most that a perf sample can hold, rounded down to let eight fit in a ring. */
#define TKP_STACK_COPY_MAX (63 * TKP_KIB)

/* An item's body. The explicit frames are followed by the labels, and those by the stack from the
 * red zone up, or from the stack pointer if the red zone could not be copied. After an alternate
 * signal stack comes the stack that its handler interrupted. */
struct tkp_capture {
	struct tkp_registers registers;
	uint32_t depth;
	uint32_t label_bytes;
	uint32_t stack_bytes;
	uint16_t red_zone_bytes; /* the part of `stack_bytes` that is below the stack pointer */
	bool in_kernel;
	uint32_t interrupted_bytes;
	uint64_t interrupted_start;
	uint64_t request;
	char thread_name[TKP_THREAD_NAME_SIZE]; /* empty unless its source has read it */
	uint64_t for_source[4];			/* what else its source wants to carry */
	uint64_t frames[];
};

static inline char *tkp_capture_labels(const struct tkp_capture *capture)
{
	return (char *)(capture->frames + capture->depth);
}

static inline char *tkp_capture_stack(const struct tkp_capture *capture)
{
	return tkp_capture_labels(capture) + tkp_round_up(capture->label_bytes, sizeof(uint64_t));
}

static inline struct tkp_stack_copy tkp_capture_stack_copy(const struct tkp_capture *capture)
{
	return (struct tkp_stack_copy){ .bytes = tkp_capture_stack(capture),
					.start = capture->registers.values[TKP_REG_SP] -
						 capture->red_zone_bytes,
					.size = capture->stack_bytes };
}

static inline struct tkp_stack_copy tkp_capture_interrupted_copy(const struct tkp_capture *capture)
{
	return (struct tkp_stack_copy){ .bytes = tkp_capture_stack(capture) + capture->stack_bytes,
					.start = capture->interrupted_start,
					.size = capture->interrupted_bytes };
}

/* As tkp_queue_reserve(). It fills in the explicit part from `shadow`, which may be NULL and whose
 * owner must be the caller or standing still. Room for the red zone is added to `stack_bytes`. */
struct tkp_item *tkp_capture_reserve(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns,
				     struct tkp_shadow_stack *shadow, size_t stack_bytes);
/* The same outside the queue, in TKP_CAPTURE_SIZE_MAX bytes. */
void tkp_capture_fill(struct tkp_capture *capture, struct tkp_shadow_stack *shadow);
#define TKP_CAPTURE_SIZE_MAX                                                                       \
	(sizeof(struct tkp_capture) + TICKPROF_ABI_FRAMES * sizeof(uint64_t) +                     \
	 sizeof(struct tkp_labels) + TKP_RED_ZONE + TKP_STACK_COPY_MAX)
/* Copies the red zone if it can be read, and up to `size` bytes from `sp` up. */
void tkp_capture_read_stack(struct tkp_capture *capture, const struct tkp_image *memory,
			    uint64_t sp, size_t size);
/* If the copy is of an alternate signal stack, adds one of the stack that was interrupted, in what
 * is left of the `size` bytes. */
void tkp_capture_read_interrupted_stack(struct tkp_capture *capture, const struct tkp_image *memory,
					uint64_t tcb_addr, size_t size);
/* Reserves and fills a capture of the calling thread, as it was in `context`. The caller commits
 * it. */
struct tkp_item *tkp_capture_self(tkp_item_fn *deliver, const ucontext_t *context);
/* The same, as it is in this call. With `prefers_explicit`, a thread that is inside explicit frames
 * gives only those. */
struct tkp_item *tkp_capture_here(tkp_item_fn *deliver, bool prefers_explicit);

/* The top of the stack that `sp` lies in, if that is the main thread's or ends at `tcb_addr`; else
 * 0.
 */
uint64_t tkp_stack_top(uint64_t sp, uint64_t tcb_addr);
/* Whether the calling thread, which is not the main one, has a stack of at least this size. */
bool tkp_own_stack_reaches(size_t size);
/* How much to copy from `sp` up: as far as that top, if it is known, and as a capture holds. */
size_t tkp_stack_copy_size(uint64_t sp, uint64_t top);

#endif
