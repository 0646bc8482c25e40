/* The parts of unwind tables that compilers seldom write, from bytes put together here. */
#include "unit.h"
#include "unwind/expression.h"
#include "unwind/fde.h"
#include "unwind/step.h"

#define TABLES 0x10000
#define STACK 0x7000
#define FUNCTION 0x400
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define REFUSED 0xbad

static uint8_t memory[512];
static size_t memory_size;

static size_t read_memory(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	(void)image;
	size = address == TABLES ? tkp_min(size, memory_size) : 0;
	memcpy(to, memory, size);
	return size;
}

static struct tkp_block_cache cache;
static const struct tkp_image image = { .read = read_memory };
static const struct tkp_tables tables = { &cache, &image, 1 };
static const uint64_t stack_words[] = { 0x1122334455667788, 101, 102, 103 };
static const struct tkp_stack_copy stack = { stack_words, STACK, sizeof stack_words };

static void append(const void *bytes, size_t size)
{
	memcpy(memory + memory_size, bytes, size);
	memory_size += size;
	tkp_blocks_forget(&cache, 0);
}

static struct tkp_cursor load(const uint8_t *bytes, size_t size)
{
	memory_size = 0;
	append(bytes, size);
	return tkp_cursor_at(&tables, TABLES, size);
}

/* Register 0 is unknown, and the others hold ten times their number. */
static struct tkp_registers some_registers(void)
{
	struct tkp_registers registers = { 0 };

	for (unsigned number = 1; number < TKP_REGISTERS; number++)
		tkp_register_set(&registers, number,
				 number == TKP_REG_SP ? STACK : UINT64_C(10) * number);
	return registers;
}

static uint64_t pointer(uint8_t encoding, const uint8_t *bytes, size_t size)
{
	struct tkp_cursor cursor = load(bytes, size);
	uint64_t value;

	cursor.at++;
	value = tkp_read_pointer(&cursor, encoding, 5000, 7000);
	return cursor.failed ? REFUSED : value;
}

TEST(unwind_tables_have_pointers_in_every_encoding)
{
	assert_int_equal(pointer(0x00, BYTES(0, 1, 0, 0, 0, 0, 0, 0, 2)), 0x0200000000000001);
	assert_int_equal(pointer(0x01, BYTES(0, 0xb9, 0x64)), 12857);
	assert_int_equal(pointer(0x02, BYTES(0, 0xfe, 0xff)), 0xfffe);
	assert_int_equal(pointer(0x23, BYTES(0, 0xfe, 0xff, 0xff, 0xff)), 0xfffffffe);
	assert_int_equal(pointer(0x39, BYTES(0, 0xff, 0x7e)), 5000 - 129);
	assert_int_equal(pointer(0x4a, BYTES(0, 0xfe, 0xff)), 7000 - 2);
	assert_int_equal(pointer(0x1b, BYTES(0, 0xfd, 0xff, 0xff, 0xff)), TABLES - 2);
	assert_int_equal(pointer(0x1c, BYTES(0, 4, 0, 0, 0, 0, 0, 0, 0)), TABLES + 5);
	assert_int_equal(pointer(0x50, BYTES(0, 1, 1, 1, 1, 1, 1, 1, 9, 0, 0, 0, 0, 0, 0, 0)), 9);
	assert_int_equal(pointer(0x91, BYTES(0, 2, 0, 7, 0, 0, 0, 0, 0, 0, 0)), 7);
	assert_int_equal(pointer(0x91, BYTES(0, 2)), REFUSED);
	assert_int_equal(pointer(0x03, BYTES(0, 1, 2, 3)), REFUSED);
	assert_int_equal(pointer(0x05, BYTES(0, 1, 2, 3)), REFUSED);
}

static int64_t evaluate(const uint8_t *bytes, size_t size)
{
	struct tkp_registers registers = some_registers();
	uint64_t result;

	return tkp_expression_evaluate(load(bytes, size), &registers, &stack, NULL, &result)
		       ? (int64_t)result
		       : REFUSED;
}

TEST(unwind_expressions_compute_with_signs_where_dwarf_says)
{
	/* Each operator is applied to -7 and 2. */
	static const struct {
		uint8_t opcode;
		int64_t result;
	} cases[] = {
		{ 0x1a, 0 },  { 0x1b, -3 },  { 0x1c, -9 },
		{ 0x1d, 1 },  { 0x1e, -14 }, { 0x21, -5 },
		{ 0x22, -5 }, { 0x24, -28 }, { 0x25, INT64_MAX / 2 - 1 },
		{ 0x26, -2 }, { 0x27, -5 },  { 0x29, 0 },
		{ 0x2a, 0 },  { 0x2b, 0 },   { 0x2c, 1 },
		{ 0x2d, 1 },  { 0x2e, 1 },   { 0x12, 2 },
		{ 0x13, -7 }, { 0x14, -7 },  { 0x16, -7 },
		{ 0x1f, -2 }, { 0x20, -3 },  { 0x96, 2 },
	};

	for (size_t at = 0; at < TKP_COUNT(cases); at++)
		assert_int_equal(evaluate(BYTES(0x11, 0x79, 0x32, cases[at].opcode)),
				 cases[at].result);
	assert_int_equal(evaluate(BYTES(0x09, 0xf9, 0x19)), 7);
	assert_int_equal(evaluate(BYTES(0x08, 0xf9, 0x23, 0x80, 1)), 249 + 128);
	assert_int_equal(evaluate(BYTES(0x0d, 0xfe, 0xff, 0xff, 0xff)), -2);
	/* The lowest number divided by -1. */
	assert_int_equal(evaluate(BYTES(0x31, 0x08, 63, 0x24, 0x11, 0x7f, 0x1b)), INT64_MIN);
}

TEST(unwind_expressions_move_values_branch_and_load)
{
	/* Rotating 1 2 3 gives 3 1 2. */
	for (uint8_t index = 0; index < 3; index++)
		assert_int_equal(evaluate(BYTES(0x31, 0x32, 0x33, 0x17, 0x15, index)),
				 "\2\1\3"[index]);
	/* Doubles 1, five times. */
	assert_int_equal(evaluate(BYTES(0x31, 0x35, 0x16, 0x32, 0x1e, 0x16, 0x31, 0x1c, 0x12, 0x28,
					0xf6, 0xff, 0x13)),
			 32);
	assert_int_equal(evaluate(BYTES(0x31, 0x2f, 1, 0, 0x32)), 1);
	assert_int_equal(evaluate(BYTES(0x73, 0x7f)), 29);
	assert_int_equal(evaluate(BYTES(0x92, TKP_REG_SP, 8, 0x06)), 101);
	assert_int_equal(evaluate(BYTES(0x92, TKP_REG_SP, 1, 0x94, 2)), 0x6677);
}

TEST(unwind_expressions_that_are_wrong_are_refused)
{
	assert_int_equal(evaluate(BYTES(0x2f, 0xfd, 0xff)), REFUSED);	    /* never ends */
	assert_int_equal(evaluate(BYTES(0x31, 0x2f, 0xfc, 0xff)), REFUSED); /* overflows */
	assert_int_equal(evaluate(BYTES(0x31, 0x2f, 1, 0)), REFUSED);	    /* jumps out */
	assert_int_equal(evaluate(BYTES(0x31, 0x22)), REFUSED);		    /* lacks an operand */
	assert_int_equal(evaluate(BYTES(0x31, 0x30, 0x1b)), REFUSED);	    /* divides by 0 */
	assert_int_equal(evaluate(BYTES(0x70, 0)), REFUSED); /* an unknown register */
	assert_int_equal(evaluate(BYTES(0x92, TKP_REG_SP, 25, 0x06)), REFUSED); /* past the copy */
}

/* Steps from an offset in a function whose FDE has these instructions. The entries have 64-bit
 * lengths. At first the CFA is 16 above the stack pointer, with the return address just below. */
static bool step(uint64_t offset, struct tkp_registers *registers, const uint8_t *code, size_t size)
{
	struct tkp_fde fde;
	struct tkp_row row;
	size_t position;

	load(BYTES(0xff, 0xff, 0xff, 0xff, 18, 0, 0, 0, 0, 0, 0, 0));
	append(BYTES(0, 0, 0, 0, 3, 'z', 'R', 0, 2, 0x78, TKP_REG_RETURN, 1, DW_EH_PE_udata2));
	append(BYTES(0x0c, TKP_REG_SP, 16, 0x80 + TKP_REG_RETURN, 1));
	position = memory_size;
	append(BYTES(0xff, 0xff, 0xff, 0xff, (uint8_t)(9 + size), 0, 0, 0, 0, 0, 0, 0));
	append(BYTES((uint8_t)memory_size, 0, 0, 0, 0, FUNCTION >> 8, 0, 1, 0));
	append(code, size);
	*registers = some_registers();
	return tkp_fde_read(&tables, TABLES + position, &fde) &&
	       tkp_row_find(&fde, FUNCTION + offset, &row) &&
	       tkp_step_by_row(&tables, &row, &stack, true, registers);
}

static uint64_t value_after(unsigned number, uint64_t offset, const uint8_t *code, size_t size)
{
	struct tkp_registers registers;

	return step(offset, &registers, code, size) && tkp_register_known(&registers, number)
		       ? registers.values[number]
		       : REFUSED;
}

TEST(unwind_tables_give_a_register_by_every_kind_of_rule)
{
	assert_int_equal(value_after(3, 0, BYTES(0x00)), 30);
	assert_int_equal(value_after(3, 0, BYTES(0x07, 3)), REFUSED);
	assert_int_equal(value_after(3, 0, BYTES(0x07, 3, 0x08, 3)), 30);
	assert_int_equal(value_after(3, 0, BYTES(0x05, 3, 1)), 101);
	assert_int_equal(value_after(3, 0, BYTES(0x05, 3, 1, 0x06, 3)), 30);
	assert_int_equal(value_after(3, 0, BYTES(0x11, 3, 0x7f)), 103);
	assert_int_equal(value_after(3, 0, BYTES(0x2f, 3, 1)), 103);
	assert_int_equal(value_after(3, 0, BYTES(0x14, 3, 1)), STACK + 8);
	assert_int_equal(value_after(3, 0, BYTES(0x15, 3, 0x7f)), STACK + 24);
	assert_int_equal(value_after(3, 0, BYTES(0x09, 2, 3, 0x09, 3, 2)), 20);
	assert_int_equal(value_after(3, 0, BYTES(0x10, 3, 2, 0x23, 8)), 103);
	assert_int_equal(value_after(3, 0, BYTES(0x16, 3, 2, 0x23, 8)), STACK + 24);
	assert_int_equal(value_after(3, 0, BYTES(0x05, 70, 1, 0x2e, 8)), 30);
}

TEST(unwind_tables_give_the_row_of_the_address)
{
	for (uint64_t offset = 0; offset < 12; offset++) {
		/* The frame is larger from 4 to 8, and larger still from 10. */
		uint64_t caller = offset >= 10 ? 103 : 101 + (offset >= 4 && offset < 8);

		assert_int_equal(
			value_after(TKP_REG_PC, offset,
				    BYTES(0x0a, 0x03, 2, 0, 0x13, 0x7d, 0x01, 8, FUNCTION >> 8,
					  0x0b, 0x04, 1, 0, 0, 0, 0x12, TKP_REG_SP, 0x7c)),
			caller);
	}
	assert_int_equal(value_after(TKP_REG_PC, 0, BYTES(0x0b)), REFUSED);
	assert_int_equal(value_after(TKP_REG_PC, 0, BYTES(0x3e, 0)), REFUSED);
	assert_int_equal(value_after(TKP_REG_PC, 0, BYTES(0x0f, 9, 0x30)), REFUSED);
#ifdef __aarch64__
	/* A signed return address: 5, with a code in its top byte. */
	assert_int_equal(value_after(TKP_REG_PC, 0,
				     BYTES(0x2d, 0x16, TKP_REG_RETURN, 9, 0x0e, 5, 0, 0, 0, 0, 0,
					   0x2a, 0x2a)),
			 5);
#endif
}
