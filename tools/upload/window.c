#include "upload/window.h"

#include <inttypes.h>
#include <stdio.h>

#include "export/pprof_writer.h"

#define SAMPLES_MAX 16000
/* Half of the burst that the server's rate limit allows. */
#define PROFILE_MAX TKP_MIB

struct packing {
	const struct window *window;
	const struct window_group *group;
	const struct profile *profile;
	struct outbox *outbox;
	uint32_t shared;
	enum tkp_metric metric;
};

void window_add(struct window *window, enum tkp_metric_group group, struct series series,
		const struct sample *sample, uint64_t period)
{
	struct tree *cells = &window->groups[group].cells;
	uint32_t cell = tree_child(cells, tree_child(cells, 0, series.shared), series.own);

	cell = tree_child(cells, cell, sample->stack);
	tree_add(cells, cell, &sample->weight);
	ARRAY_AT(&window->groups[group].periods, series.shared) = period;
	ARRAY_AT(&window->groups[group].processes, series.shared) = series.process;
}

/* The server treats profiles with the same labels and millisecond as duplicates, so each gets a
 * millisecond of its own. */
static uint64_t take_timestamp(struct outbox *outbox, uint64_t start_ns)
{
	for (;; start_ns += WINDOW_NS) {
		struct mark *taken = mark_at(&outbox->windows, start_ns);

		taken->time_ns = start_ns + WINDOW_NS;
		if (taken->count < WINDOW_NS / TKP_MS)
			return start_ns + taken->count++ * TKP_MS;
	}
}

static void put_label(struct message *series, const char *name, const char *value)
{
	struct message pair = { 0 };

	put_bytes(&pair, 1, name, strlen(name));
	put_bytes(&pair, 2, value, strlen(value));
	put_message(series, 1, &pair);
}

static void post(const struct packing *packing, struct request request, struct message pprof)
{
	struct message body = { 0 };
	struct message series = { 0 };
	struct message raw_sample = { 0 };
	const struct label *labels;
	size_t count = profile_labels(packing->profile, packing->shared, &labels);
	char uploader[17];

	snprintf(uploader, sizeof uploader, "%016" PRIx64, packing->outbox->uploader);
	put_label(&series, "__name__", tkp_metrics[packing->metric].pyroscope_name);
	put_label(&series, "uploader", uploader);
	for (size_t at = 0; at < count; at++)
		put_label(&series, string_text(labels[at].key), string_text(labels[at].value));
	put_message(&raw_sample, 1, &pprof);
	put_message(&series, 2, &raw_sample);
	put_message(&body, 1, &series);
	outbox_add(packing->outbox, request, &body);
	free(body.items);
}

/* False if the profile would be too large. */
static bool pack_whole(const struct packing *packing, const uint32_t *cells, size_t count)
{
	const struct window *window = packing->window;
	const struct node *nodes = packing->group->cells.nodes.items;
	struct request request = { .time_ns = take_timestamp(packing->outbox, window->start_ns),
				   .metric = packing->metric };
	struct pprof_writer writer = {
		packing->profile,
		pprof_types(packing->metric),
		packing->metric,
		.process = &packing->profile->processes
				    .items[packing->group->processes.items[packing->shared]],
		.period = packing->group->periods.items[packing->shared],
		.time = { request.time_ns, request.time_ns + WINDOW_NS }
	};
	struct message pprof;

	for (size_t at = 0; at < count; at++) {
		const struct node *cell = &nodes[cells[at]];
		const struct label *labels;
		size_t label_count =
			profile_labels(packing->profile, nodes[cell->parent].key, &labels);
		struct weights weights = { 0 };

		weights.of[group_of(packing->metric)] =
			*tree_self(&packing->group->cells, cells[at]);
		pprof_add(&writer, cell->key, &weights, labels, label_count);
		request.amount += weights_value(&weights, packing->metric);
	}
	pprof = pprof_finish(&writer);
	if (pprof.count > PROFILE_MAX && count > 1) {
		free(pprof.items);
		return false;
	}
	post(packing, request, gzip_message(pprof));
	return true;
}

static void pack(const struct packing *packing, const uint32_t *cells, size_t count)
{
	if (count == 0 || (count <= SAMPLES_MAX && pack_whole(packing, cells, count)))
		return;
	pack(packing, cells, count / 2);
	pack(packing, cells + count / 2, count - count / 2);
}

static void pack_series(struct packing *packing, uint32_t series)
{
	const struct tree *tree = &packing->group->cells;
	struct path cells = { 0 };

	TREE_EACH_CHILD (own, tree, series) {
		TREE_EACH_CHILD (at, tree, own) {
			if (tree_self(tree, at)->values[slot_of(packing->metric)])
				ARRAY_PUSH(&cells) = at;
		}
	}
	packing->shared = tree->nodes.items[series].key;
	pack(packing, cells.items, cells.count);
	free(cells.items);
}

/* A count goes in one profile with its bytes. */
static void pack_group(struct packing *packing, enum tkp_metric_group group)
{
	TREE_EACH_CHILD (at, &packing->group->cells, 0) {
		for (packing->metric = 0; packing->metric < TKP_METRICS; packing->metric++) {
			if (group_of(packing->metric) == group &&
			    tkp_metrics[packing->metric].unit != TKP_UNIT_COUNT)
				pack_series(packing, at);
		}
	}
}

void window_pack(struct window *window, const struct profile *profile, struct outbox *outbox)
{
	for (enum tkp_metric_group number = 0; number < TKP_GROUPS; number++) {
		struct window_group *group = &window->groups[number];

		if (group->cells.nodes.count == 0)
			continue;
		tree_finish(&group->cells, TKP_METRIC_CPU);
		pack_group(&(struct packing){ window, group, profile, .outbox = outbox }, number);
		tree_free(&group->cells);
		free(group->periods.items);
		free(group->processes.items);
	}
	*window = (struct window){ 0 };
}
