/* One pass over the profiles that the user named. */
#include <unistd.h>

#include "common/fail.h"
#include "profile/profile.h"

#define DEFAULT_DIRECTORY "tickprof-data"
#define HOW_TO_PROFILE                                                                             \
	"Use tickprof record -- COMMAND, or set TICKPROF=1 for a program that is linked with "     \
	"libtickprof: it writes to TICKPROF_OUT "                                                  \
	"(default ./" DEFAULT_DIRECTORY ") every TICKPROF_FLUSH (default 5s) and at exit."

struct scan {
	struct profile *profile;
	sample_visitor *visit;
	void *context;
};

static void pass_on_message(void *context, int is_error, const char *message)
{
	(void)context;
	notice("%s%s", is_error ? "" : "warning: ", message);
}

static void take_counters(struct profile *profile, const struct tickprof_record *record)
{
	uint32_t number = profile_import_process(profile, record->process);
	struct process *process = &profile->processes.items[number];
	struct tickprof_counters *sum = &profile->counters;

	profile_import_mappings(profile, record->process, process);
	process->cpu_method = record->process->cpu_method;
	process->median_interval_ns = record->process->median_interval_ns;
	sum->ticks += record->counters->ticks;
	sum->late_ticks += record->counters->late_ticks;
	sum->profiler_cpu_ns += record->counters->profiler_cpu_ns;
	for (int cause = 0; cause < TICKPROF_LOSS_SLOTS; cause++)
		sum->losses[cause] += record->counters->losses[cause];
}

/* A run of samples is uncertain by about one sample, however long it is. */
static void estimate_noise(struct weight *weight, uint64_t period_ns)
{
	for (int clock = 0; clock < CLOCKS; clock++) {
		double ns = (double)weight->ns[clock];

		if (weight->samples != 1)
			ns = weight->samples ? (double)tkp_min(weight->ns[clock], period_ns) : 0;
		weight->squares[clock] = ns * ns;
	}
}

static void take_sample(const struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;
	struct sample sample;
	uint64_t start_ns;

	profile_import_sample(profile, record, &sample);
	estimate_noise(&sample.weight, record->process->period_ns);
	start_ns = tkp_excess(sample.time_ns, sample.weight.ns[CLOCK_WALL]);
	profile->first_ns = profile->last_ns ? tkp_min(profile->first_ns, start_ns) : start_ns;
	profile->last_ns = sample.time_ns;
	weight_add(&profile->threads.items[sample.thread].weight, &sample.weight);
	weight_add(&profile->stacks.nodes.items[sample.stack].self, &sample.weight);
	if (scan->visit)
		scan->visit(scan->context, &sample);
}

static int take_record(void *context, const struct tickprof_record *record)
{
	const struct scan *scan = context;

	if (record->sample)
		take_sample(scan, record);
	else if (record->counters)
		take_counters(scan->profile, record);
	return 0;
}

static struct tickprof_reader *open_reader(const struct words *given)
{
	const char *fallback = DEFAULT_DIRECTORY;
	const char *const *paths = given->count ? given->items : &fallback;
	size_t count = tkp_max(given->count, 1);
	struct tickprof_reader_opts opts = TICKPROF_READER_OPTS_INIT;
	struct tickprof_reader *reader;
	int error;

	opts.log = pass_on_message;
	error = tickprof_reader_open(paths, count, &opts, &reader);
	if (error == -ENOENT)
		fail("nothing has been recorded there. " HOW_TO_PROFILE);
	if (error)
		exit(STATUS_FAILURE);
	if (tickprof_reader_summary_get(reader)->chunks == 0) {
		notice("%s%s: no profile data%s", paths[0], count > 1 ? " and the rest" : "",
		       tickprof_reader_summary_get(reader)->warnings ? " that can be read"
								     : " yet");
		tickprof_reader_close(reader);
		fail(HOW_TO_PROFILE);
	}
	return reader;
}

void profile_scan(struct profile *profile, const struct words *paths, sample_visitor *visit,
		  void *context)
{
	struct tickprof_reader *reader = open_reader(paths);
	struct scan scan = { profile, visit, context };
	int error = tickprof_reader_each(reader, take_record, &scan);

	profile->input = *tickprof_reader_summary_get(reader);
	tickprof_reader_close(reader);
	if (error)
		exit(STATUS_FAILURE);
	for (size_t at = 0; at < profile->threads.count; at++) {
		const struct thread *thread = &profile->threads.items[at];

		weight_add(&profile->processes.items[thread->process].weight, &thread->weight);
		weight_add(&profile->total, &thread->weight);
	}
}

void profile_require_samples(const struct profile *profile)
{
	if (weight_has_time(&profile->total))
		return;
	if (dropped_samples(profile) || profile->input.warnings)
		fail("no samples survived; tickprof info shows what was lost");
	fail("the profile has no samples: the program ended before its first tick. Run it for longer, or raise TICKPROF_HZ.");
}
