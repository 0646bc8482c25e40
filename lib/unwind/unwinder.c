#include "unwind/unwinder.h"

#include "base/sys.h"
#include "unwind/frame_pointer.h"
#include "unwind/module_file.h"

#define GUESSES_MAX 8

struct walk {
	struct tkp_unwinder *unwinder;
	const char *stack;
	uint64_t stack_start;
	size_t stack_size;
	uint64_t time_ns;
	unsigned guesses;
};

static size_t cache_size(size_t sets)
{
	return sets * TKP_SITE_WAYS * sizeof(struct tkp_site);
}

static struct tkp_site *set_of(struct tkp_site *sites, size_t sets, uint64_t address)
{
	return sites + (tkp_mix(address) & (sets - 1)) * TKP_SITE_WAYS;
}

static bool is_in_use(const struct tkp_unwinder *unwinder, const struct tkp_site *site)
{
	return site->module_serial &&
	       site->module_serial == unwinder->modules.slots[site->module_slot].serial;
}

static struct tkp_site *free_way(const struct tkp_unwinder *unwinder, struct tkp_site *set)
{
	for (struct tkp_site *way = set; way < set + TKP_SITE_WAYS; way++) {
		if (!is_in_use(unwinder, way))
			return way;
	}
	return NULL;
}

static void unmap_cache(struct tkp_unwinder *unwinder)
{
	if (unwinder->sites != unwinder->first_sites)
		tkp_unmap(unwinder->sites, cache_size(unwinder->sets));
}

/* Each set splits in two, so no site is lost. */
static void grow_cache(struct tkp_unwinder *unwinder)
{
	size_t sets = 2 * unwinder->sets;
	struct tkp_site *sites = tkp_map_uninherited(cache_size(sets));

	if (!sites)
		return;
	for (size_t at = 0; at < unwinder->sets * TKP_SITE_WAYS; at++) {
		const struct tkp_site *site = &unwinder->sites[at];
		struct tkp_site *way = free_way(unwinder, set_of(sites, sets, site->address));

		if (way && is_in_use(unwinder, site))
			*way = *site;
	}
	unmap_cache(unwinder);
	unwinder->sites = sites;
	unwinder->sets = sets;
}

/* A full set in a cache that has had few misses is chance, and no reason to grow. */
static struct tkp_site *claim_site(struct tkp_unwinder *unwinder, uint64_t address)
{
	struct tkp_site *set = set_of(unwinder->sites, unwinder->sets, address);
	struct tkp_site *site = free_way(unwinder, set);

	unwinder->misses++;
	if (!site && unwinder->sets < TKP_SITE_SETS_MAX &&
	    unwinder->misses > unwinder->sets * TKP_SITE_WAYS / 2) {
		grow_cache(unwinder);
		set = set_of(unwinder->sites, unwinder->sets, address);
		site = free_way(unwinder, set);
	}
	return site ? site : &set[unwinder->misses % TKP_SITE_WAYS];
}

static const struct tkp_site *site_at(const struct walk *walk, uint64_t address)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	struct tkp_site *set = set_of(unwinder->sites, unwinder->sets, address);
	struct tkp_module *module;
	struct tkp_site *site;
	uint64_t start;

	for (struct tkp_site *way = set; way < set + TKP_SITE_WAYS; way++) {
		if (way->address == address && is_in_use(unwinder, way) &&
		    tkp_module_held(&unwinder->modules.slots[way->module_slot], walk->time_ns))
			return way;
	}
	module = tkp_module_at(&unwinder->modules, address, walk->time_ns);
	if (!module)
		return NULL;
	site = claim_site(unwinder, address);
	site->address = address;
	site->module_slot = (uint32_t)(module - unwinder->modules.slots);
	site->module_serial = module->serial;
	start = tkp_rule_derive(module, address, &site->rule);
	site->method = tkp_module_function(&unwinder->modules, module, address, &start);
	site->offset = (uint32_t)(address - start);
	return site;
}

static bool load(const struct walk *walk, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - walk->stack_start;

	if (offset >= walk->stack_size || walk->stack_size - offset < sizeof *word)
		return false;
	memcpy(word, walk->stack + offset, sizeof *word);
	return true;
}

/* `*value` is left at the address of a load that fails. */
static bool follow(const struct walk *walk, const struct tkp_registers *registers,
		   const struct tkp_recipe *recipe, uint64_t *value)
{
	*value = UINT64_MAX;
	if (recipe->base == TKP_REGISTERS || !tkp_register_known(registers, recipe->base))
		return false;
	*value = registers->values[recipe->base] + (uint64_t)(int64_t)recipe->offsets[0];
	for (unsigned at = 1; at <= recipe->loads; at++) {
		if (!load(walk, *value, value))
			return false;
		*value += (uint64_t)(int64_t)recipe->offsets[at];
	}
	return true;
}

static bool step(const struct walk *walk, const struct tkp_rule *rule, bool innermost,
		 struct tkp_registers *registers)
{
	uint64_t sp = registers->values[TKP_REG_SP];
	uint64_t values[TKP_FOLLOWED];
	uint64_t known = 0;

	for (int at = 0; at < TKP_FOLLOWED; at++) {
		unsigned number = tkp_followed_registers[at];
		bool found = follow(walk, registers, &rule->recipes[at], &values[at]);

		/* Tables go on naming a register's slot after an epilogue has popped it. */
		if (!found && innermost && at >= TKP_FOLLOW_FP && values[at] < sp) {
			found = tkp_register_known(registers, number);
			values[at] = registers->values[number];
		}
		if (!found && at < TKP_FOLLOW_FP)
			return false;
		known |= (uint64_t)found << number;
	}
	if (rule->kind == TKP_RULE_CALL && values[TKP_FOLLOW_SP] < sp + !innermost)
		return false;
	for (int at = 0; at < TKP_FOLLOWED; at++)
		registers->values[tkp_followed_registers[at]] = values[at];
	registers->values[TKP_REG_PC] &= TKP_CODE_ADDRESS_MASK;
	registers->known = known;
	return true;
}

static bool walk_on(struct walk *walk, struct tkp_registers registers, bool exact);

/* procfs does not give a blocked thread's frame pointer. It lies just below the first return
 * address, above the function's fixed frame, from which the stack unwinds to its end. Unused parts
 * of the frame hold stale ones, so a call that names the function itself is tried first. */
static bool guess_frame_pointer(struct walk *walk, struct tkp_registers registers,
				struct tkp_site site, bool named)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	uint64_t function = site.address - site.offset;
	uint64_t fp = registers.values[TKP_REG_SP] + tkp_fixed_frame_size(function);
	size_t count = unwinder->count;
	uint64_t address;

	for (; walk->guesses < GUESSES_MAX && load(walk, fp + sizeof fp, &address);
	     fp += sizeof fp) {
		struct tkp_registers guess = registers;

		if (!tkp_module_at(&unwinder->modules, address, walk->time_ns) ||
		    !tkp_follows_call(address, named ? function : 0))
			continue;
		walk->guesses++;
		tkp_register_set(&guess, TKP_REG_FP, fp);
		if (step(walk, &site.rule, false, &guess) && walk_on(walk, guess, false))
			return true;
		unwinder->count = count;
	}
	return named && guess_frame_pointer(walk, registers, site, false);
}

static bool walk_on(struct walk *walk, struct tkp_registers registers, bool exact)
{
	struct tkp_unwinder *unwinder = walk->unwinder;

	while (unwinder->count < TKP_NATIVE_FRAMES_MAX) {
		/* A return address may be the first of the next function. */
		const struct tkp_site *site = site_at(walk, registers.values[TKP_REG_PC] - !exact);

		unwinder->frames[unwinder->count++] = (struct tkp_native_frame){
			.method = site ? site->method : TKP_MARKER_UNKNOWN,
			.offset = site ? site->offset : 0,
			.sp = registers.values[TKP_REG_SP],
		};
		if (!site || site->rule.kind == TKP_RULE_NONE)
			return false;
		if (site->rule.kind == TKP_RULE_OUTERMOST)
			return true;
		if (site->rule.recipes[TKP_FOLLOW_SP].base == TKP_REG_FP &&
		    !tkp_register_known(&registers, TKP_REG_FP))
			return guess_frame_pointer(walk, registers, *site, true);
		if (!step(walk, &site->rule, exact, &registers))
			return false;
		exact = site->rule.kind == TKP_RULE_SIGNAL;
	}
	return false;
}

void tkp_unwind(struct tkp_unwinder *unwinder, const struct tkp_capture *capture, uint64_t time_ns)
{
	struct walk walk = { .unwinder = unwinder,
			     .stack = tkp_capture_stack(capture),
			     .stack_start = capture->registers.values[TKP_REG_SP],
			     .stack_size = capture->stack_bytes,
			     .time_ns = time_ns };

	if (!unwinder->sites) {
		unwinder->sites = unwinder->first_sites;
		unwinder->sets = TKP_SITE_SETS_MIN;
	}
	unwinder->count = 0;
	unwinder->whole = walk_on(&walk, capture->registers, true);
}

void tkp_unwinder_free(struct tkp_unwinder *unwinder)
{
	tkp_modules_free(&unwinder->modules);
	if (unwinder->sites)
		memset(unwinder->first_sites, 0, sizeof unwinder->first_sites);
	unmap_cache(unwinder);
	unwinder->sites = NULL;
	unwinder->misses = 0;
}
