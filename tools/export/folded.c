/* Folded stacks: "root;...;leaf VALUE", with time in microseconds. */
#include <inttypes.h>

#include "common/text.h"
#include "export/formats.h"

/* The format has no escapes. Some readers take a name's trailing number for a second count. */
static string_id make_foldable(string_id name)
{
	char *text = format_text("%s", string_text(name));
	char *last_space = strrchr(text, ' ');
	char *end = text;

	if (last_space && last_space[1 + strspn(last_space + 1, "0123456789.")] == '\0')
		*last_space = '_';
	for (const char *at = text; *at;) {
		const char *start = at;
		uint32_t character = next_character(&at);

		if (character == ';' || is_control(character))
			*end++ = character == ';' ? ':' : '_';
		else
			end = (char *)memmove(end, start, (size_t)(at - start)) + (at - start);
	}
	*end = '\0';
	name = string_from(text);
	free(text);
	return name;
}

struct folding {
	const struct export_job *job;
	const struct tree *tree;
	ARRAY(string_id) names;
};

static bool print_line(void *context, uint32_t number, size_t depth)
{
	struct folding *folding = context;
	const struct node *node = &folding->tree->nodes.items[number];
	uint64_t value = scaled_value(tree_self(folding->tree, number), folding->job->metric);
	FILE *out = folding->job->out;

	ARRAY_AT(&folding->names, depth) = node->key;
	if (value == 0)
		return true;
	for (size_t at = 0; at <= depth; at++) {
		fputs(string_text(folding->names.items[at]), out);
		fputc(at < depth ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", value);
	return true;
}

bool export_folded(struct export_job *job, struct error *error)
{
	struct tree tree = { 0 };
	struct folding folding = { .job = job, .tree = &tree };

	if (!load_by_name(&job->profile, job->grouping, make_foldable, &tree, error))
		return false;
	tree_finish(&tree, job->metric);
	tree_walk(&tree, &(struct tree_visitor){ .enter = print_line, .context = &folding });
	free(folding.names.items);
	tree_free(&tree);
	return true;
}
