/* Writes the page. Its data is JSON, compressed and in base64, which the browser unpacks. */
#include "view/page.h"

#include <resolv.h>
#include <zlib.h>

#include "common/fail.h"
#include "common/output.h"
#include "common/text.h"
#include "view/page_json.h"

/* With base64 and the script, a page stays under 10 MB. */
#define PACKED_MAX 7000000
/* What a browser parses in a moment. Only very long names reach it. */
#define UNPACKED_MAX (64 * TKP_MIB)

#define INCLUDE(file) ".incbin \"" PAGE_SOURCE "/" file "\"\n"
#define EMBED(name, files)                                                                         \
	extern const char(name)[];                                                                 \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

EMBED(page_html, INCLUDE("page.html"));
EMBED(page_css, INCLUDE("page.css"));
/* clang-format off */
EMBED(page_script,
      INCLUDE("support.js") INCLUDE("names.js") INCLUDE("data.js") INCLUDE("idle.js")
      INCLUDE("heap.js") INCLUDE("model.js") INCLUDE("frames.js") INCLUDE("view.js")
      INCLUDE("command.js") INCLUDE("explain.js") INCLUDE("palette.js") INCLUDE("graph.js")
      INCLUDE("timeline.js") INCLUDE("histogram.js") INCLUDE("menus.js") INCLUDE("table.js")
      INCLUDE("lines.js") INCLUDE("status.js") INCLUDE("main.js"));
/* clang-format on */

struct packed {
	unsigned char *bytes;
	uLongf size;
	size_t unpacked_size;
	size_t stack_bytes; /* these two are parts of that */
	size_t value_bytes;
	size_t source_lines;
};

static struct packed pack(const struct page *page)
{
	struct packed packed = { 0 };
	struct page_stacks stacks;
	long start;
	char *json = NULL;
	FILE *out = open_memstream(&json, &packed.unpacked_size);

	if (!out)
		fail("out of memory");
	fputs("{\"title\":", out);
	print_json_string(out, page->title);
	print_page_facts(out, page);
	start = ftell(out);
	stacks = print_page_stacks(out, page);
	packed.stack_bytes = (size_t)(ftell(out) - start);
	packed.value_bytes = print_page_tables(out, page, &stacks);
	fputc('}', out);
	if (fclose(out) != 0)
		fail("out of memory");
	packed.size = compressBound(packed.unpacked_size);
	packed.bytes = allocate(packed.size, 1);
	packed.source_lines = stacks.source_lines;
	if (compress(packed.bytes, &packed.size, (unsigned char *)json, packed.unpacked_size) !=
	    Z_OK)
		fail("out of memory");
	map_free(&stacks.numbers);
	free(json);
	return packed;
}

static bool fold_each(struct page *page, bool (*fold)(struct page_table *table))
{
	bool has_folded = false;

	for (int group = 0; group < PAGE_GROUPS; group++)
		has_folded |= fold(&page->tables[group]);
	return has_folded;
}

/* Folds what takes the most bytes. False if nothing is left to fold. */
static bool shrink(struct page *page, const struct packed *packed)
{
	struct page_table *largest = &page->tables[0];

	for (int group = 1; group < PAGE_GROUPS; group++)
		largest = page->tables[group].cells.count > largest->cells.count
				  ? &page->tables[group]
				  : largest;
	return (packed->value_bytes > packed->unpacked_size / 3 &&
		fold_each(page, page_table_fold_values)) ||
	       (packed->stack_bytes > packed->unpacked_size / 3 &&
		fold_each(page, page_table_fold_stacks)) ||
	       page_table_shrink(largest) || fold_each(page, page_table_shrink);
}

static struct packed pack_within_limits(struct page *page)
{
	struct packed packed = pack(page);

	while ((packed.size > PACKED_MAX || packed.unpacked_size > UNPACKED_MAX) &&
	       shrink(page, &packed)) {
		free(packed.bytes);
		packed = pack(page);
	}
	return packed;
}

/* Copies the template up to `mark`, and returns what follows it. */
static const char *copy_until(FILE *out, const char *rest, const char *mark)
{
	const char *found = strstr(rest, mark);

	fwrite(rest, 1, (size_t)(found - rest), out);
	return found + strlen(mark);
}

size_t page_write(struct page *page, const char *path)
{
	struct packed packed = pack_within_limits(page);
	size_t room = packed.size / 3 * 4 + 8;
	char *base64 = allocate(room, 1);
	FILE *out = output_open(path);
	const char *rest = copy_until(out, page_html, "/* STYLE */");

	b64_ntop(packed.bytes, packed.size, base64, room);
	fputs(page_css, out);
	rest = copy_until(out, rest, "DATA");
	fputs(base64, out);
	rest = copy_until(out, rest, "/* SCRIPT */");
	fputs(page_script, out);
	fputs(rest, out);
	output_close(out);
	free(base64);
	free(packed.bytes);
	return packed.source_lines;
}
