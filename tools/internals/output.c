/* Flushing samples, and reading them back. */
#include "internals/output.h"

#include <stdio.h>
#include <sys/mman.h>

#include <tickprof/reader.h>

#include "common/fail.h"

#define NAMES 16
#define DEPTH 8
#define WORK_NS (20 * TKP_MS)

static int file;

static int keep_chunk(void *fd, const void *chunk, size_t size, unsigned flags)
{
	(void)flags;
	return (intptr_t)fd < 0 ? 0 : tkp_write_all((int)(intptr_t)fd, chunk, size);
}

void start_sampling(uint32_t hz, enum tickprof_switch native, int fd)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	int error;

	opts.hz = hz;
	opts.native = native;
	opts.flush_ns = 3600 * TKP_SECOND;
	opts.sink = keep_chunk;
	opts.sink_context = (void *)(intptr_t)fd;
	error = tickprof_start(&opts);
	if (error)
		fail("cannot start sampling: %s", strerror(-error));
}

static uint64_t samples_so_far(void)
{
	struct tickprof_stats stats = TICKPROF_STATS_INIT;

	tickprof_stats_get(&stats);
	return stats.samples;
}

static void work_in_many_stacks(void)
{
	uint64_t end_ns = tkp_now_ns() + WORK_NS;

	for (uint64_t now_ns; (now_ns = tkp_now_ns()) < end_ns;) {
		for (unsigned depth = 0; depth < DEPTH; depth++)
			tickprof_push(tickprof_method_register(
				"frame", NULL,
				depth < DEPTH - 2 ? depth : tkp_mix(now_ns + depth) % NAMES));
		while (tkp_now_ns() < now_ns + 100 * TKP_US)
			continue;
		tickprof_pop_to(0);
	}
}

static double flush_once(struct timing *timing)
{
	uint64_t before = samples_so_far();
	uint64_t start_ns;
	double ns;

	work_in_many_stacks();
	start_ns = tkp_now_ns();
	tickprof_flush();
	ns = ns_since(start_ns);
	timing->units = samples_so_far() - before;
	return ns;
}

static int count_sample(void *count, const struct tickprof_record *record)
{
	*(size_t *)count += record->sample != NULL;
	return 0;
}

static double decode_once(struct timing *timing)
{
	uint64_t start_ns = tkp_now_ns();
	struct tickprof_reader *reader;
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", file);
	if (tickprof_reader_open((const char *[]){ path }, 1, NULL, &reader) != 0)
		fail("cannot read the samples back");
	timing->units = 0;
	tickprof_reader_each(reader, count_sample, &timing->units);
	tickprof_reader_close(reader);
	return ns_since(start_ns);
}

void time_output(void)
{
	file = memfd_create("samples", MFD_CLOEXEC);
	if (file < 0)
		fail("cannot make a file in memory: %s", strerror(errno));
	start_sampling(10000, TICKPROF_OFF, file);
	time_part((struct timing){ .once = flush_once, .unit = "samples" },
		  "a flush, as its caller waits for it");
	tickprof_stop();
	time_part((struct timing){ .once = decode_once, .unit = "samples" },
		  "decoding those flushes");
	close(file);
}
