/* tickprof push: uploads profiles to Grafana Pyroscope, at least once. */
#include <poll.h>
#include <stdio.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "common/units.h"
#include "os/sys.h"
#include "upload/credentials.h"
#include "upload/gather.h"
#include "upload/server.h"

#define BACKOFF_MIN_NS (250 * TKP_MS)
#define BACKOFF_MAX_NS (30 * TKP_SECOND)
#define RETRY_AFTER_MAX_NS (600 * TKP_SECOND)
/* The server accepts times up to ten minutes ahead. A minute is left for clock skew. */
#define AHEAD_MAX_NS (540 * TKP_SECOND)
/* A request that keeps failing may be at fault itself, so a few others get one try each. */
#define FAILURES_IN_A_ROW 6

static bool follow;
static const char *state;
static const char *interval_word = "15s";
static const char *max_age_word = "59m";
static const char *retries_word = "7";

static struct id_labels ids;

static const struct flag flags[] = {
	{ "follow", 'f', NULL, "go on as the profiles grow, until SIGTERM", .set = &follow },
	{ "interval", 0, "TIME", "between rounds of --follow (default: 15s)",
	  .value = &interval_word },
	{ "state", 0, "DIR", "where to remember what was sent", .value = &state },
	{ "max-age", 0, "TIME", "the oldest data that the server takes (default: 59m)",
	  .value = &max_age_word },
	{ "keep-label", 0, "KEY", "send it even if its values look like IDs", .values = &ids.kept },
	{ "retries", 0, "N", "of a request, in one round (default: 7)", .value = &retries_word },
	{ 0 },
};

struct push {
	struct outbox outbox;
	const char *destination;
	uint64_t max_age_ns;
	uint64_t retries;
	uint64_t not_before_ns; /* as the server has asked */
	uint64_t profiles_sent;
	struct weights sent;
	struct weights too_old; /* since it was last reported */
	bool has_lost;
	bool has_refusals;
	bool has_unopened_files;
	struct reply trouble; /* the last that was reported, until a success */
};

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
	(void)number;
	interrupted = true;
}

static void pause_for(uint64_t ns)
{
	struct timespec wait = tkp_timespec(ns);
	sigset_t before;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if (!interrupted)
		ppoll(NULL, 0, &wait, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static uint64_t oldest_ns(const struct push *push)
{
	return tkp_sat_sub(tkp_real_ns(), push->max_age_ns);
}

static void report_trouble(struct push *push, const struct reply *reply)
{
	if (interrupted || strcmp(push->trouble.reason, reply->reason) == 0)
		return;
	push->trouble = *reply;
	notice("%s: %s; %s", push->destination, reply->reason,
	       reply->verdict == TRY_AGAIN ? "trying again"
					   : "check the URL, the credentials and the tenant");
}

static struct reply post_with_retries(struct push *push, const struct request *request,
				      uint64_t retries)
{
	struct message body = outbox_read(&push->outbox, request);
	struct reply reply = { .verdict = TRY_AGAIN };
	uint64_t backoff_ns = BACKOFF_MIN_NS;

	for (uint64_t retry = 0; !interrupted; retry++) {
		reply = server_post(&body);
		push->not_before_ns =
			tkp_now_ns() + tkp_min(reply.retry_after_ns, RETRY_AFTER_MAX_NS);
		if (reply.verdict != TRY_AGAIN || retry == retries)
			break;
		report_trouble(push, &reply);
		pause_for(tkp_max(tkp_sat_sub(push->not_before_ns, tkp_now_ns()),
				  backoff_ns / 2 + tkp_random() % (backoff_ns / 2)));
		backoff_ns = tkp_min(2 * backoff_ns, BACKOFF_MAX_NS);
	}
	free(body.items);
	return reply;
}

static void count_request(struct weights *sum, const struct request *request)
{
	sum->of[group_of(request->metric)].values[slot_of(request->metric)] += request->amount;
}

/* Returns false if the request must stay in the outbox. */
static bool deliver(struct push *push, const struct request *request, unsigned *failures)
{
	struct reply reply;

	if (request->time_ns < oldest_ns(push)) {
		count_request(&push->too_old, request);
		return true;
	}
	if (interrupted || *failures >= FAILURES_IN_A_ROW || tkp_now_ns() < push->not_before_ns ||
	    request->time_ns > tkp_real_ns() + AHEAD_MAX_NS)
		return false;
	reply = post_with_retries(push, request, *failures ? 0 : push->retries);
	if (reply.verdict == TRY_AGAIN || reply.verdict == BAD_SETUP) {
		report_trouble(push, &reply);
		*failures += reply.verdict == TRY_AGAIN ? 1 : FAILURES_IN_A_ROW;
		return false;
	}
	if (reply.verdict == BAD_DATA) {
		notice("%s refused %s of %s from %s, which is dropped: %s", push->destination,
		       say_value(request->metric, request->amount).text,
		       tkp_metrics[request->metric].noun, say_local_time(request->time_ns).text,
		       reply.reason);
		push->has_refusals = true;
	} else {
		push->profiles_sent++;
		count_request(&push->sent, request);
	}
	push->trouble.reason[0] = '\0';
	*failures = 0;
	return true;
}

static void do_round(struct push *push, const struct query *query)
{
	struct outbox *outbox = &push->outbox;
	unsigned failures = 0;
	size_t kept = 0;
	char *too_old;

	push->has_unopened_files =
		!gather(outbox, query, &ids, oldest_ns(push), follow, &push->too_old);
	for (size_t at = 0; at < outbox->waiting.count; at++) {
		/* Adjacent requests have the same labels and tend to fail together, so after a
		 * failure the next one is chosen at random. */
		size_t chosen = at + (failures ? tkp_random() % (outbox->waiting.count - at) : 0);
		struct request request = outbox->waiting.items[chosen];

		outbox->waiting.items[chosen] = outbox->waiting.items[at];
		if (deliver(push, &request, &failures))
			outbox_remove(outbox, &request);
		else
			outbox->waiting.items[kept++] = request;
	}
	outbox->waiting.count = kept;
	if (!weights_have_value(&push->too_old))
		return;
	too_old = describe_sums(&push->too_old, " and ");
	notice("warning: %s are too old for the server (--max-age %s), and were not sent", too_old,
	       max_age_word);
	free(too_old);
	push->too_old = (struct weights){ 0 };
	push->has_lost = true;
}

static int summarise(const struct push *push)
{
	size_t waiting = push->outbox.waiting.count;
	char *sent = describe_sums(&push->sent, ", ");

	notice("sent %s to %s: %s", say_number_of(push->profiles_sent, "profile", "profiles").text,
	       push->destination, sent);
	free(sent);
	if (waiting)
		notice("%s for the next push, in %s%s",
		       say_number_of(waiting, "profile waits", "profiles wait").text,
		       push->outbox.path,
		       push->outbox.waiting.items[0].time_ns > tkp_real_ns() + AHEAD_MAX_NS
			       ? ": the data's time is ahead of this machine's clock"
			       : "");
	if (follow)
		return STATUS_OK;
	return waiting || push->has_refusals || push->has_unopened_files ||
			       (push->has_lost && !push->profiles_sent)
		       ? STATUS_FAILURE
		       : STATUS_OK;
}

static int run(const struct words *given)
{
	static struct push push;
	uint64_t interval_ns = parse_duration("--interval", interval_word);
	const struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
	const struct words fallback = { (const char *[]){ DEFAULT_DIRECTORY }, 1, 1 };
	const struct query query = query_from_flags(given->count ? given : &fallback);
	int status;

	push.max_age_ns = parse_duration("--max-age", max_age_word);
	push.retries = parse_count("--retries", retries_word);
	push.destination = server_open(&interrupted);
	outbox_open(&push.outbox, state, push.destination);
	signal(SIGPIPE, SIG_IGN);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	do_round(&push, &query);
	/* A sidecar gets SIGTERM together with its service. One more round sends the service's last
	 * samples. */
	for (bool last = !follow; !last;) {
		pause_for(interval_ns);
		last = interrupted;
		if (last) {
			interrupted = false;
			push.retries = 0;
		}
		do_round(&push, &query);
	}
	status = summarise(&push);
	outbox_close(&push.outbox);
	id_labels_free(&ids);
	server_close();
	return status;
}

const struct command push_command = {
	.name = "push",
	.arguments = "--url URL [OPTION...] [PATH...]",
	.summary = "upload profiles to Grafana Pyroscope",
	.details =
		"Sends what is new in each PATH (default: tickprof-data), and remembers what the\n"
		"server has acknowledged. Proxies come from https_proxy and its kin.",
	.flags = { server_flags, flags, credential_flags, debug_info_flags },
	.run = run,
};
