/* From the reader's stacks to the profile's. Every file of a program defines the same stacks again,
 * so they are recognized by a hash of their content, which each keeps in its `user` field. */
#include "model/import.h"

#include "model/debug_info.h"
#include "model/demangle.h"

#define KNOWN_STACKS_MIN 1024
#define KNOWN_STACKS_MAX (1 << 20)

_Static_assert(sizeof(uintptr_t) == sizeof(uint64_t), "a hash fits in a user field");

/* Older libraries cut a longer symbol to this length. */
#define CUT_SYMBOL_LENGTH 1023

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return tkp_mix(tkp_hash(hash, text, strlen(text) + 1));
}

static uint64_t function_hash(struct tickprof_function *function)
{
	uint64_t hash;

	if (function->user)
		return function->user;
	hash = tkp_mix(tkp_mix(pair_key(function->kind, function->line)) + function->address);
	hash = hash_text(hash_text(hash, function->name), function->file);
	if (function->module)
		hash = hash_text(hash_text(hash, function->module->path),
				 function->module->build_id);
	return function->user = hash | 1;
}

/* The reader limits depth, and so this recursion. */
uint64_t stack_hash(struct tickprof_stack *stack)
{
	if (!stack->user)
		stack->user = tkp_mix(tkp_mix((stack->caller ? stack_hash(stack->caller) : 0) +
					      stack->offset) ^
				      function_hash(stack->function)) |
			      1;
	return stack->user;
}

static string_id name_of(const struct tickprof_function *function)
{
	const char *name = *function->name ? function->name : "[unnamed]";

	/* The suffix is flamegraph.pl's, and keeps it apart from a namesake in the program. */
	if (function->kind == TICKPROF_FUNCTION_KERNEL)
		return string_from_format("%s_[k]", name);
	/* An explicit frame is mangled too if a compiler hook registered it. */
	return function->kind == TICKPROF_FUNCTION_NATIVE || is_mangled(name) ? readable_name(name)
									      : string_from(name);
}

static string_id import_name(struct profile *profile, struct tickprof_function *function)
{
	uint32_t *name = map_at(&profile->known.names, function_hash(function));

	if (!*name)
		*name = name_of(function);
	return *name;
}

/* A long symbol that could not be demangled may have been cut, and then other functions may have
 * the same beginning. Like a function without a symbol, it is known by its address. */
static void distrust_cut_name(const struct tickprof_function *function, struct frame *frame)
{
	char *name;

	if (strlen(function->name) != CUT_SYMBOL_LENGTH ||
	    strncmp(function->name, string_text(frame->name), CUT_SYMBOL_LENGTH) != 0)
		return;
	name = format_text("%s [%s+%#llx]", function->name, basename(function->module->path),
			   (unsigned long long)function->address);
	frame->name = string_from(name);
	frame->kind = TICKPROF_FUNCTION_UNNAMED;
	free(name);
}

static void warn_if_mangled(const struct query *query, string_id name)
{
	if (query->symbolizer->has_warned_of_mangling || !lacks_demangler(string_text(name)))
		return;
	query->symbolizer->has_warned_of_mangling = true;
	observer_log(
		&query->observer, false,
		"some names stay mangled: this tickprof was built without libiberty (Debian: libiberty-dev)");
}

static uint32_t add_frame(struct profile *profile, uint32_t caller, const struct frame *frame)
{
	warn_if_mangled(profile->query, frame->name);
	return tree_child(&profile->stacks, caller, intern(&profile->frames, frame, sizeof *frame));
}

static uint32_t add_native_frames(struct profile *profile, uint32_t caller,
				  const struct tickprof_stack *stack, struct frame frame)
{
	const struct tickprof_function *function = stack->function;
	struct symbolizer *symbolizer = profile->query->symbolizer;
	struct debug_info *info =
		debug_info_for(symbolizer, function->module->path, function->module->build_id);
	struct source_places places = { 0 };

	frame.module = 1 + import_module(profile, function->module);
	if (profile->wants_addresses)
		frame.address = function->address + stack->offset;
	frame.start = (uint32_t)function->address;
	distrust_cut_name(function, &frame);
	if (info)
		places = debug_info_look_up(info, function->address + stack->offset);
	frame.has_debug_info = places.has_debug_info;
	if (symbolizer->no_inline && places.count > 1)
		places.count = 1;
	if (places.count == 0)
		return add_frame(profile, caller, &frame);
	for (size_t at = 0; at < places.count; at++) {
		if (places.items[at].name && (at > 0 || frame.kind == TICKPROF_FUNCTION_UNNAMED)) {
			frame.name = places.items[at].name;
			frame.kind = TICKPROF_FUNCTION_NATIVE;
		}
		frame.file = places.items[at].file;
		frame.line = places.items[at].line;
		frame.inlined = at > 0;
		caller = add_frame(profile, caller, &frame);
	}
	return caller;
}

/* True for a TICKPROF_FUNCTION() frame whose function is already on the native stack. */
static bool repeats_native_frame(const struct profile *profile, uint32_t caller, string_id name)
{
	for (; caller; caller = profile->stacks.nodes.items[caller].parent) {
		const struct frame *frame = stack_frame(profile, caller);

		if (frame->module && frame->name == name)
			return true;
		if (frame->module && !frame->inlined)
			break;
	}
	return false;
}

/* The cache has one place for each hash, and forgets whatever was there. */
static struct known_stack *place_of(struct profile *profile, uint64_t hash)
{
	struct known_stacks *known = &profile->known;

	if (known->capacity <
	    tkp_min(KNOWN_STACKS_MIN + 4 * profile->stacks.nodes.count, KNOWN_STACKS_MAX)) {
		free(known->stacks);
		known->capacity = tkp_max(2 * known->capacity, 2 * KNOWN_STACKS_MIN);
		known->stacks = allocate(known->capacity, sizeof *known->stacks);
	}
	return &known->stacks[hash >> 1 & (known->capacity - 1)];
}

uint32_t import_stack(struct profile *profile, struct tickprof_stack *stack)
{
	const struct known_stack *known = place_of(profile, stack_hash(stack));
	struct tickprof_function *function = stack->function;
	struct frame frame;
	uint32_t node;

	if (known->hash == stack->user)
		return known->node;
	node = stack->caller ? import_stack(profile, stack->caller) : 0;
	frame = (struct frame){ .name = import_name(profile, function),
				.file = string_from(function->file),
				.line = function->line,
				.kind = function->kind };
	if (function->module)
		node = add_native_frames(profile, node, stack, frame);
	else if (!stack->caller || !profile->modules.values.count ||
		 !repeats_native_frame(profile, node, frame.name))
		node = add_frame(profile, node, &frame);
	*place_of(profile, stack->user) = (struct known_stack){ stack->user, node };
	return node;
}
