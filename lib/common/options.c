#include "common/options.h"

#include <getopt.h>
#include <stdio.h>

#include "common/fail.h"
#include "settings/parse.h"

#define FLAGS_MAX 64
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 28
#define WORD_MAX 32

static bool wants_help;
static const struct flag help_flag = { "help", 'h', NULL, "show this text", .set = &wants_help };

struct flag_list {
	const struct flag *items[FLAGS_MAX];
	size_t count;
};

static struct flag_list list_flags(const struct command *command)
{
	struct flag_list list = { 0 };

	for (size_t table = 0; table < TKP_COUNT(command->flags) && command->flags[table];
	     table++) {
		for (const struct flag *flag = command->flags[table]; flag->name; flag++)
			list.items[list.count++] = flag;
	}
	list.items[list.count++] = &help_flag;
	return list;
}

static const char *full_name(const struct command *command)
{
	static char name[64];

	if (command->program)
		return command->program;
	snprintf(name, sizeof name, "tickprof %s", command->name);
	return name;
}

static void print_help(const struct command *command, const struct flag_list *list)
{
	printf("Usage: %s %s\n\n%s\n\n", full_name(command), command->arguments, command->details);
	for (size_t at = 0; at < list->count; at++) {
		const struct flag *flag = list->items[at];
		int used = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		used += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
		for (size_t choice = 0; flag->choices && flag->choices[choice]; choice++)
			used += printf("%s%s", choice ? "|" : "", flag->choices[choice]);
		printf("%*s%s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 1, "", flag->help);
	}
}

size_t edit_distance(const char *a, const char *b)
{
	size_t cost[WORD_MAX + 1][WORD_MAX + 1] = { { 0 } };
	size_t rows = strnlen(a, WORD_MAX);
	size_t columns = strnlen(b, WORD_MAX);

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] = tkp_min(tkp_min(cost[i - 1][j], cost[i][j - 1]) + 1,
					     cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost[i][j] = tkp_min(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[rows][columns];
}

static _Noreturn void reject(const struct command *command, const struct flag_list *list,
			     const char *word)
{
	char name[WORD_MAX];

	if (optopt > 0 && optopt < FIRST_LONG_CODE)
		fail_usage("there is no option -%c; see %s --help", optopt, full_name(command));
	snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
	for (size_t at = 0; at < list->count; at++) {
		if (strcmp(name, list->items[at]->name) == 0)
			fail_usage("--%s takes no value", name);
	}
	for (size_t at = 0; at < list->count; at++) {
		if (edit_distance(name, list->items[at]->name) <= 2)
			fail_usage("there is no option --%s; did you mean --%s?", name,
				   list->items[at]->name);
	}
	fail_usage("there is no option %s; see %s --help", word, full_name(command));
}

static void store(const struct flag_list *list, int code)
{
	for (size_t at = 0; at < list->count; at++) {
		const struct flag *flag = list->items[at];

		if (code != flag->letter && code != FIRST_LONG_CODE + (int)at)
			continue;
		if (flag->used_name)
			*flag->used_name = flag->name;
		if (flag->set)
			*flag->set = true;
		else if (flag->value)
			*flag->value = optarg;
		else if (flag->values)
			ARRAY_PUSH(flag->values) = optarg;
	}
}

void parse_command_line(const struct command *command, int argc, char **argv,
			struct words *operands)
{
	struct flag_list list = list_flags(command);
	struct option longs[FLAGS_MAX + 1] = { 0 };
	char shorts[2 * FLAGS_MAX + 3] = "";
	char *end = stpcpy(shorts, command->runs_program ? "+:" : ":");
	int code;

	for (size_t at = 0; at < list.count; at++) {
		const struct flag *flag = list.items[at];

		longs[at] =
			(struct option){ flag->name, flag->set ? no_argument : required_argument,
					 NULL, FIRST_LONG_CODE + (int)at };
		if (flag->letter)
			end += sprintf(end, "%c%s", flag->letter, flag->set ? "" : ":");
	}
	while ((code = getopt_long(argc, argv, shorts, longs, NULL)) != -1) {
		if (code == ':')
			fail_usage("%s needs a value", argv[optind - 1]);
		if (code == '?')
			reject(command, &list, argv[optind - 1]);
		store(&list, code);
	}
	if (wants_help) {
		print_help(command, &list);
		exit(STATUS_OK);
	}
	while (optind < argc)
		ARRAY_PUSH(operands) = argv[optind++];
}

int choose(const char *flag, const char *word, const char *const *choices)
{
	char list[256] = "";
	size_t used = 0;

	for (int at = 0; choices[at]; at++) {
		if (word && strcasecmp(word, choices[at]) == 0)
			return at;
		used += (size_t)snprintf(list + used, sizeof list - used, "%s%s",
					 at == 0	   ? ""
					 : choices[at + 1] ? ", "
							   : " or ",
					 choices[at]);
	}
	if (!word)
		fail_usage("%s is needed: %s", flag, list);
	fail_usage("%s takes %s, not \"%s\"", flag, list, word);
}

uint64_t parse_count(const char *flag, const char *text)
{
	uint64_t count;

	if (!tkp_parse_count(text, &count))
		fail_usage("%s takes a whole number, not \"%s\"", flag, text);
	return count;
}

uint64_t parse_duration(const char *flag, const char *text)
{
	uint64_t ns;

	if (!tkp_parse_duration(text, &ns) || ns < TKP_MS)
		fail_usage("%s takes a time such as 30s, not \"%s\"", flag, text);
	return ns;
}

void parse_pattern(const char *flag, const char *text, regex_t *pattern)
{
	int error = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (!error)
		return;
	regerror(error, pattern, reason, sizeof reason);
	fail_usage("%s takes a regular expression; \"%s\": %s", flag, text, reason);
}

double parse_percent(const char *flag, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || end[strspn(end, " %")] || !(value >= 0 && value <= 100))
		fail_usage("%s takes a number from 0 to 100, not \"%s\"", flag, text);
	return value;
}
