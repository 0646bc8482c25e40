/* The options and the error handling that the subcommands which read profiles share. */
#ifndef TOOL_CMD_READING_H
#define TOOL_CMD_READING_H

#include "common/options.h"
#include "model/grouping.h"

extern const struct flag filter_flags[];
extern const struct flag debug_info_flags[];

/* A query with the values of those flags, whose messages and progress go to standard error. */
struct query query_from_flags(const struct words *paths);
/* The value of --by, which may be NULL. An unknown one is wrong usage. */
struct grouping choose_grouping(const char *word);
/* Prints the message, and exits with the status for its kind. */
_Noreturn void fail_with(const struct error *error);

#endif
