/* The parsers of perf maps and jitdump files, and the reading of x86-64 code. */
#include <stdio.h>

#include "symbol/code_map.h"
#include "unit.h"
#include "unwind/code_scan.h"
#include "unwind/x86_decode.h"

static struct {
	size_t size;
	char bytes[64 * TKP_KIB];
} file;

static size_t read_file(const struct tkp_image *image, uint64_t offset, void *to, size_t size)
{
	(void)image;
	size = tkp_min(size, tkp_sat_sub(file.size, offset));
	memcpy(to, file.bytes + (size ? offset : 0), size);
	return size;
}

static const struct tkp_image image = { read_file, -1 };
static struct tkp_code_map map;

static void start_file(void)
{
	tkp_code_map_clear(&map);
	file.size = 0;
}

static void append(const void *bytes, size_t size)
{
	memcpy(file.bytes + file.size, bytes, size);
	file.size += size;
}

static void append_lines(const char *text)
{
	append(text, strlen(text));
	tkp_perf_map_parse(&map, &image, file.size);
}

static const char *name_at(uint64_t address, uint64_t time_ns)
{
	static char name[TKP_NAME_MAX + 1];
	struct tkp_interval holds = { 0, UINT64_MAX };
	const struct tkp_code_entry *entry = tkp_code_map_find(&map, address, time_ns, &holds);

	return entry && tkp_code_entry_read_name(entry, &image, name) ? name : "";
}

TEST(perf_map_takes_whole_lines_and_lets_later_ones_win)
{
	start_file();
	append_lines("1000 100000 large one\n0x2000\t0X1f small \r\n\n3000 10 unfini");
	assert_string_equal(name_at(0x2000 + 0x1e, 0), "small");
	assert_string_equal(name_at(0x2000 + 0x1f, 0), "large one");
	assert_string_equal(name_at(0x3000, 0), "large one");
	assert_string_equal(name_at(0x101000, 0), "");
	append_lines("shed\n1F00 1000 later\n");
	assert_string_equal(name_at(0x3000, 0), "unfinished");
	assert_string_equal(name_at(0x2000, 0), "later");
	assert_false(map.has_bad_entries);
}

TEST(perf_map_skips_bad_lines_and_cuts_long_names)
{
	static const char *const bad[] = {
		"10 10\n",	 "10 g name\n",		"10000000000000010 10 name\n",
		"-10 10 name\n", "10 100000010 name\n", "ffffffffffffffff 20 name\n",
	};
	static char long_line[20000];

	for (size_t at = 0; at < TKP_COUNT(bad); at++) {
		start_file();
		append_lines(bad[at]);
		assert_true(map.has_bad_entries);
		assert_int_equal(map.count, 0);
	}
	start_file();
	snprintf(long_line, sizeof long_line, "10 10 %019000d\n20 10 next\n", 0);
	append_lines(long_line);
	assert_int_equal(strlen(name_at(0x10, 0)), TKP_NAME_MAX);
	assert_string_equal(name_at(0x20, 0), "next");
	assert_false(map.has_bad_entries);
}

TEST(code_map_drops_its_oldest_entries_when_full)
{
	struct tkp_code_entry entry = { .size = 64 };

	start_file();
	append("name", 4);
	tkp_code_entry_set_name(&entry, 0, "name", 4);
	for (uint64_t count = 0; count <= TKP_CODE_ENTRIES_MAX; count++) {
		entry.start = count * entry.size;
		assert_true(tkp_code_map_add(&map, &entry));
	}
	assert_true(map.has_dropped_entries);
	assert_string_equal(name_at(0, 0), "");
	assert_string_equal(name_at(entry.start / 2, 0), "name");
	assert_string_equal(name_at(entry.start, 0), "name");
	start_file();
}

static void append_load(uint64_t time_ns, uint64_t address, const char name[static 8])
{
	uint64_t words[] = { UINT64_C(64) << 32, time_ns, 0, address, address, 16, 0 };

	append(words, sizeof words);
	append(name, 8);
}

TEST(jitdump_names_by_time_however_it_arrives)
{
	static const uint64_t header[] = { UINT64_C(0x14a695444), 40, 0, 0, 0 };
	static const uint64_t other_type[] = { UINT64_C(16) << 32 | 2, 0 };
	static const uint64_t no_size[2];
	size_t size;

	start_file();
	append(header, sizeof header);
	append_load(100, 0x1000, "earlier");
	append(other_type, sizeof other_type);
	append_load(200, 0x1008, "later\0\0");
	append_load(9999, 0x2000, "no time");
	size = file.size;
	for (file.size = 0; file.size < size;)
		tkp_jitdump_parse(&map, &image, ++file.size, 1000);
	assert_string_equal(name_at(0x1008, 99), "");
	assert_string_equal(name_at(0x1008, 199), "earlier");
	assert_string_equal(name_at(0x1008, 200), "later");
	assert_string_equal(name_at(0x2000, 1), "no time");
	assert_false(map.has_bad_entries || map.is_unreadable);
	append(no_size, sizeof no_size);
	tkp_jitdump_parse(&map, &image, file.size, 1000);
	assert_true(map.is_unreadable);
	start_file();
}

#define BYTES(text) text, sizeof(text) - 1

TEST(x86_instructions_have_their_lengths)
{
	static const struct {
		const char *bytes;
		size_t length;
	} cases[] = {
		{ BYTES("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08") }, /* movabs */
		{ BYTES("\x66\xc7\x44\x24\x08\x01\x02") },	       /* movw $N,8(%rsp) */
		{ BYTES("\xf7\x05\x01\x02\x03\x04\x05\x06\x07\x08") }, /* testl $N,X(%rip) */
		{ BYTES("\xf7\xd8") },				       /* neg */
		{ BYTES("\x66\x0f\x3a\x0f\xc1\x08") },		       /* palignr */
		{ BYTES("\xc5\xf8\x77") },			       /* vzeroupper */
		{ BYTES("\xc4\xe3\x7d\x18\xc1\x01") },		       /* vinsertf128 */
		{ BYTES("\x62\xf1\xfe\x48\x6f\x44\x24\x01") },	       /* vmovdqu64 */
	};

	for (size_t at = 0; at < TKP_COUNT(cases); at++) {
		struct tkp_x86_instruction instruction;
		uint8_t code[TKP_X86_BYTES] = { 0 };

		memcpy(code, cases[at].bytes, cases[at].length);
		assert_true(tkp_x86_decode(code, &instruction));
		assert_int_equal(instruction.length, cases[at].length);
	}
}

static struct tkp_frame_layout scan(uint64_t pc, bool in_call, const char *code, size_t size)
{
	uint64_t work = 0;

	start_file();
	append(code, size);
	return tkp_code_scan(&image, pc, in_call, false, &work);
}

/* HotSpot's: sub $24,%rsp; mov %rbp,16(%rsp); lea 16(%rsp),%rbp; add $16,%rsp; pop %rbp; ret. */
TEST(code_scan_finds_the_return_address_from_every_instruction)
{
	static const char code[] =
		"\x48\x83\xec\x18\x48\x89\x6c\x24\x10\x48\x8d\x6c\x24\x10\x48\x83\xc4\x10\x5d\xc3";
	static const int rows[][3] = { { 0, 0, -1 },   { 4, 24, -1 }, { 9, 24, 16 },
				       { 14, 24, 16 }, { 18, 8, 0 },  { 19, 0, -1 } };

	for (size_t at = 0; at < TKP_COUNT(rows); at++) {
		struct tkp_frame_layout layout = scan((uint64_t)rows[at][0], false, BYTES(code));

		assert_int_equal(layout.kind, TKP_LAYOUT_FIXED);
		assert_int_equal(layout.return_offset, rows[at][1]);
		assert_int_equal(layout.has_saved_fp ? layout.fp_offset : -1, rows[at][2]);
	}
}

TEST(code_scan_does_not_run_into_the_next_function_or_loop)
{
	/* After a call that never returns: push %rbx; call *%rax; pop %rbx; ret. */
	assert_int_equal(scan(0, true, BYTES("\x53\xff\xd0\x5b\xc3")).kind, TKP_LAYOUT_UNKNOWN);
	/* 1: push %rax; jmp 1b */
	assert_int_equal(scan(0, false, BYTES("\x50\xeb\xfd")).kind, TKP_LAYOUT_UNKNOWN);
	/* jz 1f; ud2; 1: leave; ret */
	assert_int_equal(scan(0, true, BYTES("\x74\x02\x0f\x0b\xc9\xc3")).kind,
			 TKP_LAYOUT_FRAME_POINTER);
}
