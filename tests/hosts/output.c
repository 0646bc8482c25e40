/* Scenarios in which output is hindered or without end. */
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>

#include "host.h"

/* Does what the test says on standard input, a letter at a time, and answers each. */
SCENARIO(obeys)
{
	TICKPROF_SCOPE("root");
	uint64_t start_ns = now_ns();

	for (int order; (order = getchar()) != EOF;) {
		char name[] = { (char)order, '\0' };

		work_visibly(name);
		tell("result", (uint64_t)-tickprof_flush());
	}
	tell("elapsed_ns", now_ns() - start_ns);
}

/* Sleeps in ever new frames until its standard input ends. Long names fill buffers sooner. */
SCENARIO(streams)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	bool noisy = *argument;
	bool told = false;

	for (uint64_t round = 0; poll(&input, 1, 0) == 0; round++) {
		char text[100] = "serving";

		for (int word = 0; noisy && word < 6; word++)
			snprintf(text + 16 * word, 17, "%016llx",
				 (unsigned long long)tkp_mix(6 * round + (unsigned)word));
		tickprof_label_set("request", text);
		tickprof_push(tickprof_method_register("serve", NULL, 0));
		rest(noisy ? 20 * TKP_US : 50 * TKP_MS);
		tickprof_pop();
		if (!told && stats().losses[TICKPROF_LOSS_SINK] > 0) {
			told = true;
			tell("overflowed", 1);
		}
	}
	tell("stop", (uint64_t)-tickprof_stop());
	tell("samples", stats().samples);
	tell("dropped", stats().dropped_samples);
}

static sem_t sink_released;

static int hang(void *context, const void *chunk, size_t size, unsigned flags)
{
	static bool released;

	(void)flags;
	if (!released)
		sem_wait(&sink_released);
	released = true;
	return write(*(int *)context, chunk, size) == (ssize_t)size ? 0 : -EIO;
}

SCENARIO(stuck_sink)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	static int fd;

	sem_init(&sink_released, 0, 0);
	fd = open("saved", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	opts.sink = hang;
	opts.sink_context = &fd;
	opts.hz = 10000;
	CHECK(tickprof_start(&opts) == 0);
	start_load(1);
	work_visibly("first");
	CHECK(tickprof_flush() == -ETIMEDOUT);
	if (strcmp(argument, "exit") == 0)
		return;
	if (strcmp(argument, "stop") == 0)
		CHECK(tickprof_stop() == -ETIMEDOUT && tickprof_start(&opts) == -EBUSY);
	sem_post(&sink_released);
	UNTIL (tickprof_start(&opts) != -EBUSY)
		rest(TKP_MS);
	work_visibly("recovered");
	stop_load();
	CHECK(tickprof_stop() == 0);
}

SCENARIO(endless_names)
{
	uint64_t resident = status_field("VmRSS");
	uint64_t count = 0;

	UNTIL (stats().losses[TICKPROF_LOSS_NAME] > 0 && thread_cpu_ns() > 1500 * TKP_MS) {
		char text[100];

		for (int level = 0; level < 40; level++) {
			snprintf(text, sizeof text, "%090llu", (unsigned long long)count++);
			tickprof_push(tickprof_method_register(text, NULL, 0));
			tickprof_push(tickprof_method_register("old", NULL,
							       (unsigned)(tkp_mix(count) % 99)));
		}
		tickprof_label_set("request", text);
		tickprof_pop_to(0);
	}
	tell("growth_kib", status_field("VmHWM") - resident);
}
