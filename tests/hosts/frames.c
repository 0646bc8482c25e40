/* Scenarios about what ends up in stacks. */
#include <semaphore.h>
#include <setjmp.h>
#include <ucontext.h>

#include "host.h"

#define STEP_NS (30 * TKP_MS)

SCENARIO(simple)
{
	TICKPROF_SCOPE("outer");
	uint64_t start_ns = now_ns();

	tell("threads", status_field("Threads"));
	for (int round = 0; round < 20; round++) {
		tickprof_label_set("route", "/busy");
		spin_in("busy", 5 * TKP_MS);
		tickprof_label_set("route", NULL);

		TICKPROF_SCOPE("idle");
		rest(5 * TKP_MS);
	}
	tell("elapsed_ns", now_ns() - start_ns);
}

SCENARIO(named)
{
	pthread_setname_np(pthread_self(), "\x1b[31m\xff");
	tickprof_label_set("label", argument);
	spin_in(argument, STEP_NS);
}

static void descend(unsigned levels)
{
	TICKPROF_SCOPE("level");

	if (levels > 1)
		descend(levels - 1);
	else
		spin(STEP_NS);
}

SCENARIO(deep)
{
	TICKPROF_SCOPE("root");

	descend((unsigned)strtoul(argument, NULL, 10) - 1);
	CHECK(tickprof_depth() == 1);
	spin_in("after", STEP_NS);
}

static jmp_buf way_out;

static void leap(void)
{
	TICKPROF_SCOPE("leaper");

	tickprof_push(tickprof_method_register("skipped", NULL, 0));
	longjmp(way_out, 1);
}

static void leap_within_scope(void)
{
	TICKPROF_SCOPE("catcher");

	if (!setjmp(way_out))
		leap();
}

SCENARIO(unbalanced)
{
	tickprof_pop();
	tickprof_pop();
	CHECK(tickprof_depth() == 0);

	TICKPROF_SCOPE("root");
	if (!setjmp(way_out))
		leap();
	tickprof_pop_to(1);
	spin_in("after_pop_to", STEP_NS);
	leap_within_scope();
	spin_in("after_scope", STEP_NS);
	tickprof_push(123456789);
	spin(STEP_NS);
	tickprof_pop();
}

static struct {
	ucontext_t context;
	ucontext_t *caller;
	struct tickprof_fiber *profile;
	char stack[256 * TKP_KIB];
} fiber;

static void switch_profile(struct tickprof_fiber *to)
{
	if (strcmp(argument, "untold") != 0)
		tickprof_fiber_switch(to);
}

static void fiber_main(void)
{
	TICKPROF_SCOPE("fiber");

	tickprof_label_set("task", "fiber");
	for (;;) {
		TICKPROF_SCOPE("turn");

		spin(STEP_NS);
		switch_profile(NULL);
		swapcontext(&fiber.context, fiber.caller);
	}
}

static void *run_fiber(void *unused)
{
	TICKPROF_SCOPE("scheduler");
	ucontext_t here;

	fiber.caller = &here;
	switch_profile(fiber.profile);
	swapcontext(&here, &fiber.context);
	spin_in("between", STEP_NS);
	return unused;
}

SCENARIO(fibers)
{
	CHECK(tickprof_fiber_create(&fiber.profile) == 0);
	getcontext(&fiber.context);
	fiber.context.uc_stack = (stack_t){ .ss_sp = fiber.stack, .ss_size = sizeof fiber.stack };
	makecontext(&fiber.context, fiber_main, 0);
	run_fiber(NULL);
	pthread_join(start_thread(run_fiber, NULL), NULL);
	run_fiber(NULL);
	tickprof_fiber_destroy(fiber.profile);
}

static sem_t arrived;

static void *block_for_good(void *unused)
{
	TICKPROF_SCOPE("stuck");

	tickprof_label_set("job", "forever");
	sem_post(&arrived);
	pause();
	return unused;
}

/* The thread blocks before sampling starts, and the process ends without its exit handlers. */
SCENARIO(blocked)
{
	uint64_t start_ns;

	sem_init(&arrived, 0, 0);
	start_thread(block_for_good, NULL);
	sem_wait(&arrived);
	CHECK(tickprof_start(NULL) == 0);
	start_ns = now_ns();
	UNTIL (stats().chunks >= 5)
		rest(TKP_MS);
	tell("elapsed_ns", now_ns() - start_ns);
	CHECK(tickprof_flush() == 0);
	_exit(0);
}

static void *spin_without_frames(void *name)
{
	pthread_setname_np(pthread_self(), name);
	spin(4 * STEP_NS);
	tickprof_flush();
	return NULL;
}

static void *spin_unseen(void *unused)
{
	spin(4 * STEP_NS);
	return unused;
}

SCENARIO(frameless)
{
	pthread_join(start_thread(spin_without_frames, "plain"), NULL);
	pthread_join(start_thread(spin_unseen, NULL), NULL);
	spin(2 * STEP_NS);
	spin_in("framed", STEP_NS);
	spin(2 * STEP_NS);
}
