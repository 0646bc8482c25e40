#include "view/names.h"

#include <tickprof/reader.h>

#include <ctype.h>

#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "config.h"
#include "model/debug_info.h"

#define NAME_COLUMNS_MIN 12
#define HASH_COLUMNS 6
#define MODULES_SHOWN 3
#define MODULE_PERCENT_MIN 5

#ifdef HAVE_DW
#define REMEDY "Build with -g, install debug packages, or give --debug-path."
#else
#define REMEDY "This tickprof was built without libdw, and cannot read any."
#endif

static size_t common_length(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

/* The start of the word that holds the byte at `offset`, at most `limit` bytes before it. */
static const char *word_start(const char *text, size_t offset, size_t limit)
{
	const char *at = text + offset;

	for (; at > text && limit > 0 && (isalnum((unsigned char)at[-1]) || at[-1] == '_'); limit--)
		at--;
	while (at > text && (*at & 0xc0) == 0x80)
		at--;
	return at;
}

void print_name_end(string_id name, int used, const struct shown_names *table)
{
	const char *text = string_text(name);
	int room = terminal_columns() - used;
	size_t shared = 0;
	int head;

	room = room > NAME_COLUMNS_MIN ? room : NAME_COLUMNS_MIN;
	for (size_t at = text_columns(text) > room ? 0 : table->count; at < table->count; at++) {
		if (table->items[at] != name)
			shared =
				tkp_max(shared, common_length(text, string_text(table->items[at])));
	}
	if (shared + 1 < (size_t)room) {
		print_line_end(text, used);
		return;
	}
	room -= HASH_COLUMNS;
	head = print_text_within(stdout, text, room / 2);
	print_text_within(stdout, word_start(text, shared, (size_t)room / 4), room - head);
	printf(" #%04x%s\n", (unsigned)(tkp_hash(0, text, strlen(text)) & 0xffff),
	       style(STYLE_PLAIN));
}

struct lack {
	string_id path;
	uint64_t value;	  /* of the module's own code without debug information */
	uint64_t unnamed; /* the part of it that has no symbol either */
	string_id build_id;
};

static int largest_first(const void *left, const void *right)
{
	return compare_descending(((const struct lack *)left)->value,
				  ((const struct lack *)right)->value);
}

static struct lack *measure_lacks(const struct profile *profile, enum tkp_metric metric)
{
	struct lack *lacks = allocate(profile->modules.values.count + 1, sizeof *lacks);

	for (uint32_t at = 1; at < profile->stacks.nodes.count; at++) {
		const struct frame *frame = stack_frame(profile, at);
		uint64_t value = tree_self(&profile->stacks, at)->values[slot_of(metric)];
		const struct module *module;
		struct lack *lack;

		if (!frame->module || frame->has_debug_info)
			continue;
		module = profile_module(profile, frame->module - 1);
		/* The vDSO has no file. */
		if (!strchr(string_text(module->path), '/'))
			continue;
		lack = &lacks[frame->module - 1];
		lack->path = module->path;
		lack->build_id = module->build_id;
		lack->value += value;
		lack->unnamed += frame->kind == TICKPROF_FUNCTION_UNNAMED ? value : 0;
	}
	qsort(lacks, profile->modules.values.count, sizeof *lacks, largest_first);
	return lacks;
}

/* `lacks` ends with one whose value is 0. */
static char *describe_lack(const struct lack *lacks, const struct lack *lack, uint64_t whole,
			   enum tkp_metric metric)
{
	const char *name = basename(string_text(lack->path));
	bool has_namesake = false;

	for (const struct lack *other = lacks; other->value; other++)
		has_namesake |= other != lack && lack->build_id &&
				strcmp(name, basename(string_text(other->path))) == 0;
	return format_text(
		"%s%s%s%.8s (%.0f%%%s%s%s%s)", lack == lacks ? "no debug information for " : "",
		name, has_namesake ? " build " : "",
		has_namesake ? string_text(lack->build_id) : "", percent(lack->value, whole),
		lack == lacks ? " of " : "", lack == lacks ? tkp_metrics[metric].noun : "",
		2 * lack->unnamed > lack->value ? ", no symbols" : "",
		lack->build_id ? "" : ", linked without --build-id");
}

char *explain_missing_names(const struct profile *profile)
{
	enum tkp_metric metric = metrics_beside(profile->metric).items[0];
	uint64_t whole = profile->total.values[slot_of(metric)];
	struct lack *lacks;
	char *text = NULL;

	if (profile->query->symbolizer->no_debug_info)
		return NULL;
	lacks = measure_lacks(profile, metric);
	for (int at = 0; percent(lacks[at].value, whole) >= MODULE_PERCENT_MIN; at++) {
		char *item;

		if (at == MODULES_SHOWN) {
			extend_text(&text, " ", "and more");
			break;
		}
		item = describe_lack(lacks, &lacks[at], whole, metric);
		extend_text(&text, ", ", item);
		free(item);
	}
	if (text)
		extend_text(&text, ". ", REMEDY);
	free(lacks);
	return text;
}
