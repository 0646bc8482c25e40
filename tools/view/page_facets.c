#include "view/page_facets.h"

struct origin origin_of(const struct profile *profile, const struct sample *sample)
{
	const struct known_request *request = sample_request(profile, sample);

	return (struct origin){
		.process = profile->threads.items[sample->thread].process + 1,
		.thread = sample->thread + 1,
		.labels = sample->labels + 1,
		.request_name = request ? request->name + 1 : 0,
		.latency_band = request ? request->band : 0,
		.is_in_request = sample->request != 0,
	};
}

static uint32_t find_value(struct facets *facets, uint32_t facet, uint32_t id)
{
	uint32_t number = map_get(&facets->value_numbers, pair_key(facet, id));
	uint32_t other;

	if (number)
		return number - 1;
	other = id == OTHER_VALUES ? (uint32_t)facets->values.count
				   : find_value(facets, facet, OTHER_VALUES);
	ARRAY_PUSH(&facets->values) = (struct facet_value){ facet, id, other };
	*map_at(&facets->value_numbers, pair_key(facet, id)) = (uint32_t)facets->values.count;
	return (uint32_t)facets->values.count - 1;
}

static void add(struct facets *facets, struct path *values, struct facet facet, uint32_t id)
{
	uint32_t number = intern(&facets->all, &facet, sizeof facet);

	for (size_t at = 0; at < values->count; at++) {
		if (facets->values.items[values->items[at]].facet == number)
			return;
	}
	number = find_value(facets, number, id);
	ARRAY_PUSH(values) = number;
}

/* Where a key comes twice, the one that is added first counts, as in sample_label(). */
static void add_labels(struct facets *facets, const struct profile *profile, uint32_t set,
		       struct path *values)
{
	const struct label *labels;

	for (size_t at = profile_labels(profile, set, &labels); at-- > 0;)
		add(facets, values, (struct facet){ FACET_LABEL, labels[at].key },
		    labels[at].value);
}

/* A choice on the page replaces the command's own filter of that kind, so it must be the narrower.
 * A name may be wider than a filter by ID, and is then not offered. */
void list_facet_values(struct facets *facets, const struct profile *profile,
		       const struct origin *origin, struct path *values)
{
	const struct filter_options *filter;
	const struct process *process;
	const struct thread *thread;

	values->count = 0;
	if (!origin->process)
		return;
	filter = &profile->query->filter;
	process = &profile->processes.items[origin->process - 1];
	thread = origin->thread ? &profile->threads.items[origin->thread - 1] : NULL;
	add(facets, values, (struct facet){ .kind = FACET_HOST }, process->host);
	if (filter->processes.count == 0)
		add(facets, values, (struct facet){ .kind = FACET_SERVICE }, process->service);
	add(facets, values, (struct facet){ .kind = FACET_PROCESS }, origin->process - 1);
	if (thread && filter->threads.count == 0)
		add(facets, values, (struct facet){ .kind = FACET_THREAD_NAME }, thread->name);
	if (thread && thread->tid)
		add(facets, values, (struct facet){ .kind = FACET_THREAD }, origin->thread - 1);
	if (origin->request_name && filter->requests.count == 0)
		add(facets, values, (struct facet){ .kind = FACET_REQUEST },
		    profile->requests.names.items[origin->request_name - 1].text);
	if (origin->labels)
		add_labels(facets, profile, origin->labels - 1, values);
	add_labels(facets, profile, process->labels, values);
}

void facets_free(struct facets *facets)
{
	interner_free(&facets->all);
	free(facets->values.items);
	map_free(&facets->value_numbers);
}
