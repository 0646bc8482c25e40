/* Finds the layout of a frame without tables, by following its x86-64 code to a return. That tells
 * a prologue, an epilogue and a function without a frame pointer from the body of one that has it.
 * Nothing in the code is trusted. */
#ifndef TKP_UNWIND_CODE_SCAN_H
#define TKP_UNWIND_CODE_SCAN_H

#include "os/image.h"

enum tkp_layout_kind {
	TKP_LAYOUT_UNKNOWN,
	TKP_LAYOUT_FRAME_POINTER, /* the code restores its stack pointer from the frame pointer */
	TKP_LAYOUT_FIXED,	  /* it returns, and the offsets hold */
	TKP_LAYOUT_LIKELY,	  /* they hold if a jump that it makes is a tail call, or if it has
				     yet to set up its frame */
};

/* The offsets are from the stack pointer. */
struct tkp_frame_layout {
	uint8_t kind;
	bool has_saved_fp; /* else the register still has the caller's value */
	int32_t fp_offset;
	int32_t return_offset;
};

/* `in_call` says that `pc` is a return address. If `is_one_function`, the image holds no other
 * code. Adds the number of instructions that it read to `*work`. */
struct tkp_frame_layout tkp_code_scan(const struct tkp_image *code, uint64_t pc, bool in_call,
				      bool is_one_function, uint64_t *work);

#endif
