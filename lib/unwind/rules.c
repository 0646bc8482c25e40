#include "unwind/rules.h"

#include <signal.h>

#include "symbol/module_file.h"
#include "unwind/fde_index.h"

static struct tkp_tables tables_of(struct tkp_rule_cache *cache, const struct tkp_module *module)
{
	return (struct tkp_tables){ &cache->blocks, module->memory, module->serial };
}

/* Whether the blocks that were read since `reads` came from this module, and not from a later one
 * at its address. If not, they are dropped. */
static bool confirm_reads(struct tkp_rule_cache *cache, const struct tkp_module *module,
			  uint64_t reads)
{
	if (cache->blocks.reads == reads || tkp_module_still_there(module))
		return true;
	tkp_blocks_forget(&cache->blocks, module->serial);
	return false;
}

#ifdef __aarch64__
#define SIGRETURN_CODE UINT64_C(0xd4000001d2801168) /* mov x8, #139; svc #0 */

/* The code that a handler returns to has no tables, or none for most registers. The stack then
 * holds a siginfo_t and a ucontext_t. */
static bool find_sigreturn_row(const struct tkp_tables *tables, uint64_t address,
			       struct tkp_row *row)
{
	uint64_t start = (address + 1) & ~UINT64_C(3);
	struct tkp_cursor code = tkp_cursor_at(tables, start, sizeof(uint64_t));

	if (tkp_read_unsigned(&code, sizeof(uint64_t)) != SIGRETURN_CODE)
		return false;
	*row = (struct tkp_row){
		.rules = { .cfa_register = TKP_REG_SP,
			   .cfa_offset =
				   sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) },
		.start = start - 1,
		.end = start + 1,
		.return_column = TKP_REG_PC,
		.is_signal_frame = true,
	};
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		row->rules.columns[number] =
			(struct tkp_column){ number * sizeof(uint64_t), 0, TKP_COLUMN_OFFSET };
	return true;
}
#endif

/* Returns the first address of the function, or 0 if there is no row. */
static uint64_t find_row(const struct tkp_tables *tables, const struct tkp_module *module,
			 uint64_t address, struct tkp_row *row)
{
	uint64_t header = module->facts.unwind_index;
	struct tkp_fde fde;
	bool found = header && tkp_fde_find(tables, header, address, &fde);

#ifdef __aarch64__
	if ((!found || fde.is_signal_frame) && find_sigreturn_row(tables, address, row))
		return row->start;
#endif
	return found && tkp_row_find(&fde, address, row) ? fde.start : 0;
}

static const struct tkp_row *cached_row(const struct tkp_rule_cache *cache,
					const struct tkp_module *module, uint64_t address)
{
	for (const struct tkp_cached_row *at = cache->rows; at < cache->rows + TKP_CACHED_ROWS;
	     at++) {
		if (at->module_serial == module->serial && at->row.start <= address &&
		    address < at->row.end)
			return &at->row;
	}
	return NULL;
}

uint64_t tkp_rule_derive(struct tkp_rule_cache *cache, const struct tkp_module *module,
			 uint64_t address, struct tkp_rule *rule)
{
	struct tkp_tables tables = tables_of(cache, module);
	uint64_t reads = cache->blocks.reads;
	struct tkp_row row;
	uint64_t function = find_row(&tables, module, address, &row);

	if (function)
		tkp_rule_from_row(&tables, &row, rule);
	if (!confirm_reads(cache, module, reads) || !function) {
		rule->kind = TKP_RULE_NONE;
		return 0;
	}
	if (rule->kind == TKP_RULE_ROW && !cached_row(cache, module, address))
		cache->rows[cache->next_row++ % TKP_CACHED_ROWS] =
			(struct tkp_cached_row){ module->serial, row };
	return function;
}

bool tkp_step_by_tables(struct tkp_rule_cache *cache, const struct tkp_module *module,
			uint64_t address, const struct tkp_stack_copy *stack, bool *interrupted,
			struct tkp_registers *registers)
{
	struct tkp_tables tables = tables_of(cache, module);
	const struct tkp_row *row = cached_row(cache, module, address);
	struct tkp_rule rule;
	uint64_t reads;
	bool stepped;

	if (!row && tkp_rule_derive(cache, module, address, &rule))
		row = cached_row(cache, module, address);
	if (!row)
		return false;
	reads = cache->blocks.reads;
	stepped = tkp_step_by_row(&tables, row, stack, *interrupted, registers);
	*interrupted = row->is_signal_frame;
	return confirm_reads(cache, module, reads) && stepped;
}

void tkp_rule_cache_clear(struct tkp_rule_cache *cache)
{
	for (size_t at = 0; at < TKP_CACHED_ROWS; at++)
		cache->rows[at].module_serial = 0;
	tkp_blocks_forget(&cache->blocks, 0);
}
