#include "unwind/rules.h"

#include "config.h"
#include "unwind/library.h"

const uint8_t tkp_followed_registers[TKP_FOLLOWED] = { TKP_REG_PC, TKP_REG_SP, TKP_REG_FP,
						       TKP_REG_EXTRA };

#ifndef HAVE_UNWIND

const char *tkp_rules_load(void)
{
	return TKP_BUILT_WITHOUT_UNWIND;
}

uint64_t tkp_rule_derive(const struct tkp_module *module, uint64_t address, struct tkp_rule *rule)
{
	(void)module;
	(void)address;
	rule->kind = TKP_RULE_NONE;
	return 0;
}

#else

#include <dlfcn.h>
#include <libunwind.h>

#include "runtime/fork_guard.h"
#include "symbol/module_file.h"

#define TEXT_OF(name) #name
#define EXPANDED_TEXT_OF(name) TEXT_OF(name)

/* A symbol is an address that no process has: a tag, its number, and room for an offset. */
#define SYMBOL_TAG (UINT64_C(0xf1) << 40)
#define SYMBOL_SHIFT 32
#define SYMBOL_MIDDLE (UINT64_C(1) << 31)
#define SYMBOLS_MAX 128
#define READS_MAX 1000000 /* a DWARF expression can loop */
#define CACHED_PAGES 4

static struct {
	__typeof__(unw_init_remote) *init_remote;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get_reg;
	int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
			    void *);
	unw_addr_space_t space; /* set last, under the session lock, and then fixed */
} libunwind;

/* One symbolic evaluation of an unwind step. The first symbols are the registers; each later one is
 * the result of a load. */
struct evaluation {
	const struct tkp_module *module;
	uint64_t address;
	uint64_t function_start;
	unsigned reads;
	unsigned symbol_count;
	uint64_t loaded_from[SYMBOLS_MAX];
	struct {
		uint64_t address;
		uint64_t words[TKP_PAGE_MIN / sizeof(uint64_t)];
	} pages[CACHED_PAGES];
};

static uint64_t symbol(unsigned number)
{
	return SYMBOL_TAG | (uint64_t)number << SYMBOL_SHIFT | SYMBOL_MIDDLE;
}

static unsigned symbol_number(uint64_t value)
{
	return (unsigned)tkp_min((value - SYMBOL_TAG) >> SYMBOL_SHIFT, SYMBOLS_MAX);
}

static int read_word(struct evaluation *evaluation, uint64_t address, uint64_t *word)
{
	uint64_t start = address & ~(TKP_PAGE_MIN - 1);
	__typeof__(evaluation->pages[0]) *page =
		&evaluation->pages[start / TKP_PAGE_MIN % CACHED_PAGES];

	if (address % sizeof *word || !start)
		return tkp_image_read(evaluation->module->memory, word, address, sizeof *word) ==
				       sizeof *word
			       ? 0
			       : -UNW_EINVAL;
	if (page->address != start) {
		page->address = 0;
		if (tkp_image_read(evaluation->module->memory, page->words, start, TKP_PAGE_MIN) !=
		    TKP_PAGE_MIN)
			return -UNW_EINVAL;
		page->address = start;
	}
	*word = page->words[(address - start) / sizeof *word];
	return 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
			 void *context)
{
	struct evaluation *evaluation = context;

	(void)space;
	if (write || ++evaluation->reads > READS_MAX)
		return -UNW_EINVAL;
	if (symbol_number(address) >= evaluation->symbol_count)
		return read_word(evaluation, address, word);
	if (evaluation->symbol_count == SYMBOLS_MAX)
		return -UNW_EINVAL;
	evaluation->loaded_from[evaluation->symbol_count] = address;
	*word = symbol(evaluation->symbol_count++);
	return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int write,
			   void *context)
{
	(void)space;
	if (write || number < 0 || number >= TKP_REGISTERS)
		return -UNW_EBADREG;
	*word = number == TKP_REG_PC ? ((struct evaluation *)context)->address
				     : symbol((unsigned)number);
	return 0;
}

/* Every linker writes .eh_frame_hdr with these encodings, and a sorted table after it. */
struct unwind_index {
	uint8_t version;
	uint8_t frames_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t frames;
	uint32_t count;
};

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
			  int need_unwind_info, void *context)
{
	struct evaluation *evaluation = context;
	const struct tkp_module_facts *facts = &evaluation->module->facts;
	unw_dyn_info_t table = { .start_ip = facts->code_start,
				 .end_ip = facts->code_end,
				 .format = UNW_INFO_FORMAT_REMOTE_TABLE };
	struct unwind_index index = { 0 };
	int error;

	if (address != evaluation->address ||
	    tkp_image_read(evaluation->module->memory, &index, facts->unwind_index, sizeof index) !=
		    sizeof index ||
	    index.version != 1 || (index.frames_encoding & 7) != 3 ||
	    index.count_encoding != 0x03 || index.table_encoding != 0x3b)
		return -UNW_ENOINFO;
	table.u.rti.segbase = facts->unwind_index;
	table.u.rti.table_data = facts->unwind_index + sizeof index;
	table.u.rti.table_len = index.count;
	error = libunwind.search_table(space, address, &table, procedure, need_unwind_info,
				       context);
	if (!error)
		evaluation->function_start = procedure->start_ip;
	return error;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *context)
{
	(void)space;
	(void)procedure;
	(void)context;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *context)
{
	(void)space;
	(void)context;
	*list = 0;
	return -UNW_ENOINFO;
}

static int access_vector(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
			 void *context)
{
	(void)space;
	(void)number;
	(void)value;
	(void)write;
	(void)context;
	return -UNW_EBADREG;
}

#define LOOK_UP(library, name) dlsym(library, EXPANDED_TEXT_OF(name))

/* In the global scope, libunwind would take over the host's C++ exceptions. */
const char *tkp_rules_load(void)
{
	static unw_accessors_t accessors = {
		.find_proc_info = find_procedure,
		.put_unwind_info = release_procedure,
		.get_dyn_info_list_addr = find_generated_code,
		.access_mem = access_memory,
		.access_reg = access_register,
		.access_fpreg = access_vector,
	};
	__typeof__(unw_create_addr_space) *create_space;
	void *library;

	if (libunwind.space)
		return NULL;
	library = dlopen(TKP_UNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!library) {
		dlerror();
		return TKP_NO_UNWIND_LIBRARY;
	}
	create_space = LOOK_UP(library, unw_create_addr_space);
	libunwind.init_remote = LOOK_UP(library, unw_init_remote);
	libunwind.step = LOOK_UP(library, unw_step);
	libunwind.get_reg = LOOK_UP(library, unw_get_reg);
	libunwind.search_table = LOOK_UP(library, UNW_OBJ(dwarf_search_unwind_table));
	if (create_space && libunwind.init_remote && libunwind.step && libunwind.get_reg &&
	    libunwind.search_table)
		libunwind.space = create_space(&accessors, 0); /* which caches nothing */
	return libunwind.space ? NULL : TKP_UNWIND_LIBRARY " lacks the remote interface";
}

static struct tkp_reg_rule reg_rule_for(const struct evaluation *evaluation, uint64_t value)
{
	struct tkp_reg_rule reg_rule = { .base = TKP_REGISTERS };
	int32_t offsets[TKP_LOADS_MAX + 1];

	for (uint8_t loads = 0; loads <= TKP_LOADS_MAX; loads++) {
		unsigned number = symbol_number(value);

		if (number >= evaluation->symbol_count)
			break;
		offsets[loads] = (int32_t)(value - symbol(number));
		if (number < TKP_REGISTERS) {
			reg_rule.base = (uint8_t)number;
			reg_rule.loads = loads;
			for (unsigned at = 0; at <= loads; at++)
				reg_rule.offsets[at] = offsets[loads - at];
			break;
		}
		value = evaluation->loaded_from[number];
	}
	return reg_rule;
}

static void try_step(struct evaluation *evaluation, struct tkp_rule *rule)
{
	const struct tkp_reg_rule *reg_rules = rule->reg_rules;
	unw_cursor_t cursor;
	int result = libunwind.init_remote(&cursor, libunwind.space, evaluation);

	if (result == 0)
		result = libunwind.step(&cursor);
	/* Without tables libunwind guesses, and a guess would pass for a whole stack. */
	if (result < 0 || !evaluation->function_start)
		return;
	if (result == 0) {
		rule->kind = TKP_RULE_OUTERMOST;
		return;
	}
	for (int at = 0; at < TKP_FOLLOWED; at++) {
		unw_word_t value = 0;

		libunwind.get_reg(&cursor,
				  at == TKP_FOLLOW_PC ? UNW_REG_IP : tkp_followed_registers[at],
				  &value);
		rule->reg_rules[at] = reg_rule_for(evaluation, value);
	}
	rule->kind = reg_rules[TKP_FOLLOW_SP].loads == 1 && reg_rules[TKP_FOLLOW_PC].loads == 1
			     ? TKP_RULE_SIGNAL
			     : TKP_RULE_CALL;
}

uint64_t tkp_rule_derive(const struct tkp_module *module, uint64_t address, struct tkp_rule *rule)
{
	struct evaluation evaluation;

	evaluation.module = module;
	evaluation.address = address;
	evaluation.function_start = 0;
	evaluation.reads = 0;
	evaluation.symbol_count = TKP_REGISTERS;
	for (size_t at = 0; at < CACHED_PAGES; at++)
		evaluation.pages[at].address = 0;
	rule->kind = TKP_RULE_NONE;
	if (!module->facts.unwind_index || !tkp_fork_guard_enter())
		return 0;
	try_step(&evaluation, rule);
	tkp_fork_guard_leave();
	if (tkp_module_still_there(module))
		return evaluation.function_start;
	rule->kind = TKP_RULE_NONE;
	return 0;
}

#endif
