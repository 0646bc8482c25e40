/* tickprof record: profiles a program that knows nothing of tickprof. */
#include <unistd.h>

#include "attach/recorder.h"
#include "attach/refusals.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "ftrace/tracer.h"
#include "os/sys.h"
#include "record/attached.h"
#include "record/brief_file.h"
#include "record/child.h"
#include "record/fifo.h"
#include "record/outcome.h"
#include "record/program.h"
#include "record/sanitizers.h"
#include "settings/address.h"
#include "settings/parse.h"
#include "settings/settings.h"
#include "sink/files.h"
#include "sink/prune.h"

#define SETTINGS_MAX 32

/* The defaults of record that differ from the library's. */
static const char *const defaults[][2] = {
	{ "TICKPROF_HZ", "1000" },    { "TICKPROF_FLUSH", "250ms" },   { "TICKPROF_NATIVE", "1" },
	{ "TICKPROF_DEPTH", "1024" }, { "TICKPROF_DISK", "1000000T" },
};

static struct tkp_settings settings;
static struct tkp_settings exported; /* the same, with the directory's absolute path */
static struct words events;
static struct words pid_words;
static const char *duration_word;
static bool is_from_outside;
static bool with_scheduler;
static bool with_heap;
static bool with_locks;
static struct outcome outcome = { .settings = &settings, .notices.is_bounded = true };

static const struct flag own_flags[] = {
	{ "pid", 'p', "PID,...", "record these running processes, in place of a command",
	  .values = &pid_words },
	{ "duration", 0, "TIME", "with --pid: stop after this long (default: at Ctrl-C)",
	  .value = &duration_word },
	{ "outside", 0, NULL,
	  "record the command as --pid would; as root, with the kernel's frames",
	  .set = &is_from_outside },
	{ "heap", 0, NULL, "also sample the heap, for report --metric live", .set = &with_heap },
	{ "sched", 0, NULL, "also record why threads wait, for report --waits",
	  .set = &with_scheduler },
	{ "event", 0, "SYSTEM:NAME", "also record this kernel event; * and ? match in NAME",
	  .values = &events },
	{ 0 },
};

static const char *values[SETTINGS_MAX];
static struct flag flags[SETTINGS_MAX + 1];

__attribute__((constructor)) static void make_flags(void)
{
	static const char *const placeholders[] = {
		[TKP_SETTING_SWITCH] = "0|1",
		[TKP_SETTING_SWITCH_OR_AUTO] = "0|1|auto",
		[TKP_SETTING_COUNT] = "N",
		[TKP_SETTING_RATE] = "N",
		[TKP_SETTING_DURATION] = "TIME",
		[TKP_SETTING_SIZE] = "SIZE",
		[TKP_SETTING_SIGNAL] = "NAME",
		[TKP_SETTING_TEXT] = "NAME",
		[TKP_SETTING_LABELS] = "K=V,...",
		[TKP_SETTING_PLACE] = "DIR",
		[TKP_SETTING_LOG] = "FILE",
		[TKP_SETTING_SHARE] = "SHARE",
		[TKP_SETTING_SWITCH_OR_SIZE] = "SIZE",
	};

	for (size_t at = 0; tkp_setting_table[at].variable; at++) {
		const struct tkp_setting *setting = &tkp_setting_table[at];

		flags[at] =
			(struct flag){ setting->flag, setting->type == TKP_SETTING_PLACE ? 'o' : 0,
				       placeholders[setting->type], setting->meaning,
				       .value = &values[at] };
		if (setting == tkp_setting_named("locks"))
			flags[at] = (struct flag){ setting->flag, 0, NULL, setting->meaning,
						   .set = &with_locks };
	}
}

/* Flags override the environment, which overrides the defaults. Mistakes are caught here, once, and
 * not in each process that the command starts. */
static void load_settings(void)
{
	for (size_t at = 0; tkp_setting_table[at].variable; at++) {
		const struct tkp_setting *setting = &tkp_setting_table[at];
		const char *value = values[at] ? values[at] : getenv(setting->variable);

		for (size_t row = 0; !value && row < TKP_COUNT(defaults); row++)
			value = strcmp(defaults[row][0], setting->variable) == 0 ? defaults[row][1]
										 : NULL;
		if (!tkp_setting_apply(setting, value && *value ? value : setting->fallback,
				       &settings))
			fail_usage("%s%s takes %s, not \"%s\"", values[at] ? "--" : "",
				   values[at] ? setting->flag : setting->variable, setting->accepts,
				   value);
	}
	if (with_locks)
		settings.opts.locks = TICKPROF_ON;
}

static void export_settings(void)
{
	for (size_t at = 0; at < TKP_COUNT(defaults); at++)
		setenv(defaults[at][0], defaults[at][1], 0);
	for (size_t at = 0; tkp_setting_table[at].variable; at++) {
		if (values[at])
			setenv(tkp_setting_table[at].variable, values[at], 1);
	}
	if (with_locks)
		setenv("TICKPROF_LOCKS", "1", 1);
	if (with_heap && !tkp_heap_interval_of(&settings.opts)) {
		settings.opts.heap = TICKPROF_ON;
		setenv("TICKPROF_HEAP", "1", 1);
	}
	setenv("TICKPROF", "1", 1);
	unsetenv(TKP_BRIEF_VARIABLE);
}

/* Children may change directory before they exec, so they are given an absolute path. */
static void make_directory(const char *directory)
{
	int fd = tkp_directory_open(directory);
	char *absolute = fd >= 0 && access(directory, W_OK) == 0 ? realpath(directory, NULL) : NULL;

	if (!absolute)
		fail("cannot write in %s: %s; choose another directory with -o", directory,
		     strerror(fd < 0 ? -fd : errno));
	exported = settings;
	tkp_text_copy(exported.out, sizeof exported.out, absolute);
	free(absolute);
	close(fd);
}

static void export_directory(void)
{
	make_directory(settings.out);
	setenv("TICKPROF_OUT", exported.out, 1);
	/* A cap is for each service's own files, which a shared one would escape. */
	if (settings.opts.disk_bytes >= TKP_DISK_UNLIMITED)
		brief_file_open(&exported);
}

/* The log's path is made absolute too. The file need not exist. */
static void export_log(void)
{
	char *directory;
	char *absolute;

	if (!tkp_log_is_path(settings.log_to) || settings.log_to[0] == '/')
		return;
	directory = getcwd(NULL, 0);
	if (!directory)
		fail("cannot find the directory of %s: %s; give --log an absolute path",
		     settings.log_to, strerror(errno));
	absolute = format_text("%s/%s", directory, settings.log_to);
	setenv("TICKPROF_LOG", absolute, 1);
	free(absolute);
	free(directory);
}

static void export_preload(void)
{
	const char *others = getenv("LD_PRELOAD");
	char *library = preload_library();
	char *list =
		format_text("%s%s%s", others ? others : "", others && *others ? ":" : "", library);

	setenv("LD_PRELOAD", list, 1);
	free(list);
	free(library);
}

static void check_events(void)
{
	const char *obstacle;

	if (with_scheduler) {
		ARRAY_PUSH(&events) = "sched:sched_switch";
		ARRAY_PUSH(&events) = "sched:sched_waking";
	}
	if (events.count && tkp_is_address(settings.out))
		fail_usage("kernel events go to a directory, not to a socket; choose one with -o");
	obstacle = events.count ? tracer_obstacle() : NULL;
	if (obstacle)
		fail("cannot record kernel events: %s", obstacle);
}

static int prepare(void)
{
	if (events.count)
		tracer_open(&events, settings.out);
	return fifo_open(tkp_is_address(settings.out) ? NULL : settings.out, &outcome.notices);
}

static bool poll_recorder(void)
{
	recorder_work();
	return false;
}

static int prepare_recorder(void)
{
	if (events.count)
		tracer_open(&events, settings.out);
	return recorder_open(&exported);
}

static void follow_with_recorder(pid_t child)
{
	recorder_add_child(child);
	if (events.count)
		tracer_follow(child);
}

/* The first option that was given and needs the library inside the process, or NULL. */
static const char *option_for_library(void)
{
	static const char *const names[] = { "heap-interval", "budget", "signal", "perf",
					     "control",	      "delay",	"log" };

	if (with_heap || with_locks)
		return with_heap ? "heap" : "locks";
	for (size_t at = 0; at < TKP_COUNT(names); at++) {
		if (values[tkp_setting_named(names[at]) - tkp_setting_table])
			return names[at];
	}
	return settings.opts.native == TICKPROF_ON ? NULL : "native";
}

static void refuse_option(const char *option, pid_t pid)
{
	bool is_switch = with_heap || with_locks || strcmp(option, "heap-interval") == 0;

	if (is_switch && has_library(pid))
		fail_usage(
			"--%s needs the library inside the process, and %d has it: if it runs with TICKPROF=standby or TICKPROF_CONTROL=1, use tickprof ctl %d start --%s",
			option, pid, pid, strcmp(option, "locks") == 0 ? "locks" : "heap");
	fail_usage(
		"--%s needs the library inside the process, so it does not go with --pid; start the program with tickprof record",
		option);
}

static int run_attached(void)
{
	uint64_t duration_ns = duration_word ? parse_duration("--duration", duration_word) : 0;
	struct pids pids = attachable_pids(&pid_words);

	if (option_for_library())
		refuse_option(option_for_library(), pids.items[0]);
	if (tkp_is_address(settings.out))
		fail_usage(
			"record --pid writes to a directory, not to a socket; choose one with -o");
	make_directory(settings.out);
	hold_signals();
	if (events.count)
		tracer_open(&events, settings.out);
	outcome.is_from_outside = true;
	outcome.start_ns = tkp_real_ns();
	outcome.child.elapsed_ns = record_attached(&exported, &pids, duration_ns, events.count > 0,
						   outcome.cache_bytes);
	if (events.count)
		tracer_close();
	outcome_print(&outcome);
	free(pids.items);
	return STATUS_OK;
}

static struct approach choose_approach(const char *program)
{
	struct approach approach = approach_to(program);
	const char *refusal = NULL;

	if (is_from_outside && approach.way == RECORD_INSIDE)
		approach = (struct approach){ RECORD_FROM_OUTSIDE, "was given with --outside" };
	if (approach.way == RECORD_FROM_OUTSIDE)
		refusal = tkp_is_address(settings.out) ? "that needs a directory for -o"
						       : refusal_by_seccomp();
	if (refusal) {
		notice("%s %s, and cannot be recorded from outside: %s. Running it as it is.",
		       program, approach.reason, refusal);
		approach.way = RECORD_NOT_AT_ALL;
	} else if (approach.way == RECORD_NOT_AT_ALL) {
		notice("%s %s. Running it as it is.", program, approach.reason);
	} else if (approach.way == RECORD_FROM_OUTSIDE && option_for_library()) {
		notice("%s %s, so it is recorded from outside, without --%s, which needs the library inside it",
		       program, approach.reason, option_for_library());
	} else if (approach.way == RECORD_FROM_OUTSIDE && !is_from_outside) {
		notice("%s %s, so it is recorded from outside", program, approach.reason);
	}
	return approach;
}

/* Nothing is exported to a command that is recorded from outside, so no process is recorded twice.
 */
static struct child_end run_from_outside(char *const *argv)
{
	struct child_hooks hooks = { prepare_recorder, poll_recorder, follow_with_recorder,
				     events.count ? tracer_poll : NULL };
	struct child_end end;

	make_directory(settings.out);
	outcome.is_from_outside = true;
	end = run_child(argv, &hooks);
	close_recorder(outcome.cache_bytes);
	return end;
}

static struct child_end run_preloaded(char *const *argv)
{
	static const struct child_hooks plain = { .prepare = prepare, .read = fifo_drain };
	static const struct child_hooks tracing = { prepare, fifo_drain, tracer_follow,
						    tracer_poll };
	struct child_end end;

	export_settings();
	if (!tkp_is_address(settings.out))
		export_directory();
	export_log();
	export_preload();
	export_sanitizer_options();
	end = run_child(argv, events.count ? &tracing : &plain);
	fifo_close();
	brief_file_close();
	return end;
}

static int run(const struct words *command)
{
	enum recording_way way;
	char **argv;

	if (command->count == 0 && pid_words.count == 0)
		fail_usage(
			"record needs a command or a process: tickprof record -- COMMAND..., or tickprof record -p PID");
	if (command->count && (pid_words.count || duration_word))
		fail_usage(
			"--%s is for running processes, and does not go with a command (\"%s\"); put commas between several IDs",
			pid_words.count ? "pid" : "duration", command->items[0]);
	load_settings();
	outcome.cache_bytes = chosen_cache_bytes();
	outcome.with_scheduler = with_scheduler;
	check_events();
	if (pid_words.count)
		return run_attached();
	way = choose_approach(command->items[0]).way;
	argv = memcpy(allocate(command->count + 1, sizeof *argv), command->items,
		      command->count * sizeof *argv);
	outcome.expects_samples = way != RECORD_NOT_AT_ALL;
	outcome.start_ns = tkp_real_ns();
	outcome.child = way == RECORD_FROM_OUTSIDE ? run_from_outside(argv) : run_preloaded(argv);
	if (events.count)
		tracer_close();
	free(argv);
	if (outcome.child.started)
		outcome_print(&outcome);
	notices_free(&outcome.notices);
	return outcome.child.status;
}

const struct command record_command = {
	.name = "record",
	.arguments = "[OPTION...] -- COMMAND... | [OPTION...] -p PID,...",
	.summary = "profile a program without changing it",
	.details =
		"Runs COMMAND with native stacks sampled on every thread, in its children too, and exits\n"
		"with its status. Most options stand for TICKPROF_ variables. Here the defaults are\n"
		"--hz 1000, --flush 250ms, --native 1 and --depth 1024, and no file is removed.\n"
		"With -p it records running processes from outside, and never stops or signals them.",
	.flags = { flags, own_flags },
	.runs_program = true,
	.run = run,
};
