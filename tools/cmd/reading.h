/* The options and the error handling that the subcommands which read profiles share. */
#ifndef TOOL_CMD_READING_H
#define TOOL_CMD_READING_H

#include "common/options.h"
#include "model/grouping.h"

extern const struct flag filter_flags[];
extern const struct flag debug_info_flags[];

struct metric_option {
	const char *word;
	const char *flag;
	const char *choices[TKP_METRICS + 1];
};

extern struct metric_option metric_option;

/* Two rows for a table of flags: --metric, and its other name. */
#define METRIC_FLAG(name, help)                                                                    \
	{                                                                                          \
		name, 0, NULL, help, .value = &metric_option.word,                                 \
				     .used_name = &metric_option.flag,                             \
				     .choices = metric_option.choices                              \
	}
#define METRIC_FLAGS(help)                                                                         \
	METRIC_FLAG("metric", help " (default: cpu)"), METRIC_FLAG("clock", "the same as --metric")

/* Fills in the choices of --metric. Call it before the command line is parsed. */
void metric_option_init(void);
/* An unknown one is wrong usage. */
enum tkp_metric chosen_metric(void);

/* A query with the values of filter_flags and debug_info_flags, whose messages and progress go to
 * standard error. */
struct query query_from_flags(const struct words *paths);
/* The same for one of several readings. After the last, call warn_of_unused_debug_paths(). */
struct query partial_query_from_flags(const struct words *paths);
void warn_of_unused_debug_paths(void);
/* The cap that TICKPROF_CACHE sets. A value that is no size is wrong usage. */
uint64_t chosen_cache_bytes(void);
/* The value of --by, which may be NULL. An unknown one is wrong usage. */
struct grouping choose_grouping(const char *word);
/* Prints the message, and exits with the status for its kind. */
_Noreturn void fail_with(const struct error *error);

#endif
