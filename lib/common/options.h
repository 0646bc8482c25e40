/* A subcommand's flags, in tables that serve both parsing and --help. */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include <regex.h>

#include "common/containers.h"

/* Exactly one of `set`, `value` and `values` is the target. A table ends with a NULL name. */
struct flag {
	const char *name;
	char letter;
	const char *argument; /* its placeholder in --help */
	const char *help;
	bool *set;
	const char **value;
	struct words *values; /* for a flag that may be repeated */
	/* These two are optional. */
	const char **used_name;	    /* receives the name, to tell apart flags with one target */
	const char *const *choices; /* ends with NULL; --help lists them in place of `argument` */
};

struct command {
	const char *name;
	const char *program; /* instead, if it is no subcommand of tickprof */
	const char *arguments;
	const char *summary;
	const char *details;
	const struct flag *flags[4]; /* up to the first NULL */
	bool runs_program;	     /* flags end at the first other word */
	int (*run)(const struct words *operands);
};

/* Handles --help and wrong usage itself, by exiting. argv[0] is the subcommand. */
void parse_command_line(const struct command *command, int argc, char **argv,
			struct words *operands);

/* The index of `word` among `choices`, which end with NULL. Anything else is wrong usage. */
int choose(const char *flag, const char *word, const char *const *choices);
uint64_t parse_count(const char *flag, const char *text);
/* At least a millisecond. */
uint64_t parse_duration(const char *flag, const char *text);
/* "2.5" or "2.5%". */
double parse_percent(const char *flag, const char *text);
/* An extended regular expression, which the caller frees with regfree(). */
void parse_pattern(const char *flag, const char *text, regex_t *pattern);
/* The number of insertions, deletions, substitutions and transpositions between two words. */
size_t edit_distance(const char *a, const char *b);

#endif
