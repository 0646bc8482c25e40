/* tickprof bench internals: hands over to the program that times the library's parts. */
#include <unistd.h>

#include "cmd/commands.h"
#include "common/fail.h"
#include "record/installed.h"

#define PROGRAM "tickprof-internals"

static const char *iterations_word = "30";

static const struct flag flags[] = {
	{ "iterations", 'i', "N", "of each part (default: 30)", .value = &iterations_word },
	{ 0 },
};

static int run(const struct words *operands)
{
	static struct words argv;

	if (operands->count == 0 || strcmp(operands->items[0], "internals") != 0)
		fail_usage(
			"bench takes the word internals; for your own code see <tickprof/bench.h>");
	ARRAY_PUSH(&argv) = find_installed(PROGRAM, ".", "../libexec/tickprof", PKGLIBEXECDIR);
	if (!argv.items[0])
		fail("cannot find " PROGRAM " in " PKGLIBEXECDIR);
	ARRAY_PUSH(&argv) = iterations_word;
	for (size_t at = 1; at < operands->count; at++)
		ARRAY_PUSH(&argv) = operands->items[at];
	ARRAY_PUSH(&argv) = NULL;
	unsetenv("TICKPROF");
	unsetenv("TICKPROF_DELAY");
	execv(argv.items[0], (char **)argv.items);
	fail("cannot run %s: %s", argv.items[0], strerror(errno));
}

const struct command bench_command = {
	.name = "bench",
	.arguments = "internals [OPTION...] [PART...]",
	.summary = "time the profiler's own parts on this machine",
	.details =
		"A PART is frames, sample, unwind, synthesis, tick, flush or start; by default all.",
	.flags = { flags },
	.run = run,
};
