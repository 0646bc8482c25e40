/* Steps to the caller of a frame that no table describes: by the layout that its code shows, or
 * else by its frame pointer. */
#ifndef TKP_UNWIND_WITHOUT_TABLES_H
#define TKP_UNWIND_WITHOUT_TABLES_H

#include "unwind/code_scan.h"
#include "unwind/registers.h"
#include "unwind/stack_copy.h"

/* What a word on the stack points at. */
enum tkp_return_kind {
	TKP_NO_RETURN,	      /* no code, or code with tables that follows no call */
	TKP_RETURN_PUSHED,    /* other code; interpreters push return addresses themselves */
	TKP_RETURN_CALLED,    /* code without tables, after a call */
	TKP_RETURN_TO_TABLES, /* code with tables, after a call */
};

struct tkp_return_check {
	enum tkp_return_kind (*classify)(void *context, uint64_t address);
	void *context;
};

/* `*sp_is_exact` is false if a frame pointer led to this frame, since callees of generated code may
 * move or pop their arguments; it is updated for the caller. False if that cannot be found. */
bool tkp_step_without_tables(const struct tkp_frame_layout *layout,
			     const struct tkp_stack_copy *stack, struct tkp_return_check check,
			     bool *sp_is_exact, struct tkp_registers *registers);

#endif
