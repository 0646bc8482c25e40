/* How to step from an address in a module to its caller. This is where a module's tables are
 * chosen, and what was read from them is cached. The flusher's alone. */
#ifndef TKP_UNWIND_RULES_H
#define TKP_UNWIND_RULES_H

#include "symbol/modules.h"
#include "unwind/step.h"

#define TKP_CACHED_ROWS 16

/* Zeroed memory is an empty cache. */
struct tkp_rule_cache {
	/* The latest rows that have no compact form. */
	struct tkp_cached_row {
		uint32_t module_serial;
		enum tkp_frame_format format; /* of the section that its expressions are in */
		uint64_t function;
		struct tkp_row row;
	} rows[TKP_CACHED_ROWS];
	unsigned next_row;
	struct tkp_block_cache blocks;
};

/* Returns the first address of the function, or 0 if the tables do not cover it. */
uint64_t tkp_rule_derive(struct tkp_rule_cache *cache, struct tkp_module *module, uint64_t address,
			 struct tkp_rule *rule);

/* As tkp_step_by_row(), for an address whose rule is TKP_RULE_ROW. It updates `*interrupted` for
 * the caller's frame. */
bool tkp_step_by_tables(struct tkp_rule_cache *cache, struct tkp_module *module, uint64_t address,
			const struct tkp_stack_copy *stack, bool *interrupted,
			struct tkp_registers *registers);

void tkp_rule_cache_clear(struct tkp_rule_cache *cache);

#endif
