/* How to step from an address to its caller. libunwind reads the module's tables and takes the step
 * once, on symbolic values for the registers and stack memory. The result says which register,
 * offsets and loads lead to each of the caller's registers, for every later sample. */
#ifndef TKP_UNWIND_RULES_H
#define TKP_UNWIND_RULES_H

#include "symbol/modules.h"
#include "unwind/registers.h"

#define TKP_LOADS_MAX 2

/* value = register + offsets[0], and then for each load: value = *value + offsets[load]. */
struct tkp_reg_rule {
	int32_t offsets[TKP_LOADS_MAX + 1];
	uint8_t base; /* TKP_REGISTERS if there is no rule */
	uint8_t loads;
};

/* The registers that are followed from frame to frame. */
enum tkp_followed {
	TKP_FOLLOW_PC,
	TKP_FOLLOW_SP,
	TKP_FOLLOW_FP,
	TKP_FOLLOW_EXTRA,
	TKP_FOLLOWED
};

extern const uint8_t tkp_followed_registers[TKP_FOLLOWED];

struct tkp_rule {
	enum {
		TKP_RULE_NONE,
		TKP_RULE_CALL,
		TKP_RULE_SIGNAL, /* the "caller" was interrupted, and its address is exact */
		TKP_RULE_OUTERMOST,
	} kind;
	struct tkp_reg_rule reg_rules[TKP_FOLLOWED];
};

/* Loads libunwind, privately and permanently. Returns NULL, or why it could not. */
const char *tkp_rules_load(void);

/* The flusher's. Returns the first address of the function, or 0 if the tables do not cover it. */
uint64_t tkp_rule_derive(const struct tkp_module *module, uint64_t address, struct tkp_rule *rule);

#endif
