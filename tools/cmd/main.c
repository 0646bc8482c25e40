/* The tickprof command: finds the subcommand and runs it. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include <tickprof/common.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "common/output.h"

static const struct command *const commands[] = {
	&record_command, &report_command, &annotate_command, &top_command,     &flame_command,
	&diff_command,	 &export_command, &info_command,     &collect_command, &ctl_command,
	&push_command,	 &doctor_command, &bench_command,
};

static void print_usage(FILE *out)
{
	fputs("Usage: tickprof COMMAND [OPTION...] [ARGUMENT...]\n\n"
	      "Records and reads sampled profiles.\n\n",
	      out);
	for (size_t at = 0; at < TKP_COUNT(commands); at++)
		fprintf(out, "  %-9s %s\n", commands[at]->name, commands[at]->summary);
	fputs("\ntickprof COMMAND --help describes each; tickprof --version prints the version.\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	const struct command *nearest = NULL;
	size_t least = 3;

	for (size_t at = 0; at < TKP_COUNT(commands); at++) {
		size_t distance = edit_distance(name, commands[at]->name);

		if (strcmp(name, commands[at]->name) == 0)
			return commands[at];
		if (distance < least || strncmp(name, commands[at]->name, 4) == 0) {
			least = distance;
			nearest = commands[at];
		}
	}
	if (nearest)
		fail_usage("there is no command \"%s\"; did you mean \"%s\"?", name, nearest->name);
	fail_usage("there is no command \"%s\"; see tickprof --help", name);
}

static int run_command(int argc, char **argv)
{
	const struct command *command = find_command(argv[0]);
	static struct words operands;

	/* A closed pipe ends us silently, even if our parent ignores SIGPIPE. */
	if (!command->runs_program)
		signal(SIGPIPE, SIG_DFL);
	metric_option_init();
	parse_command_line(command, argc, argv, &operands);
	return command->run(&operands);
}

int main(int argc, char **argv)
{
	int status = STATUS_OK;
	bool help;

	setlocale(LC_CTYPE, "");
	if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	help = strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
	       strcmp(argv[1], "-h") == 0;
	if (help && argc > 2)
		status = run_command(2, (char *[]){ argv[2], "--help", NULL });
	else if (help)
		print_usage(stdout);
	else if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
		puts("tickprof " TICKPROF_VERSION);
	else
		status = run_command(argc - 1, argv + 1);
	output_close(stdout);
	return status;
}
