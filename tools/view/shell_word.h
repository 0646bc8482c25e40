/* The words of a printed command, which the user may paste into a shell. */
#ifndef TOOL_VIEW_SHELL_WORD_H
#define TOOL_VIEW_SHELL_WORD_H

#include <stdio.h>

#include "model/query.h"

/* A path, which is kept from looking like an option. */
void print_shell_word(FILE *out, const char *word);
/* An option's value. */
void print_shell_value(FILE *out, const char *word);

/* Visits the query's filters, and the options that choose its names. `value` may be NULL. */
void each_query_option(const struct query *query,
		       void (*visit)(void *context, const char *flag, const char *value),
		       void *context);
/* Each word comes after a space. */
void print_paths(FILE *out, const struct words *paths);
/* Those options, and the paths unless they are many. */
void print_query_words(FILE *out, const struct query *query);

#endif
