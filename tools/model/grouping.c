#include "model/grouping.h"

#include <tickprof/reader.h>

bool parse_grouping(const char *word, struct grouping *grouping, struct error *error)
{
	static const char *const kinds[] = { "function", "thread", "process",
					     "label",	 "module", "line" };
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
		error, "--by takes function, thread, process, label, module or line, not \"%s\"",
		word);
}

uint32_t sample_group(struct grouping grouping, const struct profile *profile,
		      const struct sample *sample)
{
	const struct label *label;

	if (grouping.kind == BY_THREAD)
		return sample->thread;
	if (grouping.kind == BY_PROCESS)
		return profile->threads.items[sample->thread].process;
	if (!grouping.key)
		return sample->labels;
	label = sample_label(profile, sample, grouping.key);
	return label ? label->value + 1 : 0;
}

static string_id intern_and_free(char *text)
{
	string_id id = string_from(text);

	free(text);
	return id;
}

static string_id name_label_set(const struct profile *profile, uint32_t set)
{
	const struct label *labels;
	size_t count = profile_labels(profile, set, &labels);
	string_id name = count ? 0 : string_from("[no label]");

	for (size_t at = 0; at < count; at++)
		name = intern_and_free(format_text("%s%s%s=%s", string_text(name), at ? ", " : "",
						   string_text(labels[at].key),
						   string_text(labels[at].value)));
	return name;
}

string_id thread_title(const char *name, uint32_t tid)
{
	return intern_and_free(format_text("%s (%u)", *name ? name : "thread", tid));
}

string_id group_name(struct grouping grouping, const struct profile *profile, uint32_t group)
{
	if (grouping.kind == BY_THREAD) {
		const struct thread *thread = &profile->threads.items[group];

		return thread->tid ? thread_title(string_text(thread->name), thread->tid)
				   : thread->name;
	}
	if (grouping.kind == BY_PROCESS) {
		const struct process *process = &profile->processes.items[group];

		return intern_and_free(
			format_text("%s (%u)", string_text(process->service), process->pid));
	}
	if (!grouping.key)
		return name_label_set(profile, group);
	return group > 1 ? group - 1 : string_from(group ? "[empty]" : "[no label]");
}

string_id frame_name(struct grouping grouping, const struct profile *profile,
		     const struct frame *frame)
{
	if (grouping.kind == BY_LINE && frame->line)
		return intern_and_free(format_text("%s:%u (%s)", basename(string_text(frame->file)),
						   frame->line, string_text(frame->name)));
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
	struct tree cells;
};

static void sort_sample(void *context, const struct sample *sample)
{
	struct sorting *sorting = context;
	uint32_t group = sample_group(sorting->grouping, sorting->profile, sample);
	uint32_t cell =
		tree_child(&sorting->cells, tree_child(&sorting->cells, 0, group), sample->stack);

	weight_add(&sorting->cells.nodes.items[cell].self, &sample->weight);
}

static string_id keep_name(string_id name)
{
	return name;
}

bool load_by_name(struct profile *profile, struct grouping grouping,
		  string_id (*rename)(string_id name), struct tree *named, struct error *error)
{
	struct sorting sorting = { .profile = profile, .grouping = grouping };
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
	names = allocate(profile->frames.values.count, sizeof *names);
	for (uint32_t frame = 0; frame < profile->frames.values.count; frame++)
		names[frame] = rename(frame_name(grouping, profile, profile_frame(profile, frame)));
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
		weight_add(&named->nodes.items[named_nodes[at]].self, &node->self);
	}
	free(named_nodes);
	free(names);
	free(path.items);
	tree_free(&sorting.cells);
	return true;
}
