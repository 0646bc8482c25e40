/* From the reader's objects to the profile's numbers. Each `user` field holds the number plus one.
 */
#include "profile/profile.h"

static uint32_t import_labels(struct profile *profile, struct tickprof_label_set *set)
{
	if (!set->user) {
		struct label *labels = allocate(set->count, sizeof *labels);

		for (size_t at = 0; at < set->count; at++)
			labels[at] = (struct label){ string_from(set->labels[at].key),
						     string_from(set->labels[at].value) };
		set->user = 1 + intern(&profile->label_sets, labels, set->count * sizeof *labels);
		free(labels);
	}
	return (uint32_t)set->user - 1;
}

uint32_t profile_import_process(struct profile *profile, struct tickprof_process *process)
{
	if (!process->user) {
		uint64_t key[] = { process->start_monotonic_ns,
				   pair_key(process->pid, string_from(process->host)) };
		uint32_t number = intern(&profile->process_keys, key, sizeof key);

		if (number == profile->processes.count)
			ARRAY_PUSH(&profile->processes) = (struct process){
				.pid = process->pid,
				.parent_pid = process->parent_pid,
				.service = string_from(process->service),
				.host = string_from(process->host),
				.program = string_from(process->program),
				.version = string_from(process->version),
				.labels = import_labels(profile, &process->labels),
				.period_ns = process->period_ns,
			};
		process->user = 1 + number;
	}
	return (uint32_t)process->user - 1;
}

static uint32_t import_thread(struct profile *profile, const struct tickprof_record *record)
{
	struct tickprof_thread *thread = record->sample->thread;

	if (!thread->user) {
		uint32_t process = profile_import_process(profile, record->process);
		uint32_t *slot = map_at(&profile->thread_keys, pair_key(process, thread->tid));

		if (!*slot) {
			ARRAY_PUSH(&profile->threads) =
				(struct thread){ .process = process, .tid = thread->tid };
			*slot = (uint32_t)profile->threads.count;
		}
		if (*thread->name)
			profile->threads.items[*slot - 1].name = string_from(thread->name);
		thread->user = *slot;
	}
	return (uint32_t)thread->user - 1;
}

static uint32_t import_function(struct profile *profile, struct tickprof_function *function)
{
	if (!function->user) {
		struct frame frame = {
			.name = string_from(*function->name ? function->name : "[unnamed]"),
			.file = string_from(function->file),
			.line = function->line,
			.kind = function->kind,
		};

		function->user = 1 + intern(&profile->frames, &frame, sizeof frame);
	}
	return (uint32_t)function->user - 1;
}

/* The reader limits depth, and so this recursion. */
static uint32_t import_stack(struct profile *profile, struct tickprof_stack *stack)
{
	if (!stack->user) {
		uint32_t caller = stack->caller ? import_stack(profile, stack->caller) : 0;

		stack->user = 1 + tree_child(&profile->stacks, caller,
					     import_function(profile, stack->function));
	}
	return (uint32_t)stack->user - 1;
}

void profile_import_sample(struct profile *profile, const struct tickprof_record *record,
			   struct sample *sample)
{
	const struct tickprof_sample *source = record->sample;

	sample->time_ns = record->time_ns;
	sample->weight.ns[CLOCK_CPU] = source->cpu_ns;
	sample->weight.ns[CLOCK_WALL] = source->wall_ns;
	sample->weight.samples = source->count;
	sample->thread = import_thread(profile, record);
	sample->stack = import_stack(profile, source->stack);
	sample->labels = import_labels(profile, source->labels);
}

void profile_free(struct profile *profile)
{
	interner_free(&profile->frames);
	tree_free(&profile->stacks);
	interner_free(&profile->label_sets);
	free(profile->processes.items);
	free(profile->threads.items);
	interner_free(&profile->process_keys);
	map_free(&profile->thread_keys);
	*profile = (struct profile){ 0 };
}
