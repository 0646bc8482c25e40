/* Scenarios with requests. */
#include "host.h"

#define FUNCTION __attribute__((noinline))

FUNCTION static void quick_work(void)
{
	TICKPROF_FUNCTION();

	spin(TKP_MS / 2);
}

FUNCTION static void slow_work(void)
{
	TICKPROF_FUNCTION();

	spin(40 * TKP_MS);
}

/* For each request it prints the least and the most that its latency can be. */
SCENARIO(times_requests)
{
	for (int number = 0; number < 400; number++) {
		uint64_t before_ns = now_ns();
		uint64_t inside_ns;
		char id[16];

		{
			TICKPROF_REQUEST("query");

			inside_ns = now_ns();
			snprintf(id, sizeof id, "trace-%d", number);
			tickprof_request_set_id(tickprof_request_current(), id);
			tickprof_label_set("tenant", number % 100 == 99 ? "large" : "small");
			(number % 100 == 99 ? slow_work : quick_work)();
			tickprof_label_set("tenant", NULL);
			inside_ns = now_ns() - inside_ns;
		}
		printf("%llu %llu\n", (unsigned long long)inside_ns,
		       (unsigned long long)(now_ns() - before_ns));
		spin_in("between", TKP_MS / 4);
	}
}

static struct tickprof_request handed;

static void *finish_handed_request(void *unused)
{
	rest(30 * TKP_MS);
	tickprof_request_resume(handed);
	slow_work();
	tickprof_request_end(handed);
	return unused;
}

SCENARIO(hands_over_requests)
{
	struct tickprof_fiber *fiber;
	struct tickprof_request outer = tickprof_request_begin("outer");

	handed = tickprof_request_begin("handed");
	CHECK(tickprof_request_current().opaque[0] == handed.opaque[0]);
	tickprof_request_queue(handed);
	CHECK(tickprof_request_current().opaque[0] == outer.opaque[0]);
	pthread_join(start_thread(finish_handed_request, NULL), NULL);

	CHECK(tickprof_fiber_create(&fiber) == 0);
	tickprof_fiber_switch(fiber);
	CHECK(!tickprof_request_current().opaque[0]);
	tickprof_request_set_id(tickprof_request_begin("never ends"), "stuck-1");
	tickprof_fiber_switch(NULL);
	CHECK(tickprof_request_current().opaque[0] == outer.opaque[0]);
	rest(20 * TKP_MS);
	tickprof_request_end(outer);
	CHECK(!tickprof_request_current().opaque[0]);
	tickprof_fiber_destroy(fiber);
}

static void *end_handed_request(void *unused)
{
	tickprof_request_end(handed);
	return unused;
}

SCENARIO(has_an_inner_request_ended_elsewhere)
{
	struct tickprof_request outer = tickprof_request_begin("outer");

	handed = tickprof_request_begin("inner");
	pthread_join(start_thread(end_handed_request, NULL), NULL);
	CHECK(tickprof_request_current().opaque[0] == outer.opaque[0]);
	slow_work();
	tickprof_request_end(outer);
}

SCENARIO(leaks_requests)
{
	struct tickprof_request first = tickprof_request_begin("leaked");
	struct tickprof_request next;

	for (int number = 0; number < 16383; number++)
		tickprof_request_queue(tickprof_request_begin("leaked"));
	UNTIL (stats().losses[TICKPROF_LOSS_REQUEST] > 0) {
		rest(100 * TKP_MS);
		tickprof_flush();
	}
	CHECK(tickprof_suspend() == 0 && tickprof_resume() == 0);
	next = tickprof_request_begin("next");
	tickprof_request_set_id(next, "has a record");
	tickprof_request_end(next);
	tickprof_request_end(first);
	CHECK(stats().losses[TICKPROF_LOSS_REQUEST_MISUSE] == 0);
}

SCENARIO(misuses_requests)
{
	struct tickprof_request ended = tickprof_request_begin(NULL);
	struct tickprof_request next;

	tickprof_request_end(ended);
	next = tickprof_request_begin("next");
	tickprof_request_end(ended);
	tickprof_request_queue(ended);
	tickprof_request_resume(ended);
	tickprof_request_set_id(ended, "late");
	tickprof_request_queue(next);
	tickprof_request_queue(next);
	tickprof_request_set_id(next, NULL);
	tickprof_request_end(next);
	tickprof_request_end((struct tickprof_request){ 0 });
	tickprof_request_end((struct tickprof_request){ { UINT64_MAX, UINT64_MAX } });
	tell("misuses", stats().losses[TICKPROF_LOSS_REQUEST_MISUSE]);
}

static void *make_requests(void *count)
{
	char text[32];

	for (size_t number = 0; number < (size_t)count; number++) {
		snprintf(text, sizeof text, "name-%zu", number);
		TICKPROF_REQUEST(number % 2 ? "common" : text);
		tickprof_request_set_id(tickprof_request_current(), text);
		/* More of them never end than there are records. */
		if (number % 10 == 0)
			tickprof_request_queue(tickprof_request_begin("common"));
	}
	return NULL;
}

/* Four threads make so many each, twice. It tells how its memory grew in the second half. */
SCENARIO(floods_with_requests)
{
	void *count = (void *)strtoul(argument, NULL, 10);
	uint64_t before = 0;

	tickprof_request_end(tickprof_request_begin("common"));
	for (int half = 0; half < 2; half++) {
		pthread_t threads[4];

		before = status_field("VmRSS");
		for (size_t at = 0; at < TKP_COUNT(threads); at++)
			threads[at] = start_thread(make_requests, count);
		for (size_t at = 0; at < TKP_COUNT(threads); at++)
			pthread_join(threads[at], NULL);
		tickprof_flush();
	}
	tell("grew_kib", tkp_sat_sub(status_field("VmRSS"), before));
}

SCENARIO(forks_in_a_request)
{
	struct tickprof_request own;
	pid_t child;

	tickprof_request_end(tickprof_request_begin("before"));
	tickprof_request_queue(tickprof_request_begin("queued"));
	own = tickprof_request_begin("forking");
	child = fork();
	tickprof_request_end(own);
	if (child == 0)
		exit(0);
	CHECK(wait_for(child) == 0);
	tell("child", (uint64_t)child);
}
