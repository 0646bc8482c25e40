/* Takes the input for a module's unwind tables, with .eh_frame_hdr first, for a section of them
 * that must be indexed, and for a stack. */
#include "fuzz.h"
#include "unwind/expression.h"
#include "unwind/fde_index.h"
#include "unwind/fde_scan.h"
#include "unwind/step.h"

#define BASE 0x10000

struct buffer {
	struct tkp_image image;
	struct tkp_stack_copy copy;
};

static size_t read_buffer(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	const struct tkp_stack_copy *copy = &((const struct buffer *)image)->copy;

	size = tkp_min(size, tkp_sat_sub(copy->size, address - copy->start));
	if (size > 0)
		memcpy(to, (const char *)copy->bytes + (address - copy->start), size);
	return size;
}

/* A compact rule must give the same caller as the row that it was made from. */
static void step(const struct tkp_tables *tables, const struct tkp_fde *fde, uint64_t address,
		 const struct tkp_stack_copy *stack, struct tkp_registers by_row)
{
	struct tkp_registers by_rule = by_row;
	bool interrupted = address & 1;
	struct tkp_rule rule;
	struct tkp_row row;
	bool stepped;

	if (!tkp_row_find(fde, address, &row))
		return;
	if (address < row.start || address >= row.end)
		abort();
	tkp_rule_from_row(tables, &row, &rule);
	stepped = tkp_step_by_row(tables, &row, stack, interrupted, &by_row);
	if (rule.kind == TKP_RULE_SIMPLE &&
	    (tkp_step_by_rule(&rule, stack, interrupted, &by_rule) != stepped ||
	     (stepped && memcmp(&by_rule, &by_row, sizeof by_row) != 0)))
		abort();
}

/* Whatever is indexed can be found again. */
static void scan(const struct tkp_frame_section *section, const struct tkp_stack_copy *stack,
		 const struct tkp_registers *registers)
{
	struct tkp_fde_entry entries[8];
	uint32_t count = tkp_fde_scan(section, entries, TKP_COUNT(entries));
	struct tkp_fde fde;

	if (count > tkp_fde_count(section))
		abort();
	for (uint32_t at = 0; at < count; at++) {
		if (!tkp_fde_search(section, entries, count, entries[at].code, &fde))
			abort();
		step(section->tables, &fde, fde.end - 1, stack, *registers);
	}
}

static void scan_both(struct tkp_block_cache *cache, const uint8_t *data, size_t size,
		      const struct tkp_registers *registers)
{
	struct buffer buffer = { { .read = read_buffer }, { data, 0, size } };
	struct tkp_tables tables = { cache, &buffer.image, 2 };
	struct tkp_frame_section section = {
		&tables, TKP_EH_FRAME, 0, (uint32_t)size, 0, UINT64_MAX
	};

	scan(&section, &buffer.copy, registers);
	section.format = TKP_DEBUG_FRAME;
	scan(&section, &buffer.copy, registers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct tkp_block_cache cache;
	struct buffer buffer = { { .read = read_buffer }, { data, BASE, size } };
	struct tkp_tables tables = { &cache, &buffer.image, 1 };
	struct tkp_registers registers = { 0 };
	struct tkp_fde fde;
	uint64_t result;

	tkp_blocks_forget(&cache, 0);
	for (unsigned number = 1; number < TKP_REGISTERS; number++)
		tkp_register_set(&registers, number, BASE + number * sizeof(uint64_t));
	tkp_expression_evaluate(tkp_cursor_at(&tables, BASE, size), &registers, &buffer.copy, NULL,
				&result);
	if (tkp_fde_find(&tables, BASE, BASE, &fde))
		step(&tables, &fde, BASE, &buffer.copy, registers);
	for (uint64_t at = BASE; at < BASE + tkp_min(size, 256); at += 4) {
		if (tkp_fde_read(&tables, at, &fde) && fde.start < fde.end)
			step(&tables, &fde, fde.end - 1, &buffer.copy, registers);
	}
	scan_both(&cache, data, size, &registers);
	return 0;
}
