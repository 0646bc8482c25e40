/* The builds of one program or library, on both sides, make up a "family". Addresses mean the same
 * only within one build, so where a family has several, its functions without a name share the row
 * "[family]", and so does each named function that may be among them on the other side. */
#include "model/common_level.h"

#include <tickprof/reader.h>

#include "model/demangle.h"

/* A function may be among the other side's unnamed ones unless its share is this many times
 * theirs. An unstripped binary has a few unnamed ones too, such as its PLT stubs. */
#define UNNAMED_SHARE_FACTOR 4
/* And its self share may be this part of its total, for the noise in a caller's few samples. */
#define SELF_SHARE_SLACK 0.1
/* A build without any name counts as stripped if it has this share of its side. */
#define STRIPPED_SHARE_MIN 0.01

struct family {
	string_id name;
	string_id row_name;
	string_id build_id; /* of the first module */
	bool has_several_builds;
	bool has_stripped_build;
};

struct side_module {
	uint32_t family;
	uint64_t
		value; /* of the stacks through its heaviest frame; 0 if the side does not use it */
	bool has_names;
};

struct side_state {
	struct side *side;
	const struct profile *profile;
	uint64_t *frame_values; /* of the heaviest stack node of each frame, with its callees */
	struct side_module *modules;
	string_id *names; /* by frame */
	struct rows rows; /* by those names, before any frame is left out */
	struct map row_numbers;
	bool is_native;
};

struct matching {
	struct side_state sides[SIDES];
	enum tkp_metric metric;
	struct common_level *level;
	ARRAY(struct family) families;
	struct map names_by_address;
	struct map lacks_debug_info; /* pairs of a family and a function's name */
};

static size_t frame_count(const struct side_state *state)
{
	return state->profile->frames.values.count;
}

static struct family *family_of(struct matching *matching, const struct side_state *state,
				const struct frame *frame)
{
	return &matching->families.items[state->modules[frame->module - 1].family];
}

static uint64_t function_key(const struct side_state *state, const struct frame *frame,
			     uint32_t within_family)
{
	return pair_key(state->modules[frame->module - 1].family, within_family);
}

static double share_of(const struct matching *matching, const struct side_state *state,
		       uint64_t value)
{
	return (double)value / (double)state->profile->total.values[slot_of(matching->metric)];
}

/* A profile also holds the frames of the samples that its filters refused. */
static void find_what_is_used(struct side_state *state, enum tkp_metric metric)
{
	const struct profile *profile = state->profile;
	uint64_t *totals = allocate(profile->stacks.nodes.count, sizeof *totals);

	state->frame_values = allocate(frame_count(state), sizeof *state->frame_values);
	state->names = allocate(frame_count(state), sizeof *state->names);
	state->modules = allocate(profile->modules.values.count, sizeof *state->modules);
	for (size_t at = profile->stacks.nodes.count; at-- > 1;) {
		const struct node *node = &profile->stacks.nodes.items[at];
		const struct frame *frame = profile_frame(profile, node->key);
		struct side_module *module;

		totals[at] += tree_self(&profile->stacks, (uint32_t)at)->values[slot_of(metric)];
		totals[node->parent] += totals[at];
		state->frame_values[node->key] =
			tkp_max(state->frame_values[node->key], totals[at]);
		if (!frame->module || !totals[at])
			continue;
		module = &state->modules[frame->module - 1];
		module->value = tkp_max(module->value, totals[at]);
		module->has_names |= frame->kind != TICKPROF_FUNCTION_UNNAMED;
		state->is_native = true;
	}
	free(totals);
}

static string_id file_name(const struct side_state *state, uint32_t module)
{
	return string_from(basename(string_text(profile_module(state->profile, module)->path)));
}

static void join_family(struct matching *matching, struct side_state *state, uint32_t module,
			uint32_t *number)
{
	string_id build_id = profile_module(state->profile, module)->build_id;
	struct side_module *own = &state->modules[module];
	struct family *family;

	if (!*number) {
		ARRAY_PUSH(&matching->families) =
			(struct family){ .name = file_name(state, module), .build_id = build_id };
		*number = (uint32_t)matching->families.count;
	}
	own->family = *number - 1;
	family = &matching->families.items[own->family];
	family->has_several_builds |= !build_id || build_id != family->build_id;
	family->has_stripped_build |=
		!own->has_names && share_of(matching, state, own->value) >= STRIPPED_SHARE_MIN;
}

#define BOTH_SIDES 3U

/* Modules are matched by file name, or else by build ID. If both sides have some left over, as with
 * app-1.3 and app-1.4, those make one family. */
static void find_families(struct matching *matching)
{
	enum {
		BY_NAME,
		BY_BUILD,
		LEFT_OVER,
		KEYS
	};
	struct map sides_with = { 0 };
	struct map numbers = { 0 };

	for (int step = 0; step < 3 * SIDES; step++) {
		struct side_state *state = &matching->sides[step % SIDES];
		unsigned side_bit = 1U << step % SIDES;

		for (uint32_t at = 0; at < state->profile->modules.values.count; at++) {
			string_id build_id = profile_module(state->profile, at)->build_id;
			uint64_t keys[KEYS] = { pair_key(BY_NAME, file_name(state, at)),
						pair_key(BY_BUILD, build_id),
						pair_key(LEFT_OVER, 0) };
			int key = 0;

			if (!state->modules[at].value)
				continue;
			while (key < KEYS && *map_at(&sides_with, keys[key]) != BOTH_SIDES)
				key++;
			if (step / SIDES == 0) {
				*map_at(&sides_with, keys[BY_NAME]) |= side_bit;
				*map_at(&sides_with, keys[BY_BUILD]) |= build_id ? side_bit : 0;
			} else if (step / SIDES == 1) {
				*map_at(&sides_with, keys[LEFT_OVER]) |= key == KEYS ? side_bit : 0;
			} else {
				join_family(matching, state, at,
					    map_at(&numbers, keys[key % KEYS]));
			}
		}
	}
	map_free(&sides_with);
	map_free(&numbers);
}

static void name_families(struct matching *matching)
{
	for (size_t at = 0; at < matching->families.count; at++) {
		struct family *family = &matching->families.items[at];
		char *text = format_text("[%s]", string_text(family->name));

		family->row_name = string_from(text);
		free(text);
	}
}

static bool is_used_function(const struct side_state *state, uint32_t number)
{
	const struct frame *frame = profile_frame(state->profile, number);

	return state->frame_values[number] && frame->module && !frame->inlined;
}

/* One build may have run stripped on one side, and with its symbols on the other. */
static void note_addresses(struct matching *matching, const struct side_state *state)
{
	for (uint32_t at = 0; at < frame_count(state); at++) {
		const struct frame *frame = profile_frame(state->profile, at);
		uint32_t *name;

		if (!is_used_function(state, at))
			continue;
		name = map_at(&matching->names_by_address,
			      function_key(state, frame, frame->start));
		if (!*name || frame->kind != TICKPROF_FUNCTION_UNNAMED)
			*name = frame->name;
	}
}

static string_id comparable_name(struct matching *matching, const struct side_state *state,
				 const struct frame *frame)
{
	const struct family *family = frame->module ? family_of(matching, state, frame) : NULL;

	if (!family)
		return frame->name;
	if (frame->kind != TICKPROF_FUNCTION_UNNAMED)
		return family->has_several_builds ? name_without_hash(frame->name) : frame->name;
	if (family->has_several_builds)
		return family->row_name;
	return *map_at(&matching->names_by_address, function_key(state, frame, frame->start));
}

static void add_weight(struct tree *named, uint32_t node, const struct weight *weight)
{
	uint32_t owner = node ? node : tree_child(named, 0, string_from(NO_FRAME_MARKER));

	tree_add(named, owner, weight);
}

/* A frame whose name is 0 is left out, and its time goes to its caller. */
static void build_tree(const struct side_state *state, enum tkp_metric metric, struct tree *named)
{
	const struct tree *stacks = &state->profile->stacks;
	uint32_t *nodes = allocate(stacks->nodes.count, sizeof *nodes);

	for (uint32_t at = 1; at < stacks->nodes.count; at++) {
		const struct node *node = &stacks->nodes.items[at];
		string_id name = state->names[node->key];
		uint32_t caller = nodes[node->parent];

		nodes[at] = name ? tree_child(named, caller, name) : caller;
		if (weight_has_value(tree_self(stacks, at)))
			add_weight(named, nodes[at], tree_self(stacks, at));
	}
	tree_finish(named, metric);
	free(nodes);
}

static void name_frames(struct matching *matching, struct side_state *state)
{
	struct tree named = { 0 };

	for (uint32_t at = 0; at < frame_count(state); at++) {
		const struct frame *frame = profile_frame(state->profile, at);

		state->names[at] = state->frame_values[at] ? comparable_name(matching, state, frame)
							   : frame->name;
		if (is_used_function(state, at) && !frame->has_debug_info)
			*map_at(&matching->lacks_debug_info,
				function_key(state, frame, state->names[at])) = true;
	}
	build_tree(state, matching->metric, &named);
	rows_from_tree((struct named_tree){ &named, NULL }, &state->rows);
	for (uint32_t at = 0; at < state->rows.count; at++)
		*map_at(&state->row_numbers, state->rows.items[at].name) = at + 1;
	tree_free(&named);
}

struct shares {
	double self;
	double total;
};

static struct shares shares_of(const struct matching *matching, struct side_state *state,
			       string_id name)
{
	uint32_t number = *map_at(&state->row_numbers, name);
	const struct row *row = number ? &state->rows.items[number - 1] : &(struct row){ 0 };

	return (struct shares){
		share_of(matching, state, row->self.values[slot_of(matching->metric)]),
		share_of(matching, state, row->total.values[slot_of(matching->metric)])
	};
}

static bool may_be_unnamed_on_other_side(struct matching *matching, int which,
					 const struct family *family, string_id name)
{
	struct side_state *other = &matching->sides[!which];
	struct shares own = shares_of(matching, &matching->sides[which], name);
	struct shares unnamed = shares_of(matching, other, family->row_name);

	if (!family->has_several_builds)
		return false;
	return family->has_stripped_build ||
	       (shares_of(matching, other, name).total == 0 &&
		own.total <= UNNAMED_SHARE_FACTOR * unnamed.total &&
		own.self <= UNNAMED_SHARE_FACTOR * unnamed.self + SELF_SHARE_SLACK * own.total);
}

static void note_module(struct interner *modules, const struct family *family)
{
	intern(modules, string_text(family->name), strlen(string_text(family->name)));
}

static void keep_common_names(struct matching *matching, int which)
{
	struct side_state *state = &matching->sides[which];

	for (uint32_t at = 0; at < frame_count(state); at++) {
		const struct family *family;

		if (!is_used_function(state, at))
			continue;
		family = family_of(matching, state, profile_frame(state->profile, at));
		if (state->names[at] != family->row_name &&
		    !may_be_unnamed_on_other_side(matching, which, family, state->names[at]))
			continue;
		state->names[at] = family->row_name;
		if (shares_of(matching, &matching->sides[!which], family->row_name).total >=
			    STRIPPED_SHARE_MIN ||
		    family->has_stripped_build)
			note_module(&matching->level->without_names, family);
	}
}

/* An inlined frame comes after its function's, both in a stack and in the array of nodes. */
static void keep_common_inlines(struct matching *matching, struct side_state *state)
{
	const struct tree *stacks = &state->profile->stacks;
	string_id *functions = allocate(stacks->nodes.count, sizeof *functions);

	for (uint32_t at = 1; at < stacks->nodes.count; at++) {
		const struct node *node = &stacks->nodes.items[at];
		const struct frame *frame = profile_frame(state->profile, node->key);
		const struct family *family;

		functions[at] = frame->inlined ? functions[node->parent] : state->names[node->key];
		if (!frame->inlined || !state->frame_values[node->key])
			continue;
		family = family_of(matching, state, frame);
		if (functions[at] == family->row_name) {
			state->names[node->key] = 0;
		} else if (*map_at(&matching->lacks_debug_info,
				   function_key(state, frame, functions[at]))) {
			state->names[node->key] = 0;
			note_module(&matching->level->without_inlines, family);
		}
	}
	free(functions);
}

/* A native frame stays if the other side marks a frame of its name: the import has dropped the
 * explicit frame that repeated it. */
static void keep_explicit_frames(struct matching *matching, int which)
{
	struct side_state *state = &matching->sides[which];

	for (uint32_t at = 0; at < frame_count(state); at++) {
		const struct frame *frame = profile_frame(state->profile, at);

		if (frame->kind != TICKPROF_FUNCTION_EXPLICIT &&
		    marker_cause(string_text(frame->name)) == STACK_IS_KNOWN &&
		    shares_of(matching, &matching->sides[!which], frame->name).total == 0)
			state->names[at] = 0;
	}
}

static void measure_hidden(const struct matching *matching, const struct side_state *state)
{
	struct side *side = state->side;
	const struct node *nodes = side->named.nodes.items;
	bool *is_partial = allocate(side->named.nodes.count, sizeof *is_partial);

	for (uint32_t at = 1; at < side->named.nodes.count; at++) {
		bool hides = hides_functions(nodes[at].key, matching->level->methods_differ);
		double share =
			share_of(matching, state,
				 tree_self(&side->named, at)->values[slot_of(matching->metric)]);

		is_partial[at] = hides || is_partial[nodes[at].parent];
		side->hidden_self += hides ? share : 0;
		side->hidden_total += is_partial[at] ? share : 0;
	}
	free(is_partial);
}

static void compare_methods(struct matching *matching)
{
	const struct process *processes[SIDES];

	for (int which = 0; which < SIDES; which++) {
		processes[which] = main_process(matching->sides[which].profile);
		matching->sides[which].is_native |=
			processes[which] && has_native_samples(processes[which]);
	}
	matching->level->is_explicit_only =
		matching->sides[0].is_native != matching->sides[1].is_native;
	matching->level->methods_differ = matching->level->is_explicit_only ||
					  (processes[0] && processes[1] &&
					   processes[0]->cpu_method != processes[1]->cpu_method);
}

static void free_side(struct side_state *state)
{
	free(state->frame_values);
	free(state->modules);
	free(state->names);
	free(state->rows.items);
	map_free(&state->row_numbers);
}

void name_at_common_level(struct side sides[SIDES], enum tkp_metric metric,
			  struct common_level *level)
{
	struct matching matching = { .metric = metric, .level = level };

	for (int which = 0; which < SIDES; which++) {
		matching.sides[which].side = &sides[which];
		matching.sides[which].profile = &sides[which].profile;
		find_what_is_used(&matching.sides[which], metric);
	}
	compare_methods(&matching);
	find_families(&matching);
	name_families(&matching);
	for (int which = 0; which < SIDES; which++)
		note_addresses(&matching, &matching.sides[which]);
	for (int which = 0; which < SIDES; which++)
		name_frames(&matching, &matching.sides[which]);
	for (int which = 0; which < SIDES; which++) {
		struct side_state *state = &matching.sides[which];

		if (!level->is_explicit_only) {
			keep_common_names(&matching, which);
			keep_common_inlines(&matching, state);
		} else if (state->is_native) {
			keep_explicit_frames(&matching, which);
		}
		build_tree(state, metric, &sides[which].named);
		measure_hidden(&matching, state);
	}
	for (int which = 0; which < SIDES; which++)
		free_side(&matching.sides[which]);
	free(matching.families.items);
	map_free(&matching.names_by_address);
	map_free(&matching.lacks_debug_info);
}

void common_level_free(struct common_level *level)
{
	interner_free(&level->without_inlines);
	interner_free(&level->without_names);
	*level = (struct common_level){ 0 };
}
