#include "unwind/rules.h"

#include <signal.h>

#include "symbol/module_file.h"
#include "symbol/plt.h"
#include "unwind/expression.h"
#include "unwind/fde_index.h"
#include "unwind/module_index.h"
#include "unwind/red_zone.h"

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

/* A stub leaves every register that matters alone. */
static uint64_t find_plt_row(const struct tkp_module *module, uint64_t address, struct tkp_row *row)
{
	struct tkp_plt_stub stub;

	if (!tkp_plt_stub_at(module->memory, address, &stub))
		return 0;
	*row = (struct tkp_row){
		.rules = { .cfa_register = TKP_REG_SP, .cfa_offset = stub.pushed },
		.start = address,
		.end = address + 1,
		.return_column = TKP_REG_RETURN,
	};
#ifdef __x86_64__
	row->rules.cfa_offset += sizeof(uint64_t);
	row->rules.columns[TKP_REG_RETURN] =
		(struct tkp_column){ -sizeof(uint64_t), 0, TKP_COLUMN_OFFSET };
#endif
	return stub.start;
}

static uint64_t find_eh_frame_row(const struct tkp_tables *tables, struct tkp_module *module,
				  uint64_t address, struct tkp_row *row)
{
	uint64_t header = module->facts.unwind_index;
	struct tkp_fde fde;
	bool found = header && tkp_fde_find(tables, header, address, &fde);

	if (!found && !(header && tkp_header_has_table(tables, header)))
		found = tkp_module_index_find(module, tables, TKP_EH_FRAME, address, &fde);
#ifdef __aarch64__
	if ((!found || fde.is_signal_frame) && find_sigreturn_row(tables, address, row))
		return row->start;
#endif
	return found && tkp_row_find(&fde, address, row) ? fde.start : 0;
}

static uint64_t find_debug_frame_row(const struct tkp_tables *tables, struct tkp_module *module,
				     uint64_t address, struct tkp_row *row)
{
	uint64_t bias = tkp_section_bias(module, TKP_DEBUG_FRAME);
	struct tkp_fde fde;

	if (!tkp_module_index_find(module, tables, TKP_DEBUG_FRAME, address - bias, &fde) ||
	    !tkp_row_find(&fde, address - bias, row))
		return 0;
	row->start += bias;
	row->end += bias;
	return fde.start + bias;
}

/* Returns the first address of the function, or 0 if there is no row. */
static uint64_t find_row(struct tkp_rule_cache *cache, struct tkp_module *module, uint64_t address,
			 struct tkp_cached_row *found)
{
	struct tkp_tables tables = tkp_module_tables(&cache->blocks, module, TKP_EH_FRAME);
	uint64_t function = find_eh_frame_row(&tables, module, address, &found->row);

	found->module_serial = module->serial;
	found->format = TKP_EH_FRAME;
	if (function)
		return function;
	cache->blocks.reads++; /* of the code, which must be confirmed too */
	function = find_plt_row(module, address, &found->row);
	if (function)
		return function;
	found->format = TKP_DEBUG_FRAME;
	tables = tkp_module_tables(&cache->blocks, module, TKP_DEBUG_FRAME);
	return find_debug_frame_row(&tables, module, address, &found->row);
}

static const struct tkp_cached_row *cached_row(const struct tkp_rule_cache *cache,
					       const struct tkp_module *module, uint64_t address)
{
	for (const struct tkp_cached_row *at = cache->rows; at < cache->rows + TKP_CACHED_ROWS;
	     at++) {
		if (at->module_serial == module->serial && at->row.start <= address &&
		    address < at->row.end)
			return at;
	}
	return NULL;
}

uint64_t tkp_rule_derive(struct tkp_rule_cache *cache, struct tkp_module *module, uint64_t address,
			 struct tkp_rule *rule)
{
	uint64_t reads = cache->blocks.reads;
	struct tkp_cached_row found;
	uint64_t function = find_row(cache, module, address, &found);
	struct tkp_tables tables = tkp_module_tables(&cache->blocks, module, found.format);

	found.function = function;
	if (function)
		tkp_rule_from_row(&tables, &found.row, rule);
	if (!confirm_reads(cache, module, reads) || !function) {
		rule->kind = TKP_RULE_NONE;
		return 0;
	}
	if (rule->kind == TKP_RULE_ROW && !cached_row(cache, module, address))
		cache->rows[cache->next_row++ % TKP_CACHED_ROWS] = found;
	return function;
}

static bool needs_red_zone(const struct tkp_tables *tables, const struct tkp_row *row)
{
	const struct tkp_column *cfa = &row->rules.cfa_expression;

	return cfa->kind == TKP_COLUMN_VAL_EXPRESSION &&
	       tkp_expression_needs_red_zone(tkp_cursor_at(tables, cfa->operand, cfa->size));
}

/* For the innermost frame, whose stack pointer is where the copy starts. */
static bool step_without_red_zone(const struct tkp_tables *tables, const struct tkp_module *module,
				  const struct tkp_cached_row *cached,
				  const struct tkp_stack_copy *stack,
				  struct tkp_registers *registers)
{
	struct tkp_tables memory = tkp_module_tables(tables->cache, module, TKP_EH_FRAME);
	struct tkp_row row = cached->row;

	row.rules.cfa_expression.kind = TKP_COLUMN_SAME;
	row.rules.cfa_register = TKP_REG_SP;
	row.rules.cfa_offset =
		tkp_cfa_by_return_address(&memory, &module->facts, cached->function, stack);
	return row.rules.cfa_offset && tkp_step_by_row(tables, &row, stack, true, registers);
}

bool tkp_step_by_tables(struct tkp_rule_cache *cache, struct tkp_module *module, uint64_t address,
			const struct tkp_stack_copy *stack, bool *interrupted,
			struct tkp_registers *registers)
{
	const struct tkp_cached_row *cached = cached_row(cache, module, address);
	struct tkp_tables tables;
	struct tkp_rule rule;
	uint64_t reads;
	bool stepped;

	if (!cached && tkp_rule_derive(cache, module, address, &rule))
		cached = cached_row(cache, module, address);
	if (!cached)
		return false;
	tables = tkp_module_tables(&cache->blocks, module, cached->format);
	reads = cache->blocks.reads;
	if (stack->start == registers->values[TKP_REG_SP] && needs_red_zone(&tables, &cached->row))
		stepped = step_without_red_zone(&tables, module, cached, stack, registers);
	else
		stepped = tkp_step_by_row(&tables, &cached->row, stack, *interrupted, registers);
	*interrupted = cached->row.is_signal_frame;
	return confirm_reads(cache, module, reads) && stepped;
}

void tkp_rule_cache_clear(struct tkp_rule_cache *cache)
{
	for (size_t at = 0; at < TKP_CACHED_ROWS; at++)
		cache->rows[at].module_serial = 0;
	tkp_blocks_forget(&cache->blocks, 0);
}
