/* tickprof ctl: starts and stops sampling in a running process. */
#include <inttypes.h>
#include <stdio.h>

#include "cmd/commands.h"
#include "common/fail.h"
#include "common/text.h"
#include "common/units.h"
#include "ctl/call.h"
#include "settings/settings.h"

static const char *const verbs[] = { [TKP_VERB_STATUS] = "status",
				     [TKP_VERB_START] = "start",
				     [TKP_VERB_STOP] = "stop",
				     [TKP_VERB_FLUSH] = "flush",
				     NULL };

static const char *hz_word;
static bool as_json;

static const struct flag flags[] = {
	{ "hz", 0, "N", "with start: the rate from now on", .value = &hz_word },
	{ "json", 0, NULL, "print the status as JSON", .set = &as_json },
	{ 0 },
};

static uint32_t parse_rate(void)
{
	const struct tkp_setting *setting = tkp_setting_named("hz");
	struct tkp_settings settings = { 0 };

	if (hz_word && !tkp_setting_apply(setting, hz_word, &settings))
		fail_usage("--hz takes %s, not \"%s\"", setting->accepts, hz_word);
	return settings.opts.hz;
}

static void check_result(pid_t pid, const struct tkp_order *order, int result)
{
	if (result == -EALREADY)
		notice("process %d is %s already", pid,
		       order->verb == TKP_VERB_START ? "sampling" : "on standby");
	else if (result == -EPERM)
		fail("process %d lets in only its own user and root", pid);
	else if (result == -ESRCH)
		fail("process %d is on standby; tickprof ctl %d start begins sampling", pid, pid);
	else if (result == -ETIMEDOUT || result == -EBUSY)
		fail("process %d cannot %s: its sink is stuck", pid, verbs[order->verb]);
	else if (result)
		fail("process %d: %s: %s", pid, verbs[order->verb], strerror(-result));
}

static void print_json(pid_t pid, const struct tkp_answer *answer)
{
	printf("{\"pid\":%d,\"running\":%s,\"native\":%s,\"hz\":%u,\"service\":", pid,
	       answer->stats.running ? "true" : "false", answer->native ? "true" : "false",
	       answer->hz);
	print_json_string(stdout, answer->service);
	fputs(",\"out\":", stdout);
	print_json_string(stdout, answer->has_callback ? "" : answer->out);
	printf(",\"samples\":%" PRIu64 ",\"dropped_samples\":%" PRIu64 ",\"bytes\":%" PRIu64
	       ",\"profiler_cpu_ns\":%" PRIu64 "}\n",
	       answer->stats.samples, answer->stats.dropped_samples, answer->stats.bytes,
	       answer->stats.profiler_cpu_ns);
}

static void print_status(pid_t pid, const struct tkp_answer *answer)
{
	print_text(stdout, answer->service);
	printf(" (%d) is %s %s at %u Hz, to ", pid,
	       answer->stats.running ? "sampling" : "on standby, to sample",
	       answer->native ? "native stacks" : "explicit frames", answer->hz);
	print_text(stdout, answer->has_callback ? "a callback of its own" : answer->out);
	printf("\nSo far: %s written, in %s; %s dropped; %s of the profiler's CPU time\n",
	       say_number_of(answer->stats.samples, "sample", "samples").text,
	       say_size(answer->stats.bytes).text, say_count(answer->stats.dropped_samples).text,
	       say_duration(answer->stats.profiler_cpu_ns).text);
}

static int run(const struct words *operands)
{
	struct tkp_order order = { .hz = parse_rate() };
	struct tkp_answer answer;
	uint64_t pid;

	if (operands->count != 2)
		fail_usage("ctl takes a process ID and one of start, stop, flush and status");
	pid = parse_count("PID", operands->items[0]);
	if (pid == 0 || pid > INT_MAX)
		fail_usage("%s is no process ID", operands->items[0]);
	order.verb = (uint32_t)choose("ctl PID", operands->items[1], verbs);
	if (order.hz && order.verb != TKP_VERB_START)
		fail_usage("--hz goes with start");
	call_process((pid_t)pid, &order, &answer);
	check_result((pid_t)pid, &order, answer.result);
	(as_json ? print_json : print_status)((pid_t)pid, &answer);
	return STATUS_OK;
}

const struct command ctl_command = {
	.name = "ctl",
	.arguments = "[OPTION...] PID start|stop|flush|status",
	.summary = "start and stop sampling in a running service",
	.details =
		"The process must run with TICKPROF=standby, or TICKPROF=1 and TICKPROF_CONTROL=1.\n"
		"Only its own user and root are let in.",
	.flags = { flags },
	.run = run,
};
