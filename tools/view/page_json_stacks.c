#include "view/page_json.h"

#include <math.h>

#include "common/text.h"
#include "model/source_file.h"

#define SOURCE_LINES_MAX 20000
#define SOURCE_LINE_BYTES 200

/* What the page knows of a frame. Its texts are numbers among the page's, which has "" first. */
struct shown_frame {
	uint32_t name;
	uint32_t module;
	uint32_t file;
	uint32_t line;
	uint32_t flags;
};

enum frame_flag {
	FRAME_INLINED = 1,
	FRAME_HAS_POSITION = 2, /* its line is where it was, and not where it is defined */
};

struct numbering {
	const struct page *page;
	const struct tree *tree;
	struct page_stacks stacks;
	struct interner texts; /* of string_id */
	struct interner frames;
	struct path nodes; /* pairs of the distance to its parent, and a frame */
	size_t source_files;
};

static uint32_t number_text(struct numbering *numbering, string_id text)
{
	return intern(&numbering->texts, &text, sizeof text);
}

static const char *text_at(const struct numbering *numbering, uint32_t number)
{
	return string_text(*(const string_id *)interned(&numbering->texts, number));
}

/* Returns its number plus one, which is also how it takes its parent. */
static uint32_t add_node(struct numbering *numbering, uint32_t parent, const struct frame *frame)
{
	string_id module =
		frame->module ? profile_module(numbering->page->profile, frame->module - 1)->path
			      : 0;
	struct shown_frame shown = { .name = number_text(numbering, frame->name),
				     .line = frame->line };
	uint32_t number = (uint32_t)numbering->nodes.count / 2 + 1;

	shown.module = number_text(numbering, module);
	shown.file = number_text(numbering, frame->file);
	shown.flags = (frame->inlined ? FRAME_INLINED : 0) |
		      (frame->has_debug_info ? FRAME_HAS_POSITION : 0);
	ARRAY_PUSH(&numbering->nodes) = number - parent;
	ARRAY_PUSH(&numbering->nodes) = intern(&numbering->frames, &shown, sizeof shown);
	return number;
}

static const struct folded_stack *folded_at(const struct page *page, uint32_t stack)
{
	return interned(&page->folded_stacks, stack & ~FOLDED_STACK);
}

static void number_kept_stacks(struct numbering *numbering)
{
	const struct page *page = numbering->page;
	const struct node *nodes = numbering->tree->nodes.items;
	struct map *numbers = &numbering->stacks.numbers;
	size_t count = tkp_max(numbering->tree->nodes.count, 1);
	bool *is_used = allocate(count, sizeof *is_used);

	for (int group = 0; group < PAGE_GROUPS; group++) {
		for (size_t at = 0; at < page->tables[group].cells.count; at++) {
			uint32_t stack = page->tables[group].cells.items[at].stack;

			is_used[stack & FOLDED_STACK ? folded_at(page, stack)->caller : stack] =
				true;
		}
	}
	for (size_t at = count - 1; at > 0; at--)
		is_used[nodes[at].parent] |= is_used[at];
	*map_at(numbers, 0) = add_node(numbering, 1, &(struct frame){ .name = string_from("all") });
	for (uint32_t at = 1; at < count; at++) {
		uint32_t number;

		if (!is_used[at])
			continue;
		number = add_node(numbering, map_get(numbers, nodes[at].parent),
				  page->diff ? &(struct frame){ .name = nodes[at].key }
					     : stack_frame(page->profile, at));
		*map_at(numbers, at) = number;
	}
	free(is_used);
}

/* `others` has the number of the "other" below each caller. */
static void number_folded_stack(struct numbering *numbering, struct map *others, uint32_t stack)
{
	const struct folded_stack *folded = folded_at(numbering->page, stack);
	struct map *numbers = &numbering->stacks.numbers;
	uint32_t *other = map_at(others, folded->caller);

	if (!*other)
		*other = add_node(numbering, map_get(numbers, folded->caller),
				  &(struct frame){ .name = string_from("[other]") });
	if (!map_get(numbers, stack))
		*map_at(numbers, stack) =
			folded->leaf ? add_node(numbering, *other,
						&(struct frame){ .name = folded->leaf })
				     : *other;
}

static void number_stacks(struct numbering *numbering)
{
	struct map others = { 0 };

	number_kept_stacks(numbering);
	for (int group = 0; group < PAGE_GROUPS; group++) {
		const struct page_table *table = &numbering->page->tables[group];

		for (size_t at = 0; at < table->cells.count; at++) {
			if (table->cells.items[at].stack & FOLDED_STACK)
				number_folded_stack(numbering, &others,
						    table->cells.items[at].stack);
		}
	}
	map_free(&others);
}

static int by_file_and_line(const void *left, const void *right)
{
	const struct shown_frame *a = left;
	const struct shown_frame *b = right;

	return compare_descending(pair_key(b->file, b->line), pair_key(a->file, a->line));
}

/* The frames from `first` to `end` are of one file. */
static void print_source_file(FILE *out, struct numbering *numbering,
			      const struct shown_frame *first, const struct shown_frame *end)
{
	size_t *count = &numbering->stacks.source_lines;
	struct source_file file;
	const char *separator = "";

	if (*count >= SOURCE_LINES_MAX ||
	    !source_file_open(&file, text_at(numbering, first->file), numbering->page->source_path))
		return;
	fprintf(out, "%s\"%u\":{\"isNewer\":%s,\"lines\":{", numbering->source_files++ ? "," : "",
		first->file,
		file.changed_ns > numbering->page->profile->first_ns ? "true" : "false");
	for (const struct shown_frame *frame = first; frame < end && *count < SOURCE_LINES_MAX;
	     frame++) {
		const char *line = frame == first || frame[-1].line != frame->line
					   ? source_file_line(&file, frame->line)
					   : NULL;
		char text[SOURCE_LINE_BYTES];

		if (!line)
			continue;
		tkp_text_copy(text, sizeof text, line + strspn(line, " \t"));
		fprintf(out, "%s\"%u\":", separator, frame->line);
		print_json_string(out, string_text(string_from(text)));
		separator = ",";
		++*count;
	}
	fputs("}}", out);
	source_file_close(&file);
}

/* Only debug information is trusted to name a file, since the page will be passed around. */
static void print_source_code(FILE *out, struct numbering *numbering)
{
	ARRAY(struct shown_frame) frames = { 0 };

	for (uint32_t at = 0; numbering->page->source_path && at < numbering->frames.values.count;
	     at++) {
		const struct shown_frame *frame = interned(&numbering->frames, at);

		if (frame->flags & FRAME_HAS_POSITION && frame->line)
			ARRAY_PUSH(&frames) = *frame;
	}
	ARRAY_SORT(&frames, by_file_and_line);
	print_field_name(out, "code");
	fputc('{', out);
	for (size_t first = 0, end = 0; first < frames.count; first = end) {
		while (end < frames.count && frames.items[end].file == frames.items[first].file)
			end++;
		print_source_file(out, numbering, frames.items + first, frames.items + end);
	}
	fputc('}', out);
	free(frames.items);
}

/* The noise is that of diff's own table, so that the two give the same verdicts. */
static void print_noise(FILE *out, struct numbering *numbering)
{
	const struct comparisons *all = numbering->page->diff->comparisons;
	struct map places = { 0 };

	for (uint32_t at = 0; at < all->count; at++)
		*map_at(&places, all->items[at].name) = at + 1;
	print_field_name(out, "noise");
	for (uint32_t at = 0; at < numbering->texts.values.count; at++) {
		uint32_t place =
			map_get(&places, *(const string_id *)interned(&numbering->texts, at));
		const struct comparison *one = place ? &all->items[place - 1] : NULL;

		fprintf(out, "%c%.5g,%.5g", at ? ',' : '[', one ? fmin(one->self.noise, 100) : 100,
			one ? fmin(one->total.noise, 100) : 100);
	}
	fputc(']', out);
	map_free(&places);
}

struct page_stacks print_page_stacks(FILE *out, const struct page *page)
{
	struct numbering numbering = { .page = page, .tree = page->tables[PAGE_TIME].stacks };

	number_text(&numbering, 0);
	number_stacks(&numbering);
	print_field_name(out, "stacks");
	for (size_t at = 0; at < numbering.nodes.count; at++)
		fprintf(out, "%c%u", at ? ',' : '[', numbering.nodes.items[at]);
	fputc(']', out);
	print_field_name(out, "frames");
	for (uint32_t at = 0; at < numbering.frames.values.count; at++) {
		const struct shown_frame *frame = interned(&numbering.frames, at);

		fprintf(out, "%c%u,%u,%u,%u,%u", at ? ',' : '[', frame->name, frame->module,
			frame->file, frame->line, frame->flags);
	}
	fputc(']', out);
	print_field_name(out, "texts");
	for (uint32_t at = 0; at < numbering.texts.values.count; at++) {
		fputc(at ? ',' : '[', out);
		print_json_string(out, text_at(&numbering, at));
	}
	fputc(']', out);
	print_source_code(out, &numbering);
	if (page->diff)
		print_noise(out, &numbering);
	interner_free(&numbering.texts);
	interner_free(&numbering.frames);
	free(numbering.nodes.items);
	return numbering.stacks;
}
