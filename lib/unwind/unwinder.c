#include "unwind/unwinder.h"

#include "unwind/frame_pointer.h"

#define GUESSES_MAX 8

struct walk {
	struct tkp_unwinder *unwinder;
	const char *stack;
	uint64_t stack_start;
	size_t stack_size;
	uint64_t time_ns;
	unsigned guesses;
};

static const struct tkp_site *site_at(const struct walk *walk, uint64_t address)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	struct tkp_site *set = unwinder->sites[tkp_mix(address) % TKP_SITE_SETS];
	struct tkp_site *site = &set[unwinder->evictions % TKP_SITE_WAYS];
	struct tkp_module *module;
	uint64_t start;

	for (struct tkp_site *way = set; way < set + TKP_SITE_WAYS; way++) {
		module = &unwinder->modules.slots[way->module_slot];
		if (!way->module_serial || way->module_serial != module->serial)
			site = way;
		else if (way->address == address && tkp_module_held(module, walk->time_ns))
			return way;
	}
	module = tkp_module_at(&unwinder->modules, address, walk->time_ns);
	if (!module)
		return NULL;
	unwinder->evictions++;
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

	unwinder->count = 0;
	unwinder->whole = walk_on(&walk, capture->registers, true);
}
