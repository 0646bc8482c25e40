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
static const char *interval_word;
static bool with_heap, without_heap, with_native, without_native, with_locks, without_locks;
static bool as_json;

static const struct flag flags[] = {
	{ "hz", 0, "N", "with start: the rate from now on", .value = &hz_word },
	{ "native", 0, NULL, "with start: sample native stacks", .set = &with_native },
	{ "no-native", 0, NULL, "with start: sample explicit frames", .set = &without_native },
	{ "heap", 0, NULL, "with start: sample the heap too", .set = &with_heap },
	{ "heap-interval", 0, "SIZE", "the same, with so many bytes between samples",
	  .value = &interval_word },
	{ "no-heap", 0, NULL, "with start: stop sampling the heap", .set = &without_heap },
	{ "locks", 0, NULL, "with start: record contended locks too", .set = &with_locks },
	{ "no-locks", 0, NULL, "with start: stop recording locks", .set = &without_locks },
	{ "json", 0, NULL, "print the status as JSON", .set = &as_json },
	{ 0 },
};

static void parse_setting(const char *flag, const char *word, struct tkp_settings *settings)
{
	const struct tkp_setting *setting = tkp_setting_named(flag);

	if (word && !tkp_setting_apply(setting, word, settings))
		fail_usage("--%s takes %s, not \"%s\"", flag, setting->accepts, word);
}

static enum tickprof_switch switch_of(const char *flag, bool on, bool off)
{
	if (on && off)
		fail_usage("--%s and --no-%s exclude each other", flag, flag);
	return on ? TICKPROF_ON : off ? TICKPROF_OFF : TICKPROF_DEFAULT;
}

static struct tkp_order parse_settings(void)
{
	struct tkp_settings settings = { .opts.heap = switch_of("heap", with_heap || interval_word,
								without_heap) };

	parse_setting("hz", hz_word, &settings);
	parse_setting("heap-interval", interval_word, &settings);
	return (struct tkp_order){ .hz = settings.opts.hz,
				   .native = switch_of("native", with_native, without_native),
				   .heap = settings.opts.heap,
				   .locks = switch_of("locks", with_locks, without_locks) };
}

static uint64_t heap_interval_in(const struct tkp_answer *answer)
{
	return tkp_heap_interval_of(&(struct tickprof_opts){ .heap = answer->heap });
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
	       ",\"profiler_cpu_ns\":%" PRIu64 ",\"heap_interval\":%" PRIu64 ",\"locks\":%s}\n",
	       answer->stats.samples, answer->stats.dropped_samples, answer->stats.bytes,
	       answer->stats.profiler_cpu_ns, heap_interval_in(answer),
	       answer->locks == TICKPROF_ON ? "true" : "false");
}

static void print_status(pid_t pid, const struct tkp_answer *answer)
{
	print_text(stdout, answer->service);
	printf(" (%d) is %s %s at %u Hz", pid,
	       answer->stats.running ? "sampling" : "on standby, to sample",
	       answer->native ? "native stacks" : "explicit frames", answer->hz);
	if (heap_interval_in(answer))
		printf(" and the heap every %s", say_size(heap_interval_in(answer)).text);
	fputs(answer->locks == TICKPROF_ON ? ", with locks, to " : ", to ", stdout);
	print_text(stdout, answer->has_callback ? "a callback of its own" : answer->out);
	printf("\nSo far: %s written, in %s; %s dropped; %s of the profiler's CPU time\n",
	       say_number_of(answer->stats.samples, "sample", "samples").text,
	       say_size(answer->stats.bytes).text, say_count(answer->stats.dropped_samples).text,
	       say_duration(answer->stats.profiler_cpu_ns).text);
}

static int run(const struct words *operands)
{
	struct tkp_order order = parse_settings();
	struct tkp_answer answer;
	uint64_t pid;

	if (operands->count != 2)
		fail_usage("ctl takes a process ID and one of start, stop, flush and status");
	pid = parse_count("PID", operands->items[0]);
	if (pid == 0 || pid > INT_MAX)
		fail_usage("%s is no process ID", operands->items[0]);
	order.verb = (uint32_t)choose("ctl PID", operands->items[1], verbs);
	if ((order.hz || order.native || order.heap || order.locks) && order.verb != TKP_VERB_START)
		fail_usage("--%s goes with start", order.hz	  ? "hz"
						   : order.native ? "native"
						   : order.heap	  ? "heap"
								  : "locks");
	call_process((pid_t)pid, &order, &answer);
	if ((order.native || order.heap || order.locks) && answer.hz && !answer.heap)
		fail("process %d is sampling as before: its libtickprof is too old to switch native stacks, the heap or locks",
		     (pid_t)pid);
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
