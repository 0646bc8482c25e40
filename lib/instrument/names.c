#include "instrument/names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "os/sys.h"
#include "symbol/loader.h"
#include "symbol/symbols.h"

#define KNOWN_SLOTS (UINT32_C(1) << 17)
#define PROBES_MAX 16
#define TABLES 16
#define TABLE_BYTES_MAX (256 * TKP_MIB)

/* Any thread claims a slot by compare-and-swap and then stores the ID; sequentially consistent. */
static struct {
	const void *_Atomic function;
	_Atomic tickprof_method_id id;
} known[KNOWN_SLOTS];

/* Only within dl_iterate_phdr(), whose lock serves as ours. */
static struct {
	struct tkp_module_facts facts;
	struct tkp_symbols symbols;
} tables[TABLES];
static unsigned next_table;

struct search {
	uint64_t address;
	char name[1024];
};

static struct tkp_symbols *symbols_for(const struct tkp_module_facts *facts,
				       const struct tkp_image *file)
{
	unsigned at = 0;

	while (at < TABLES && memcmp(&tables[at].facts, facts, sizeof *facts) != 0)
		at++;
	if (at == TABLES) {
		at = next_table++ % TABLES;
		tkp_symbols_free(&tables[at].symbols);
		tables[at].facts = *facts;
		tkp_symbols_from_file(&tables[at].symbols, file, TABLE_BYTES_MAX);
	}
	return &tables[at].symbols;
}

static int name_within(struct dl_phdr_info *object, size_t size, void *context)
{
	struct search *search = context;
	struct tkp_module_facts facts;
	struct tkp_image file;
	uint64_t address;
	uint64_t start;

	(void)size;
	if (!tkp_module_describe(object, &facts) || search->address < facts.code_start ||
	    search->address >= facts.code_end)
		return 0;
	start = address = search->address - facts.bias;
	file = tkp_file_image(
		tkp_open_at(AT_FDCWD, *facts.path ? facts.path : TKP_PROGRAM_LINK, O_RDONLY));
	if (!tkp_image_has_fingerprint(&file, facts.fingerprint_offset, &facts) ||
	    !tkp_symbols_name(symbols_for(&facts, &file), &file, address, &start, search->name,
			      sizeof search->name))
		snprintf(search->name, sizeof search->name, "%s+0x%" PRIx64,
			 *facts.path ? basename(facts.path) : program_invocation_short_name,
			 address);
	tkp_close(file.fd);
	return 1;
}

__attribute__((noinline)) static tickprof_method_id find_name(const void *function)
{
	TKP_KEEP_ERRNO();
	struct search search = { (uint64_t)function, "[unknown]" };

	dl_iterate_phdr(name_within, &search);
	return tickprof_method_register(search.name, NULL, 0);
}

tickprof_method_id tkp_function_id(const void *function)
{
	uint64_t hash = (uint64_t)function * 0x9e3779b97f4a7c15U >> 40;

	for (unsigned probe = 0; probe < PROBES_MAX; probe++) {
		__typeof__(known[0]) *slot = &known[(hash + probe) % KNOWN_SLOTS];
		const void *holder = atomic_load(&slot->function);

		if (!holder && atomic_compare_exchange_strong(&slot->function, &holder, function))
			holder = function;
		if (holder != function)
			continue;
		if (!atomic_load(&slot->id))
			atomic_store(&slot->id, find_name(function));
		return atomic_load(&slot->id);
	}
	return tickprof_method_register("[overflow]", NULL, 0);
}
