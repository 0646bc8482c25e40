#include "upload/window.h"

#include <inttypes.h>
#include <stdio.h>

#include "export/pprof_writer.h"

#define SAMPLES_MAX 16000
/* Half of the burst that the server's rate limit allows. */
#define PROFILE_MAX TKP_MIB

struct packing {
	const struct window *window;
	const struct profile *profile;
	struct outbox *outbox;
	uint32_t shared;
	enum tkp_metric metric;
};

void window_add(struct window *window, struct series series, const struct sample *sample,
		uint64_t period_ns)
{
	struct tree *cells = &window->cells;
	uint32_t cell = tree_child(cells, tree_child(cells, 0, series.shared), series.own);

	cell = tree_child(cells, cell, sample->stack);
	weight_add(&cells->nodes.items[cell].self, &sample->weight);
	ARRAY_AT(&window->periods_ns, series.shared) = period_ns;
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
	const struct node *nodes = window->cells.nodes.items;
	struct request request = { .time_ns = take_timestamp(packing->outbox, window->start_ns),
				   .metric = packing->metric };
	struct pprof_writer writer = { packing->profile, packing->metric,
				       .period_ns = window->periods_ns.items[packing->shared],
				       .time = { request.time_ns, request.time_ns + WINDOW_NS } };
	struct message pprof;

	for (size_t at = 0; at < count; at++) {
		const struct node *cell = &nodes[cells[at]];
		const struct label *labels;
		size_t label_count =
			profile_labels(packing->profile, nodes[cell->parent].key, &labels);

		pprof_add(&writer, cell->key, &cell->self, labels, label_count);
		request.amount += cell->self.values[packing->metric];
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

static void pack_series(struct packing *packing, const struct node *series)
{
	const struct node *nodes = packing->window->cells.nodes.items;
	struct path cells = { 0 };

	for (uint32_t own = series->first_child; own; own = nodes[own].next_sibling) {
		for (uint32_t at = nodes[own].first_child; at; at = nodes[at].next_sibling) {
			if (nodes[at].self.values[packing->metric])
				ARRAY_PUSH(&cells) = at;
		}
	}
	packing->shared = series->key;
	pack(packing, cells.items, cells.count);
	free(cells.items);
}

void window_pack(struct window *window, const struct profile *profile, struct outbox *outbox)
{
	struct packing packing = { window, profile, .outbox = outbox };
	const struct node *nodes;

	if (window->cells.nodes.count == 0)
		return;
	tree_finish(&window->cells, TKP_METRIC_CPU);
	nodes = window->cells.nodes.items;
	for (uint32_t at = nodes->first_child; at; at = nodes[at].next_sibling) {
		for (packing.metric = 0; packing.metric < TKP_METRICS; packing.metric++)
			pack_series(&packing, &nodes[at]);
	}
	tree_free(&window->cells);
	free(window->periods_ns.items);
	*window = (struct window){ 0 };
}
