/* Making the records that describe a process: its threads with their names, and its mappings with
 * their build IDs. */
#include <stdio.h>

#include "internals/pipeline.h"

#define THREADS 10

static void add_thread(void *records, pid_t tid)
{
	struct tkp_estimator *estimator = &pipeline->estimator;
	struct tkp_thread *thread = tkp_estimator_add_thread(estimator, tid);
	char name[TKP_THREAD_NAME_SIZE];

	if (!thread || !tkp_estimator_reserve(estimator) ||
	    !tkp_target_thread_name(pipeline->target, tid, name))
		return;
	tkp_thread_rename(thread, name);
	tkp_times_of(estimator, thread)->life = TKP_LIFE_FINISHED;
	tkp_encoder_add(&encoder, estimator,
			tkp_estimator_add_marker(estimator, thread, TKP_MARKER_NO_FRAME, 0, 0));
	++*(size_t *)records;
}

/* The library does not record data mappings. perf can, so this measures what the same would
 * cost. */
static size_t add_data_mappings(void)
{
	struct tkp_output *out = &encoder.sections[TKP_DEFINITIONS];
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t records = 0;
	char line[4096];

	while (maps && fgets(line, sizeof line, maps) && tkp_output_room(out) > 2 * sizeof line) {
		char *at;
		uint64_t start = strtoull(line, &at, 16);
		uint64_t stop = strtoull(at + 1, &at, 16);

		if (at[strlen(" rw")] == 'x')
			continue;
		tkp_put_number(out, start);
		tkp_put_number(out, stop - start);
		tkp_put_number(out, strtoull(at + strlen(" rwxp"), &at, 16));
		tkp_put_text(out, at + strcspn(at, "/["));
		records++;
	}
	if (maps)
		fclose(maps);
	return records;
}

static double synthesize(struct timing *timing)
{
	static const struct tkp_process process = { .service = "", .labels = "" };
	struct tkp_modules *modules = &pipeline->captures->unwinder.modules;
	uint64_t start_ns = tkp_now_ns();
	double ns;

	tkp_encoder_begin(&encoder, &process, &(struct tkp_timing){ 0 });
	find_modules();
	tkp_encoder_add_mappings(&encoder, modules);
	timing->units = modules->count + (timing->size ? add_data_mappings() : 0);
	tkp_task_list(add_thread, &timing->units);
	ns = ns_since(start_ns);
	tkp_modules_forget(modules, UINT64_MAX);
	tkp_estimator_next_window(&pipeline->estimator);
	return ns;
}

void time_synthesis(void)
{
	struct timing timing = { synthesize,   false,
				 true,	       begin_with_native_stacks,
				 end_pipeline, .unit = "records" };

	if (!native_is_possible("synthesis"))
		return;
	park_threads(THREADS);
	time_part(timing, "synthesis of threads and mappings");
	timing.size = true;
	time_part(timing, "the same with data mappings");
	park_threads(0);
}
