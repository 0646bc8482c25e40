#include "model/grouping.h"

#include <tickprof/reader.h>

#include "model/runs.h"

static const char *const kinds[] = { "function", "thread", "process", "program", "service",
				     "host",	 "label",  "module",  "line" };

const char *group_word(enum group_kind kind)
{
	return kinds[kind];
}

bool parse_grouping(const char *word, struct grouping *grouping, struct error *error)
{
	const size_t length = strlen("label");

	*grouping = GROUP_BY_FUNCTION;
	if (!word)
		return true;
	if (strncmp(word, "label", length) == 0 && (word[length] == ':' || word[length] == '=')) {
		*grouping = (struct grouping){ BY_LABEL, string_from(word + length + 1) };
		return true;
	}
	for (; grouping->kind < TKP_COUNT(kinds); grouping->kind++) {
		if (strcasecmp(word, kinds[grouping->kind]) == 0)
			return true;
	}
	return set_usage_error(
		error,
		"--by takes function, thread, process, program, service, host, label, module or line, not \"%s\"",
		word);
}

static uint32_t sample_group(struct grouping grouping, const struct profile *profile,
			     const struct sample *sample)
{
	const struct label *label;

	if (grouping.kind == BY_THREAD)
		return sample->thread;
	if (grouping.kind != BY_LABEL)
		return profile->threads.items[sample->thread].process;
	if (!grouping.key)
		return sample->labels;
	label = sample_label(profile, sample, grouping.key);
	return label ? label->value + 1 : 0;
}

static string_id name_label_set(const struct profile *profile, uint32_t set)
{
	const struct label *labels;
	size_t count = profile_labels(profile, set, &labels);
	string_id name = count ? 0 : string_from("[no label]");

	for (size_t at = 0; at < count; at++)
		name = string_from_format("%s%s%s=%s", string_text(name), at ? ", " : "",
					  string_text(labels[at].key),
					  string_text(labels[at].value));
	return name;
}

static string_id name_process_group(enum group_kind kind, const struct process *process)
{
	string_id name = kind == BY_HOST ? process->host : process->service;

	if (kind == BY_PROGRAM && process->program)
		name = string_from(basename(string_text(process->program)));
	return name ? name : string_from("[unknown]");
}

/* Groups with the same name are one. */
static string_id group_name(struct grouping grouping, const struct profile *profile, uint32_t group)
{
	if (grouping.kind == BY_THREAD)
		return thread_title(profile, group);
	if (grouping.kind == BY_PROCESS)
		return process_title(profile, group);
	if (grouping.kind != BY_LABEL)
		return name_process_group(grouping.kind, &profile->processes.items[group]);
	if (!grouping.key)
		return name_label_set(profile, group);
	return group > 1 ? group - 1 : string_from(group ? "[empty]" : "[no label]");
}

static string_id frame_name(struct grouping grouping, const struct profile *profile,
			    const struct frame *frame)
{
	if (grouping.kind == BY_LINE && frame->line)
		return string_from_format("%s:%u (%s)", basename(string_text(frame->file)),
					  frame->line, string_text(frame->name));
	if (grouping.kind != BY_MODULE || frame->kind == TICKPROF_FUNCTION_MARKER)
		return frame->name;
	if (frame->kind == TICKPROF_FUNCTION_GENERATED)
		return string_from("[generated code]");
	if (frame->kind == TICKPROF_FUNCTION_KERNEL)
		return string_from("[kernel]");
	if (!frame->module)
		return string_from("[explicit frames]");
	return string_from(basename(string_text(profile_module(profile, frame->module - 1)->path)));
}

/* Two levels: groups, and below each its stacks. */
struct sorting {
	const struct profile *profile;
	struct grouping grouping;
	bool keeps_stacks;
	struct tree cells;
};

static void sort_sample(void *context, const struct sample *sample)
{
	struct sorting *sorting = context;
	struct tree *cells = &sorting->cells;
	uint32_t cell =
		tree_child(cells, 0, sample_group(sorting->grouping, sorting->profile, sample));

	tree_add(cells, sorting->keeps_stacks ? tree_child(cells, cell, sample->stack) : cell,
		 &sample->weight);
}

static string_id keep_name(string_id name)
{
	return name;
}

/* By frame. The caller frees them. */
static string_id *name_frames(const struct profile *profile, struct grouping grouping,
			      string_id (*rename)(string_id name))
{
	string_id *names = allocate(profile->frames.values.count, sizeof *names);

	for (uint32_t frame = 0; frame < profile->frames.values.count; frame++)
		names[frame] = rename(frame_name(grouping, profile, profile_frame(profile, frame)));
	return names;
}

bool load_named_stacks(struct profile *profile, struct grouping grouping, struct named_tree *named,
		       struct error *error)
{
	if (!profile_load(profile, NULL, NULL, error))
		return false;
	tree_link(&profile->stacks);
	*named = (struct named_tree){ &profile->stacks, name_frames(profile, grouping, keep_name) };
	return true;
}

bool load_groups(struct profile *profile, struct grouping grouping, struct tree *groups,
		 struct error *error)
{
	struct sorting sorting = { .profile = profile, .grouping = grouping };
	bool ok = profile_load(profile, sort_sample, &sorting, error);

	for (uint32_t at = 1; ok && at < sorting.cells.nodes.count; at++)
		tree_add(groups,
			 tree_child(
				 groups, 0,
				 group_name(grouping, profile, sorting.cells.nodes.items[at].key)),
			 tree_self(&sorting.cells, at));
	tree_link(groups);
	tree_free(&sorting.cells);
	return ok;
}

bool load_by_name(struct profile *profile, struct grouping grouping,
		  string_id (*rename)(string_id name), struct tree *named, struct error *error)
{
	struct sorting sorting = { .profile = profile, .grouping = grouping, .keeps_stacks = true };
	const struct tree *source = groups_samples(grouping) ? &sorting.cells : &profile->stacks;
	struct path path = { 0 };
	uint32_t *named_nodes;
	string_id *names;

	if (!profile_load(profile, groups_samples(grouping) ? sort_sample : NULL, &sorting,
			  error)) {
		tree_free(&sorting.cells);
		return false;
	}
	rename = rename ? rename : keep_name;
	names = name_frames(profile, grouping, rename);
	named_nodes = allocate(source->nodes.count, sizeof *named_nodes);
	for (uint32_t at = 1; at < source->nodes.count; at++) {
		const struct node *node = &source->nodes.items[at];

		named_nodes[at] = named_nodes[node->parent];
		if (!groups_samples(grouping)) {
			named_nodes[at] = tree_child(named, named_nodes[at], names[node->key]);
		} else if (!node->parent) {
			named_nodes[at] = tree_child(
				named, 0, rename(group_name(grouping, profile, node->key)));
		} else {
			tree_path(&profile->stacks, node->key, &path);
			for (size_t depth = 0; depth < path.count; depth++)
				named_nodes[at] = tree_child(
					named, named_nodes[at],
					names[profile->stacks.nodes.items[path.items[depth]].key]);
		}
		tree_add(named, named_nodes[at], tree_self(source, at));
	}
	free(named_nodes);
	free(names);
	free(path.items);
	tree_free(&sorting.cells);
	return true;
}
