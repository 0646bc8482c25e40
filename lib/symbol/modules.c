#include "symbol/modules.h"

#include "os/sys.h"
#include "runtime/counters.h"
#include "symbol/module_file.h"

#define FIRST_CAPACITY 32

static size_t table_size(size_t capacity)
{
	return capacity * (sizeof(struct tkp_module) + sizeof(struct tkp_module_range));
}

static bool grow(struct tkp_modules *modules)
{
	uint32_t capacity = modules->capacity ? 2 * modules->capacity : FIRST_CAPACITY;
	struct tkp_module *slots = tkp_map_uninherited(table_size(capacity));
	struct tkp_module_range *ranges;

	if (!slots)
		return false;
	ranges = (struct tkp_module_range *)(slots + capacity);
	if (modules->slots) {
		memcpy(slots, modules->slots, modules->count * sizeof *slots);
		memcpy(ranges, modules->ranges, modules->range_count * sizeof *ranges);
		tkp_unmap(modules->slots, table_size(modules->capacity));
	}
	modules->slots = slots;
	modules->ranges = ranges;
	modules->capacity = capacity;
	return true;
}

/* The first range that starts at or below the address. */
static uint32_t search(const struct tkp_modules *modules, uint64_t address)
{
	uint32_t low = 0;
	uint32_t high = modules->range_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (modules->ranges[middle].start > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* `facts` must not point into the slots. */
static void add(struct tkp_modules *modules, const struct tkp_module_facts *facts, uint64_t from_ns)
{
	uint32_t at = search(modules, facts->code_start);
	uint32_t slot;

	if (modules->first_free) {
		slot = modules->first_free - 1;
		modules->first_free = modules->slots[slot].next_free;
	} else if (modules->count < modules->capacity || grow(modules)) {
		slot = modules->count++;
	} else {
		tkp_count(TICKPROF_LOSS_MODULE, 1);
		return;
	}
	modules->slots[slot] = (struct tkp_module){ .facts = *facts,
						    .table = modules,
						    .memory = modules->memory,
						    .serial = ++modules->last_serial,
						    .from_ns = from_ns,
						    .until_ns = UINT64_MAX,
						    .listing = TKP_MODULE_LISTED };
	memmove(&modules->ranges[at + 1], &modules->ranges[at],
		(modules->range_count++ - at) * sizeof *modules->ranges);
	modules->ranges[at] = (struct tkp_module_range){ .start = facts->code_start, .slot = slot };
	modules->max_ends_valid = false;
	tkp_module_open(modules, &modules->slots[slot]);
}

static bool is_loaded(const struct tkp_module *module)
{
	return module->serial && module->until_ns == UINT64_MAX;
}

/* The module that is loaded at `start`, and has the facts unless they are NULL. */
static struct tkp_module *find_loaded(struct tkp_modules *modules, uint64_t start,
				      const struct tkp_module_facts *facts)
{
	for (uint32_t at = search(modules, start);
	     at < modules->range_count && modules->ranges[at].start == start; at++) {
		struct tkp_module *module = &modules->slots[modules->ranges[at].slot];

		if (is_loaded(module) &&
		    (!facts || memcmp(&module->facts, facts, sizeof *facts) == 0))
			return module;
	}
	return NULL;
}

static void retire(struct tkp_modules *modules, struct tkp_module *module, uint64_t until_ns)
{
	module->until_ns = until_ns;
	modules->unloaded++;
}

static void apply_unloads(struct tkp_modules *modules, const struct tkp_module_list *list,
			  uint64_t time_ns)
{
	uint64_t missing = 0;

	for (uint32_t slot = 0; slot < modules->count; slot++) {
		struct tkp_module *module = &modules->slots[slot];

		if (is_loaded(module) && module->listing == TKP_MODULE_UNLISTED) {
			retire(modules, module, list->since_ns);
			missing++;
		}
	}
	/* With unloads that the lists do not explain, a plugin may have been unloaded and loaded
	 * again. */
	for (uint32_t slot = 0; missing < list->unloads && slot < modules->count; slot++) {
		struct tkp_module *module = &modules->slots[slot];

		if (is_loaded(module) && module->listing == TKP_MODULE_RELISTED &&
		    module->from_ns > 0) {
			struct tkp_module_facts facts = module->facts;

			retire(modules, module, list->since_ns);
			add(modules, &facts, time_ns);
		}
	}
}

void tkp_modules_update(struct tkp_modules *modules, const struct tkp_module_list *list,
			uint64_t time_ns)
{
	for (uint32_t slot = 0; list->unloads && !modules->in_list && slot < modules->count; slot++)
		modules->slots[slot].listing = TKP_MODULE_UNLISTED;
	modules->in_list = !list->last;
	for (size_t at = 0; at < list->remaining; at++) {
		struct tkp_module *module = find_loaded(modules, list->words[at], NULL);

		if (module)
			module->listing = TKP_MODULE_LISTED;
	}
	for (size_t at = 0; at < list->described; at++) {
		const struct tkp_module_facts *facts = tkp_list_facts(list, at);
		struct tkp_module *module = find_loaded(modules, facts->code_start, facts);

		if (module)
			module->listing = TKP_MODULE_RELISTED;
		else
			add(modules, facts, list->unloads ? time_ns : list->since_ns);
	}
	if (list->last && list->unloads)
		apply_unloads(modules, list, time_ns);
	modules->changes++;
}

void tkp_modules_load(struct tkp_modules *modules, const struct tkp_module_facts *facts)
{
	add(modules, facts, 0);
	modules->changes++;
}

void tkp_modules_unload(struct tkp_modules *modules, uint64_t code_start)
{
	struct tkp_module *module = find_loaded(modules, code_start, NULL);

	if (!module)
		return;
	retire(modules, module, 0);
	tkp_modules_forget(modules, 0);
	modules->changes++;
}

void tkp_module_drop_index(struct tkp_module *module, struct tkp_section_index *index)
{
	module->table->index_bytes -= index->copy.size + index->entries.size;
	tkp_release(&index->copy);
	tkp_release(&index->entries);
	*index = (struct tkp_section_index){ .tried = true };
}

void tkp_modules_forget(struct tkp_modules *modules, uint64_t before_ns)
{
	uint32_t kept = 0;

	if (modules->unloaded == 0 && before_ns != UINT64_MAX)
		return;
	for (uint32_t at = 0; at < modules->range_count; at++) {
		uint32_t slot = modules->ranges[at].slot;
		struct tkp_module *module = &modules->slots[slot];

		if (module->until_ns > before_ns) {
			modules->ranges[kept++] = modules->ranges[at];
			continue;
		}
		modules->unloaded -= !is_loaded(module);
		tkp_module_close(modules, module);
		tkp_module_drop_index(module, &module->eh_frame);
		tkp_module_drop_index(module, &module->debug_frame);
		module->serial = 0;
		module->next_free = modules->first_free;
		modules->first_free = slot + 1;
		modules->max_ends_valid = false;
	}
	modules->range_count = kept;
}

void tkp_modules_free(struct tkp_modules *modules)
{
	tkp_modules_forget(modules, UINT64_MAX);
	tkp_unmap(modules->slots, table_size(modules->capacity));
	*modules = (struct tkp_modules){ 0 };
}

static void update_max_ends(struct tkp_modules *modules)
{
	uint64_t max_end = 0;

	for (uint32_t at = modules->range_count; at-- > 0;) {
		max_end = tkp_max(max_end, modules->slots[modules->ranges[at].slot].facts.code_end);
		modules->ranges[at].max_end = max_end;
	}
	modules->max_ends_valid = true;
}

struct tkp_module *tkp_module_at(struct tkp_modules *modules, uint64_t address, uint64_t time_ns)
{
	if (!modules->max_ends_valid)
		update_max_ends(modules);
	for (uint32_t at = search(modules, address);
	     at < modules->range_count && address < modules->ranges[at].max_end; at++) {
		struct tkp_module *module = &modules->slots[modules->ranges[at].slot];

		if (address < module->facts.code_end && tkp_module_held(module, time_ns))
			return module;
	}
	return NULL;
}

struct tkp_module *tkp_module_with_data_at(struct tkp_modules *modules, uint64_t address)
{
	for (uint32_t at = search(modules, address); at < modules->range_count; at++) {
		struct tkp_module *module = &modules->slots[modules->ranges[at].slot];

		if (module->until_ns == UINT64_MAX)
			return address < module->facts.end ? module : NULL;
	}
	return NULL;
}
