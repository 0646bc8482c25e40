#include "unwind/code_cache.h"

#include "unwind/frame_pointer.h"

#define SETS 2048
#define WAYS 4

/* A module that is not known to have been there at the time is still no generated code. */
static bool is_in_any_module(const struct tkp_modules *modules, uint64_t address)
{
	for (uint32_t slot = 0; slot < modules->count; slot++) {
		const struct tkp_module *module = &modules->slots[slot];

		if (module->serial && module->facts.code_start <= address &&
		    address < module->facts.code_end)
			return true;
	}
	return false;
}

static struct tkp_code_facts *find_way(struct tkp_code_facts *set,
				       const struct tkp_code_query *query)
{
	for (struct tkp_code_facts *way = set; way < set + WAYS; way++) {
		if (way->pc == query->pc && way->in_call == query->in_call)
			return way;
	}
	return NULL;
}

static struct tkp_code_facts *claim_way(struct tkp_code_cache *cache, struct tkp_code_facts *set,
					const struct tkp_code_query *query)
{
	struct tkp_code_facts *way = set;

	while (way < set + WAYS && way->pc)
		way++;
	if (way == set + WAYS)
		way = &set[cache->misses++ % WAYS];
	*way = (struct tkp_code_facts){ .pc = query->pc, .in_call = query->in_call };
	return way;
}

/* The bytes of a jitdump file are preferred, since the memory may have been freed or reused. */
static void read_code(struct tkp_code_cache *cache, struct tkp_modules *modules,
		      const struct tkp_generated_function *function, bool is_generated,
		      const struct tkp_code_query *query, struct tkp_code_facts *facts)
{
	const struct tkp_image *memory = modules->memory;
	const struct tkp_image *code = function->code.size ? &function->code.image : memory;
	uint64_t address = query->pc - query->in_call;
	uint8_t bytes[TKP_SITE_BYTES] = { 0 };
	uint64_t hash;

	tkp_image_read(code, bytes, address, sizeof bytes);
	hash = tkp_hash(function->method ^ function->holds.from_ns, bytes, sizeof bytes);
	if (hash != facts->code_hash) {
		facts->code_hash = hash;
		facts->follows_call = query->in_call && tkp_follows_call(code, query->pc, 0);
		facts->has_layout = false;
	}
	facts->holds = function->holds;
	facts->is_complete = query->work != NULL;
	facts->generation = cache->generated.generation;
	facts->method = function->method;
	facts->site = 0;
	facts->alias = 0;
	if (!query->work)
		return;
	if (!facts->has_layout && TKP_KNOWS_CODE)
		facts->layout =
			tkp_code_scan(code, query->pc, query->in_call, code != memory, query->work);
	facts->has_layout = true;
	if (!is_generated || facts->method)
		return;
	facts->method = tkp_unnamed_code_method();
	/* V8 maps its built-in functions a second time, near the code that it generates. */
	facts->alias = tkp_code_mappings_alias(&cache->generated.mappings, address);
	if (!tkp_module_at(modules, facts->alias, query->time_ns))
		facts->site =
			tkp_sites_number(&cache->generated.sites, address, query->time_ns, bytes);
}

static bool answers(const struct tkp_code_cache *cache, const struct tkp_code_facts *facts,
		    const struct tkp_code_query *query)
{
	return facts->generation == cache->generated.generation &&
	       facts->holds.from_ns <= query->time_ns && query->time_ns < facts->holds.until_ns &&
	       (facts->is_complete || !query->work);
}

const struct tkp_code_facts *tkp_code_facts_at(struct tkp_code_cache *cache,
					       struct tkp_modules *modules,
					       const struct tkp_code_query *query)
{
	struct tkp_generated_function function = { 0 };
	uint64_t address = query->pc - query->in_call;
	const struct tkp_module *module;
	struct tkp_code_facts *facts;
	struct tkp_code_facts *set;

	if (query->pc < TKP_PAGE_MIN || !tkp_reserve(&cache->entries, sizeof *set * SETS * WAYS))
		return NULL;
	set = (struct tkp_code_facts *)cache->entries.base + tkp_mix(query->pc) % SETS * WAYS;
	facts = find_way(set, query);
	if (facts && answers(cache, facts, query))
		return facts;
	module = tkp_module_at(modules, address, query->time_ns);
	if (module)
		function.holds = (struct tkp_interval){ module->from_ns, module->until_ns };
	else if (is_in_any_module(modules, address) ||
		 !tkp_generated_code_find(&cache->generated, address, query->time_ns, &function))
		return NULL;
	if (!facts)
		facts = claim_way(cache, set, query);
	read_code(cache, modules, &function, !module, query, facts);
	return facts;
}

void tkp_code_cache_free(struct tkp_code_cache *cache)
{
	tkp_release(&cache->entries);
	tkp_generated_code_free(&cache->generated);
}
