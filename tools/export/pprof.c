/* One gzipped pprof profile, with the labels, the thread, the process, the service and the host as
 * tags. */
#include "export/formats.h"
#include "export/pprof_writer.h"
#include "model/request_filter.h"
#include "model/runs.h"

/* The tree has threads, below them label sets, and below those stacks. */
static void add_to_cell(void *context, const struct sample *sample)
{
	struct tree *cells = context;
	uint32_t cell = tree_child(cells, tree_child(cells, 0, sample->thread), sample->labels);

	cell = tree_child(cells, cell, sample->stack);
	tree_add(cells, cell, &sample->weight);
}

static void write_sample(struct pprof_writer *writer, const struct sample *sample,
			 const struct weights *weights)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	const struct process *process = &profile->processes.items[thread->process];
	const struct label own[] = { { string_from("thread"), thread->name },
				     { string_from("service"), process->service },
				     { string_from("host"), process->host },
				     { string_from("process"),
				       process_title(profile, thread->process) } };
	uint32_t sets[] = { sample->labels, process->labels };
	ARRAY(struct label) tags = { 0 };

	for (size_t set = 0; set < TKP_COUNT(sets); set++) {
		const struct label *labels;

		for (size_t at = profile_labels(profile, sets[set], &labels); at-- > 0;) {
			if (sample_label(profile, sample, labels[at].key) == &labels[at] &&
			    (set == 0 || sets[0] != sets[1]))
				ARRAY_PUSH(&tags) = labels[at];
		}
	}
	for (size_t at = 0; at < TKP_COUNT(own); at++) {
		if (!sample_label(profile, sample, own[at].key))
			ARRAY_PUSH(&tags) = own[at];
	}
	pprof_add(writer, sample->stack, weights, tags.items, tags.count);
	free(tags.items);
}

static void write_times(struct pprof_writer *writer, const struct tree *cells)
{
	writer->types = pprof_types(writer->metric);
	writer->with_counts = is_time_metric(writer->metric);
	writer->period = writer->with_counts ? main_process(writer->profile)->period_ns : 1;
	for (uint32_t at = 0; at < cells->nodes.count; at++) {
		const struct node *cell = &cells->nodes.items[at];
		const struct node *set = &cells->nodes.items[cell->parent];
		struct weights weights = { 0 };

		weights.of[group_of(writer->metric)] = *tree_self(cells, at);
		if (weights_value(&weights, writer->metric))
			write_sample(
				writer,
				&(struct sample){ .stack = cell->key,
						  .thread = cells->nodes.items[set->parent].key,
						  .labels = set->key },
				&weights);
	}
}

/* Go's four types. It has none for the peak, which is given as what was in use at that moment. */
static void write_heap(struct pprof_writer *writer)
{
	const struct heap *heap = &writer->profile->heap;

	writer->types = (struct metric_list){ { TKP_METRIC_ALLOC_COUNT, TKP_METRIC_ALLOC,
						TKP_METRIC_LIVE_COUNT, TKP_METRIC_LIVE },
					      4 };
	writer->types = allowed_metrics(&writer->profile->query->filter, writer->types);
	writer->period = heap->interval.most;
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];
		struct sample sample = heap_sample(heap, cell, TKP_GROUP_LIVE);
		struct weights weights = cell->weights;

		if (writer->metric == TKP_METRIC_PEAK)
			weights.of[TKP_GROUP_LIVE] = weights.of[TKP_GROUP_PEAK];
		weights.of[TKP_GROUP_PEAK] = (struct weight){ 0 };
		if (cell->is_taken && weights_have_value(&weights))
			write_sample(writer, &sample, &weights);
	}
}

bool export_pprof(struct export_job *job, struct error *error)
{
	const struct profile *profile = &job->profile;
	bool is_of_heap = is_heap_metric(job->metric);
	struct pprof_writer writer = { .profile = profile, .metric = job->metric };
	struct tree cells = { 0 };
	struct message packed;

	job->profile.wants_addresses = true;
	if (!profile_load(&job->profile, is_of_heap ? NULL : add_to_cell, &cells, error)) {
		tree_free(&cells);
		return false;
	}
	writer.process = main_process(profile);
	writer.time = (struct span){ profile->first_ns, profile->last_ns };
	if (is_of_heap)
		write_heap(&writer);
	else
		write_times(&writer, &cells);
	packed = gzip_message(pprof_finish(&writer));
	fwrite(packed.items, 1, packed.count, job->out);
	free(packed.items);
	tree_free(&cells);
	return true;
}
