#include "model/profile.h"

#include <tickprof/reader.h>

#include "model/debug_info.h"
#include "model/filter.h"
#include "model/request_filter.h"

#define CACHED_NAMES_MAX 200000

static const struct cpu_method cpu_methods[] = {
	[TICKPROF_CPU_UNKNOWN] = { "unknown", "an unknown method" },
	[TICKPROF_CPU_CLOCKS] = { "clocks", "thread clocks (portable)" },
	[TICKPROF_CPU_SWITCH_EVENTS] = { "perf_switches", "thread clocks with perf_event_open" },
	[TICKPROF_CPU_TASK_CLOCK] = { "perf_task_clock",
				      "native samples on perf_event_open's task clock" },
	[TICKPROF_CPU_TIMERS] = { "cpu_timers", "native samples on CPU timers" },
	[TICKPROF_CPU_TASK_CLOCK_AND_TIMERS] = { "perf_task_clock_and_cpu_timers",
						 "native samples on the task clock and on CPU timers" },
	[TICKPROF_CPU_SWITCH_EVENTS_AND_CLOCKS] = { "perf_switches_and_clocks",
						    "thread clocks, with perf_event_open for some threads only" },
};

const struct cpu_method *cpu_method(uint32_t number)
{
	return number < TKP_COUNT(cpu_methods) ? &cpu_methods[number] : NULL;
}

bool has_cpu_timers(const struct process *process)
{
	return process->cpu_method == TICKPROF_CPU_TIMERS ||
	       process->cpu_method == TICKPROF_CPU_TASK_CLOCK_AND_TIMERS;
}

bool has_native_samples(const struct process *process)
{
	return has_cpu_timers(process) || process->cpu_method == TICKPROF_CPU_TASK_CLOCK ||
	       process->wall_period_ns > process->period_ns;
}

uint64_t cpu_resolution_ns(const struct process *process)
{
	return tkp_max(process->period_ns, has_cpu_timers(process) ? KERNEL_TICK_NS : 0);
}

const struct label *sample_label(const struct profile *profile, const struct sample *sample,
				 string_id key)
{
	uint32_t process = profile->threads.items[sample->thread].process;
	uint32_t sets[] = { sample->labels, profile->processes.items[process].labels };

	for (size_t set = 0; set < TKP_COUNT(sets); set++) {
		const struct label *labels;

		for (size_t at = profile_labels(profile, sets[set], &labels); at-- > 0;) {
			if (labels[at].key == key)
				return &labels[at];
		}
	}
	return NULL;
}

const struct process *main_process(const struct profile *profile)
{
	const struct process *best = NULL;

	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if ((!best || process->weight.samples > best->weight.samples) &&
		    filter_takes_process(&profile->query->filter, process))
			best = process;
	}
	return best;
}

struct metric_list metrics_in(const struct profile *profile)
{
	struct metric_list list = all_metrics(profile->heap.is_present);

	if (locks_are_present(&profile->locks)) {
		list.items[list.count++] = TKP_METRIC_LOCK_WAIT;
		list.items[list.count++] = TKP_METRIC_LOCK_HOLD;
	}
	return allowed_metrics(&profile->query->filter, list);
}

void profile_free(struct profile *profile)
{
	interner_free(&profile->frames);
	tree_free(&profile->stacks);
	interner_free(&profile->label_sets);
	interner_free(&profile->modules);
	for (size_t at = 0; at < profile->processes.count; at++)
		free(profile->processes.items[at].mappings.items);
	free(profile->first_mappings.items);
	free(profile->processes.items);
	free(profile->threads.items);
	interner_free(&profile->process_keys);
	map_free(&profile->latest_threads);
	map_free(&profile->named_threads);
	map_free(&profile->known.names);
	free(profile->known.stacks);
	heap_free(&profile->heap);
	requests_free(&profile->requests);
	locks_free(&profile->locks);
	notices_free(&profile->notices);
	*profile = (struct profile){ 0 };
}

void trim_name_caches(struct symbolizer *symbolizer)
{
	if (string_count() <= CACHED_NAMES_MAX)
		return;
	symbolizer_clear(symbolizer);
	strings_forget();
}
