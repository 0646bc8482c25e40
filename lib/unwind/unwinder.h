/* Turns registers and a copy of a stack into frames. The flusher's alone. */
#ifndef TKP_UNWIND_UNWINDER_H
#define TKP_UNWIND_UNWINDER_H

#include "unwind/code_cache.h"
#include "unwind/direct_call.h"
#include "unwind/rules.h"

#define TKP_NATIVE_FRAMES_MAX 4096
#define TKP_PC_CACHE_SETS_MIN 32
#define TKP_PC_CACHE_SETS_MAX 8192
#define TKP_PC_CACHE_WAYS 4

/* All that is known of one address of code. */
struct tkp_pc_entry {
	uint64_t address;
	uint32_t module_slot;
	uint32_t module_serial;
	tickprof_method_id method;
	uint32_t offset; /* from the function's start */
	struct tkp_rule rule;
};

struct tkp_native_frame {
	tickprof_method_id method;
	uint32_t offset; /* or in generated code without a name, the site */
	uint64_t sp;
	uint64_t pc;
};

/* Zeroed memory is a new unwinder. A forked child inherits none of what it maps, and must neither
 * use nor free its copy. */
struct tkp_unwinder {
	struct tkp_modules modules;

	/* A set-associative cache. It starts in `first_entries`, and doubles when it is crowded. */
	struct tkp_pc_entry *entries;
	size_t sets; /* a power of two */
	uint64_t misses;
	struct tkp_pc_entry first_entries[TKP_PC_CACHE_SETS_MIN * TKP_PC_CACHE_WAYS];

	struct tkp_rule_cache rule_cache;
	struct tkp_code_cache code_cache;
	uint64_t fiber_return;
	struct tkp_call_cache calls;

	/* The result, innermost first. */
	bool whole; /* it reaches the first function of the thread or fiber */
	size_t count;
	size_t handler_frames; /* those on an alternate signal stack, if the rest were found */
	struct tkp_native_frame frames[TKP_NATIVE_FRAMES_MAX];
};

/* The copies were made at `time_ns`, which says what was loaded. If `stack` is an alternate signal
 * stack, `interrupted_stack` is the one that its handler was called from; else it is empty. */
void tkp_unwind_stacks(struct tkp_unwinder *unwinder, const struct tkp_registers *registers,
		       struct tkp_stack_copy stack, struct tkp_stack_copy interrupted_stack,
		       uint64_t time_ns);

static inline void tkp_unwind(struct tkp_unwinder *unwinder, const struct tkp_registers *registers,
			      struct tkp_stack_copy stack, uint64_t time_ns)
{
	tkp_unwind_stacks(unwinder, registers, stack, (struct tkp_stack_copy){ 0 }, time_ns);
}

/* For frames that begin where a call of a hook returns to. If that call was of another function,
 * which then jumped to the hook, it is added as the innermost. */
void tkp_unwinder_add_tail_caller(struct tkp_unwinder *unwinder, uint64_t time_ns);

/* Closes its files and unmaps its tables, which leaves it as new. */
void tkp_unwinder_free(struct tkp_unwinder *unwinder);

#endif
