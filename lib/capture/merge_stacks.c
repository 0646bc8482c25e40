#include "capture/merge_stacks.h"

/* Of a stack that is too deep, the frames from `gap_start` up to `gap_end` are left out. */
struct merged {
	struct tkp_stack_table *tables;
	uint32_t stack;
	size_t position;
	size_t gap_start;
	size_t gap_end;
};

static void append(struct merged *merged, tickprof_method_id method, uint32_t offset)
{
	size_t position = merged->position++;

	if (position >= merged->gap_start && position < merged->gap_end) {
		method = TKP_MARKER_TRUNCATED;
		offset = 0;
	}
	if (method != TKP_MARKER_TRUNCATED || merged->tables->nodes[merged->stack].method != method)
		merged->stack =
			tkp_stack_table_child(merged->tables, merged->stack, method, offset);
}

/* Only the low half of a frame's address is kept, so distances are what can be compared. */
static int32_t height_above(uint64_t frame, uint64_t sp)
{
	return (int32_t)(((uint32_t)(frame >> 32) & ~TICKPROF_ABI_LOOSE) - (uint32_t)sp);
}

/* How many native frames, counted from the innermost, are called by the explicit frame. It belongs
 * to the native frame whose memory holds its address. But tickprof_push() may be called by a helper
 * that has since returned, and unless the stack pointers agree, that memory is a later callee's. */
static size_t callees_of(const struct tkp_unwinder *unwinder, uint64_t frame, size_t at_least)
{
	size_t owner = at_least;

	/* Heights cannot be compared between two stacks. */
	if (owner < unwinder->handler_frames &&
	    (height_above(frame, unwinder->frames[0].sp) < 0 ||
	     height_above(frame, unwinder->frames[unwinder->handler_frames - 1].sp) > 0))
		owner = unwinder->handler_frames;
	while (owner + 1 < unwinder->count &&
	       height_above(frame, unwinder->frames[owner + 1].sp) >= 0)
		owner++;
	if (owner + 1 == unwinder->count && !unwinder->whole &&
	    height_above(frame, unwinder->frames[owner].sp) > 0)
		return unwinder->count;
	if (frame >> 32 & TICKPROF_ABI_LOOSE && owner > 0 && owner + 1 < unwinder->count &&
	    height_above(frame, unwinder->frames[owner].sp) > 0)
		owner++;
	return owner;
}

uint32_t tkp_merge_stacks(struct tkp_stack_table *tables, const struct tkp_unwinder *unwinder,
			  const struct tkp_capture *capture, uint32_t max_depth)
{
	size_t depth = unwinder->count + capture->depth;
	struct merged merged = { .tables = tables,
				 .gap_start = max_depth / 2,
				 .gap_end = max_depth / 2 + tkp_sat_sub(depth, max_depth) };
	uint16_t callees[TICKPROF_ABI_FRAMES];
	size_t native = unwinder->count;
	size_t floor = 0;

	for (uint32_t at = capture->depth; at-- > 0;) {
		floor = callees_of(unwinder, capture->frames[at], floor);
		callees[at] = (uint16_t)floor;
	}
	if (!unwinder->whole)
		merged.stack = tkp_marker_stack(TKP_MARKER_CUT_SHORT);
	for (uint32_t at = 0; at <= capture->depth; at++) {
		while (native > (at < capture->depth ? callees[at] : 0)) {
			native--;
			append(&merged, unwinder->frames[native].method,
			       unwinder->frames[native].offset);
		}
		if (at < capture->depth)
			append(&merged, (tickprof_method_id)capture->frames[at], 0);
	}
	return capture->in_kernel
		       ? tkp_stack_table_child(tables, merged.stack, TKP_MARKER_KERNEL, 0)
		       : merged.stack;
}
