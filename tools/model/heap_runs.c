#include "model/heap_runs.h"

/* Bounds the search among processes that have one PID at the same time. */
#define CANDIDATES_MAX 256

bool run_follows(const struct heap_run *run, uint64_t last_flush_ns)
{
	return last_flush_ns <= run->started_ns + CLOCK_SLACK_NS &&
	       last_flush_ns < run->last_flush_ns;
}

static int by_pid_and_start(const void *left, const void *right, void *context)
{
	const struct heap_run *a = (const struct heap_run *)context + *(const uint32_t *)left;
	const struct heap_run *b = (const struct heap_run *)context + *(const uint32_t *)right;

	if (a->host_and_pid != b->host_and_pid)
		return compare_descending(b->host_and_pid, a->host_and_pid);
	if (a->started_ns != b->started_ns)
		return compare_descending(b->started_ns, a->started_ns);
	return compare_descending(b->process, a->process);
}

/* The latest of the same service, or else the latest, since exec may change the service. */
static struct heap_run *find_previous(struct heap_run *runs, const uint32_t *order, size_t place)
{
	const struct heap_run *run = &runs[order[place]];
	struct heap_run *found = NULL;

	for (size_t at = place; at-- > tkp_sat_sub(place, CANDIDATES_MAX);) {
		struct heap_run *other = &runs[order[at]];

		if (other->host_and_pid != run->host_and_pid)
			break;
		if (other->next_run || !run_follows(run, other->last_flush_ns))
			continue;
		if (other->service == run->service)
			return other;
		found = found ? found : other;
	}
	return found;
}

void link_heap_runs(struct heap_run *runs, size_t count)
{
	uint32_t *order = allocate(count, sizeof *order);

	for (uint32_t at = 0; at < count; at++)
		order[at] = at;
	qsort_r(order, count, sizeof *order, by_pid_and_start, runs);
	for (size_t at = 0; at < count; at++) {
		struct heap_run *previous = find_previous(runs, order, at);

		runs[order[at]].first_run = previous ? previous->first_run : order[at];
		if (previous)
			previous->next_run = order[at] + 1;
	}
	free(order);
}
