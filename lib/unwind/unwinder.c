#include "unwind/unwinder.h"

#include <stdlib.h>

#include "os/sys.h"
#include "symbol/module_file.h"
#include "unwind/frame_pointer.h"
#include "unwind/without_tables.h"

#define GUESSES_MAX 8
/* A walk is cut short once it has run this many of the tables' instructions and operators. */
#define WORK_MAX 1000000

struct walk {
	struct tkp_unwinder *unwinder;
	struct tkp_stack_copy stack;
	struct tkp_stack_copy interrupted_stack;
	uint64_t time_ns;
	unsigned guesses;
};

static size_t cache_size(size_t sets)
{
	return sets * TKP_PC_CACHE_WAYS * sizeof(struct tkp_pc_entry);
}

static struct tkp_pc_entry *set_of(struct tkp_pc_entry *entries, size_t sets, uint64_t address)
{
	return entries + (tkp_mix(address) & (sets - 1)) * TKP_PC_CACHE_WAYS;
}

static bool is_in_use(const struct tkp_unwinder *unwinder, const struct tkp_pc_entry *entry)
{
	return entry->module_serial &&
	       entry->module_serial == unwinder->modules.slots[entry->module_slot].serial;
}

static struct tkp_pc_entry *free_way(const struct tkp_unwinder *unwinder, struct tkp_pc_entry *set)
{
	for (struct tkp_pc_entry *way = set; way < set + TKP_PC_CACHE_WAYS; way++) {
		if (!is_in_use(unwinder, way))
			return way;
	}
	return NULL;
}

static void unmap_cache(struct tkp_unwinder *unwinder)
{
	if (unwinder->entries != unwinder->first_entries)
		tkp_unmap(unwinder->entries, cache_size(unwinder->sets));
}

/* Each set splits in two, so no entry is lost. */
static void grow_cache(struct tkp_unwinder *unwinder)
{
	size_t sets = 2 * unwinder->sets;
	struct tkp_pc_entry *entries = tkp_map_uninherited(cache_size(sets));

	if (!entries)
		return;
	for (size_t at = 0; unwinder->entries && at < unwinder->sets * TKP_PC_CACHE_WAYS; at++) {
		const struct tkp_pc_entry *entry = &unwinder->entries[at];
		struct tkp_pc_entry *way =
			free_way(unwinder, set_of(entries, sets, entry->address));

		if (way && is_in_use(unwinder, entry))
			*way = *entry;
	}
	unmap_cache(unwinder);
	unwinder->entries = entries;
	unwinder->sets = sets;
}

/* A full set in a cache that has had few misses is a chance collision, and no reason to grow. */
static struct tkp_pc_entry *claim_entry(struct tkp_unwinder *unwinder, uint64_t address)
{
	struct tkp_pc_entry *set = set_of(unwinder->entries, unwinder->sets, address);
	struct tkp_pc_entry *entry = free_way(unwinder, set);

	unwinder->misses++;
	if (!entry && unwinder->sets < TKP_PC_CACHE_SETS_MAX &&
	    unwinder->misses > unwinder->sets * TKP_PC_CACHE_WAYS / 2) {
		grow_cache(unwinder);
		set = set_of(unwinder->entries, unwinder->sets, address);
		entry = free_way(unwinder, set);
	}
	return entry ? entry : &set[unwinder->misses % TKP_PC_CACHE_WAYS];
}

/* Go's tables do not say where its stacks begin. It writes these in assembly. */
static bool begins_go_stack(const char *name)
{
	static const char *const functions[] = { "goexit", "mcall",  "morestack",
						 "mstart", "rt0_go", "systemstack" };
	static const char package[] = "runtime.";

	if (strncmp(name, package, strlen(package)) != 0)
		return false;
	name += strlen(package);
	for (size_t at = 0; at < TKP_COUNT(functions); at++) {
		size_t length = strlen(functions[at]);

		if (strncmp(name, functions[at], length) == 0 &&
		    (!name[length] || strcmp(name + length, ".abi0") == 0))
			return true;
	}
	return false;
}

static const struct tkp_pc_entry *entry_at(const struct walk *walk, uint64_t address)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	struct tkp_pc_entry *set = set_of(unwinder->entries, unwinder->sets, address);
	struct tkp_module *module;
	struct tkp_pc_entry *entry;
	uint64_t start;

	for (struct tkp_pc_entry *way = set; way < set + TKP_PC_CACHE_WAYS; way++) {
		if (way->address == address && is_in_use(unwinder, way) &&
		    tkp_module_held(&unwinder->modules.slots[way->module_slot], walk->time_ns))
			return way;
	}
	module = tkp_module_at(&unwinder->modules, address, walk->time_ns);
	if (!module)
		return NULL;
	entry = claim_entry(unwinder, address);
	entry->address = address;
	entry->module_slot = (uint32_t)(module - unwinder->modules.slots);
	entry->module_serial = module->serial;
	start = tkp_rule_derive(&unwinder->rule_cache, module, address, &entry->rule);
	entry->method = tkp_module_function(&unwinder->modules, module, address, &start);
	entry->offset = (uint32_t)(address - start);
	if (begins_go_stack(tkp_method_get(entry->method)->key.name))
		entry->rule.kind = TKP_RULE_OUTERMOST;
	return entry;
}

/* Updates `*exact` for the caller's frame. */
static bool step(const struct walk *walk, const struct tkp_pc_entry *entry, bool *exact,
		 struct tkp_registers *registers)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	bool interrupted = *exact;

	if (entry->rule.kind == TKP_RULE_ROW)
		return tkp_step_by_tables(&unwinder->rule_cache,
					  &unwinder->modules.slots[entry->module_slot],
					  entry->address, &walk->stack, exact, registers);
	*exact = false;
	return tkp_step_by_rule(&entry->rule, &walk->stack, interrupted, registers);
}

static const struct tkp_code_facts *facts_at(const struct walk *walk, uint64_t pc, bool in_call,
					     uint64_t *work)
{
	return tkp_code_facts_at(&walk->unwinder->code_cache, &walk->unwinder->modules,
				 &(struct tkp_code_query){ pc, walk->time_ns, in_call, work });
}

static enum tkp_return_kind classify_return(void *context, uint64_t address)
{
	const struct walk *walk = context;
	const struct tkp_code_facts *facts = facts_at(walk, address, true, NULL);
	const struct tkp_pc_entry *entry = facts ? entry_at(walk, address - 1) : NULL;

	if (!facts)
		return TKP_NO_RETURN;
	if (address == walk->unwinder->fiber_return)
		return TKP_RETURN_TO_TABLES;
	if (entry && entry->rule.kind != TKP_RULE_NONE)
		return facts->follows_call ? TKP_RETURN_TO_TABLES : TKP_NO_RETURN;
	return facts->follows_call ? TKP_RETURN_CALLED : TKP_RETURN_PUSHED;
}

/* `entry` is NULL outside the modules, and the frame is then named here. */
static bool step_without_tables(struct walk *walk, const struct tkp_pc_entry *entry, bool exact,
				bool *sp_is_exact, struct tkp_registers *registers)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	const struct tkp_code_facts *facts = facts_at(walk, registers->values[TKP_REG_PC], !exact,
						      &unwinder->rule_cache.blocks.work);
	struct tkp_frame_layout layout;

	if (!facts)
		return false;
	if (!entry) {
		struct tkp_native_frame *frame = &unwinder->frames[unwinder->count - 1];

		entry = facts->alias ? entry_at(walk, facts->alias) : NULL;
		frame->method = entry ? entry->method : facts->method;
		frame->offset = entry ? entry->offset : facts->site;
	}
	layout = facts->layout;
	return TKP_KNOWS_CODE &&
	       tkp_step_without_tables(&layout, &walk->stack,
				       (struct tkp_return_check){ classify_return, walk },
				       sp_is_exact, registers);
}

/* Whether the address follows a direct call of `function`, or if that is 0, any call. A process
 * that has shown no generated code is searched for it only once. */
static bool may_be_return(struct walk *walk, uint64_t address, uint64_t function)
{
	struct tkp_modules *modules = &walk->unwinder->modules;
	const struct tkp_generated_code *generated = &walk->unwinder->code_cache.generated;

	if (tkp_module_at(modules, address, walk->time_ns))
		return tkp_follows_call(modules->memory, address, function);
	return !function && (generated->has_found || !generated->has_looked) &&
	       classify_return(walk, address) == TKP_RETURN_CALLED;
}

static bool walk_frames(struct walk *walk, struct tkp_registers registers, bool exact);

/* procfs does not give a blocked thread's frame pointer. So search above the function's fixed frame
 * for a return address from which the stack unwinds to its end; the frame pointer is the address
 * just below it. Unused parts of the frame hold stale return addresses, so those after a direct
 * call of this function are tried first. */
static bool guess_frame_pointer(struct walk *walk, struct tkp_registers registers,
				struct tkp_pc_entry entry, bool named)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	uint64_t function = entry.address - entry.offset;
	uint64_t fp = registers.values[TKP_REG_SP] +
		      tkp_fixed_frame_size(unwinder->modules.memory, function);
	struct tkp_stack_copy stack = walk->stack;
	size_t handler_frames = unwinder->handler_frames;
	size_t count = unwinder->count;
	uint64_t address;

	for (; walk->guesses < GUESSES_MAX &&
	       tkp_stack_load(&walk->stack, fp + sizeof fp, sizeof address, &address);
	     fp += sizeof fp) {
		struct tkp_registers guess = registers;
		bool exact = false;

		if (!may_be_return(walk, address, named ? function : 0))
			continue;
		walk->guesses++;
		tkp_register_set(&guess, TKP_REG_FP, fp);
		if (step(walk, &entry, &exact, &guess) && walk_frames(walk, guess, exact))
			return true;
		unwinder->count = count;
		unwinder->handler_frames = handler_frames;
		walk->stack = stack;
	}
	return named && guess_frame_pointer(walk, registers, entry, false);
}

/* For a frame that a signal interrupted. */
static void leave_alternate_stack(struct walk *walk, uint64_t sp)
{
	if (sp - walk->interrupted_stack.start >= walk->interrupted_stack.size ||
	    walk->unwinder->handler_frames)
		return;
	walk->stack = walk->interrupted_stack;
	walk->unwinder->handler_frames = walk->unwinder->count;
}

static bool walk_frames(struct walk *walk, struct tkp_registers registers, bool exact)
{
	struct tkp_unwinder *unwinder = walk->unwinder;
	bool sp_is_exact = true;

	while (unwinder->count < TKP_NATIVE_FRAMES_MAX &&
	       unwinder->rule_cache.blocks.work < WORK_MAX) {
		uint64_t pc = registers.values[TKP_REG_PC];
		bool ends_fiber = pc == unwinder->fiber_return;
		/* A return address may be the first of the next function. */
		const struct tkp_pc_entry *entry = entry_at(walk, pc - !(exact || ends_fiber));

		unwinder->frames[unwinder->count++] = (struct tkp_native_frame){
			.method = entry ? entry->method : TKP_MARKER_UNKNOWN,
			.offset = entry ? entry->offset : 0,
			.sp = registers.values[TKP_REG_SP],
			.pc = pc,
		};
		if (entry && (ends_fiber || entry->rule.kind == TKP_RULE_OUTERMOST))
			return true;
		if (!entry || entry->rule.kind == TKP_RULE_NONE) {
			if (!step_without_tables(walk, entry, exact, &sp_is_exact, &registers))
				return false;
			exact = false;
			continue;
		}
		if (entry->rule.cfa_register == TKP_REG_FP &&
		    !tkp_register_known(&registers, TKP_REG_FP))
			return guess_frame_pointer(walk, registers, *entry, true);
		if (!step(walk, entry, &exact, &registers))
			return false;
		if (exact)
			leave_alternate_stack(walk, registers.values[TKP_REG_SP]);
		sp_is_exact = true;
	}
	return false;
}

/* The address in libc that the function of a context from makecontext() returns to. No call comes
 * before it, and its tables do not say that the stack ends there. */
static uint64_t find_fiber_return(void)
{
	uint64_t stack[32] = { 0 };
	ucontext_t context = { .uc_stack = { .ss_sp = stack, .ss_size = sizeof stack } };

	makecontext(&context, abort, 0);
	if (TKP_REG_RETURN != TKP_REG_PC)
		return tkp_context_register(&context, TKP_REG_RETURN);
	return *(const uint64_t *)tkp_context_register(&context, TKP_REG_SP);
}

void tkp_unwind_stacks(struct tkp_unwinder *unwinder, const struct tkp_registers *registers,
		       struct tkp_stack_copy stack, struct tkp_stack_copy interrupted_stack,
		       uint64_t time_ns)
{
	struct walk walk = { unwinder, stack, interrupted_stack, time_ns, 0 };

	if (!unwinder->entries) {
		unwinder->entries = unwinder->first_entries;
		unwinder->sets = TKP_PC_CACHE_SETS_MIN;
		unwinder->fiber_return = find_fiber_return();
	}
	unwinder->count = 0;
	unwinder->handler_frames = 0;
	unwinder->rule_cache.blocks.work = 0;
	unwinder->whole = walk_frames(&walk, *registers, true);
}

void tkp_unwinder_add_tail_caller(struct tkp_unwinder *unwinder, uint64_t time_ns)
{
	struct walk walk = { .unwinder = unwinder, .time_ns = time_ns };
	struct tkp_native_frame *frames = unwinder->frames;
	const struct tkp_module *module =
		unwinder->count ? tkp_module_at(&unwinder->modules, frames->pc, time_ns) : NULL;
	uint64_t callee = module ? tkp_direct_callee(&unwinder->calls, module, frames->pc) : 0;
	const struct tkp_pc_entry *entry = callee ? entry_at(&walk, callee) : NULL;

	/* In a static link, the public calls are direct ones too. */
	if (!entry || entry->offset || unwinder->count == TKP_NATIVE_FRAMES_MAX ||
	    strncmp(tkp_method_get(entry->method)->key.name, "tickprof_", strlen("tickprof_")) == 0)
		return;
	memmove(frames + 1, frames, unwinder->count++ * sizeof *frames);
	*frames =
		(struct tkp_native_frame){ entry->method, 0, frames[1].sp - sizeof callee, callee };
	unwinder->handler_frames += unwinder->handler_frames > 0;
}

void tkp_unwinder_free(struct tkp_unwinder *unwinder)
{
	tkp_modules_free(&unwinder->modules);
	tkp_code_cache_free(&unwinder->code_cache);
	if (unwinder->entries) {
		memset(unwinder->first_entries, 0, sizeof unwinder->first_entries);
		tkp_rule_cache_clear(&unwinder->rule_cache);
	}
	unmap_cache(unwinder);
	unwinder->entries = NULL;
	unwinder->misses = 0;
	memset(&unwinder->calls, 0, sizeof unwinder->calls);
}
