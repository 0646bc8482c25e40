#include "view/shell_word.h"

#include "common/containers.h"
#include "common/text.h"
#include "model/debug_info.h"

/* More than this came from a pattern, which the user knows better. */
#define PATHS_SHOWN 4

void print_shell_word(FILE *out, const char *word)
{
	fputs(*word == '-' ? "./" : "", out);
	print_shell_value(out, word);
}

void print_shell_value(FILE *out, const char *word)
{
	if (*word &&
	    !word[strspn(
		    word,
		    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-:=+@")]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (size_t length; *word; word += length + (word[length] != '\0')) {
		char *piece;

		length = strcspn(word, "'");
		piece = format_text("%.*s%s", (int)length, word, word[length] ? "'\\''" : "");
		print_text(out, piece);
		free(piece);
	}
	fputc('\'', out);
}

void each_query_option(const struct query *query,
		       void (*visit)(void *context, const char *flag, const char *value),
		       void *context)
{
	const struct filter_options *filter = &query->filter;
	const struct symbolizer *names = query->symbolizer;
	const struct {
		const char *flag;
		const char *value;
		const struct words *values;
		bool is_set;
	} options[] = {
		{ "--since", .value = filter->since },
		{ "--until", .value = filter->until },
		{ "--at", .value = filter->at },
		{ "--host", .values = &filter->hosts },
		{ "--program", .values = &filter->programs },
		{ "--process", .values = &filter->processes },
		{ "--thread", .values = &filter->threads },
		{ "--label", .values = &filter->labels },
		{ "--focus", .values = &filter->focus },
		{ "--ignore", .values = &filter->ignore },
		{ "--slower-than", .value = filter->slower_than },
		{ "--request", .values = &filter->requests },
		{ "--no-idle", .is_set = filter->no_idle },
		{ "--debug-path", .values = &names->files.search_path },
		{ "--no-inline", .is_set = names->no_inline },
		{ "--no-debug-info", .is_set = names->no_debug_info },
	};

	for (size_t at = 0; at < TKP_COUNT(options); at++) {
		if (options[at].value || options[at].is_set)
			visit(context, options[at].flag, options[at].value);
		for (size_t item = 0; options[at].values && item < options[at].values->count;
		     item++)
			visit(context, options[at].flag, options[at].values->items[item]);
	}
}

static void print_option(void *out, const char *flag, const char *value)
{
	fprintf(out, " %s%s", flag, value ? " " : "");
	if (value)
		print_shell_value(out, value);
}

void print_paths(FILE *out, const struct words *paths)
{
	for (size_t at = 0; at < paths->count; at++) {
		fputc(' ', out);
		(strcmp(paths->items[at], "-") == 0 ? print_shell_value
						    : print_shell_word)(out, paths->items[at]);
	}
}

void print_query_words(FILE *out, const struct query *query)
{
	each_query_option(query, print_option, out);
	if (query->paths.count > PATHS_SHOWN)
		fputs(" PATH...", out);
	else
		print_paths(out, &query->paths);
}
