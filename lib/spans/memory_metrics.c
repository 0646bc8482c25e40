/* The heap, from libtickprof-heap or else from glibc, and the resident size. */
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>

#include "os/sys.h"
#include "spans/metric_set.h"

/* Too large for glibc's per-thread cache, which counts as in use. */
#define PROBE_SIZE 4096

#pragma weak tickprof_abi_heap

static int64_t glibc_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 info = mallinfo2();
#else
	struct mallinfo info = mallinfo();
#endif

	return (int64_t)info.uordblks + (int64_t)info.hblkhd;
}

static int64_t in_use(const struct tkp_heap_counts *counts)
{
	return counts ? __atomic_load_n(&counts->in_use, __ATOMIC_RELAXED) : glibc_in_use();
}

/* The program may have an allocator that neither of them sees. */
static bool sees_allocations(const struct tkp_heap_counts *counts)
{
	int64_t before = in_use(counts);
	void *volatile block = malloc(PROBE_SIZE);
	bool seen = in_use(counts) != before;

	free(block);
	return seen;
}

const char *tkp_heap_metric_open(struct tkp_metric_set *set, struct tkp_span_metric *metric)
{
	if (!set->heap && tickprof_abi_heap) {
		struct tkp_heap_counts *counts = tickprof_abi_heap();

		__atomic_fetch_add(&counts->users, 1, __ATOMIC_RELAXED);
		if (sees_allocations(counts))
			set->heap = counts;
		else
			counts->users--;
	}
	if (set->heap)
		return NULL;
	if (metric->field == TKP_HEAP && sees_allocations(NULL)) {
		metric->state.caveat =
			"of all threads, with the allocator's overhead and caches; link tickprof-heap for exact figures";
		return NULL;
	}
	return tickprof_abi_heap ? "another allocator comes before libtickprof-heap"
				 : "it needs the program to be linked with tickprof-heap";
}

/* At a span's start the peak so far is saved and reset, so that the span measures its own peak. */
void tkp_heap_read(const struct tkp_metric_set *set, const struct tkp_reading *start,
		   struct tkp_reading *reading)
{
	struct tkp_heap_counts *counts = set->heap;
	int64_t *fields = reading->fields;

	fields[TKP_HEAP] = in_use(counts);
	if (!counts)
		return;
	fields[TKP_ALLOCATIONS] = counts->allocations;
	fields[TKP_ALLOCATED] = counts->allocated;
	if (start) {
		fields[TKP_HEAP_PEAK] = counts->peak - start->fields[TKP_HEAP];
		if (start->fields[TKP_HEAP_PEAK] > counts->peak)
			counts->peak = start->fields[TKP_HEAP_PEAK];
	} else {
		fields[TKP_HEAP_PEAK] = counts->peak;
		counts->peak = counts->in_use;
	}
}

const char *tkp_rss_metric_open(struct tkp_metric_set *set)
{
	int fd = tkp_open_at(AT_FDCWD, "/proc/thread-self/statm", O_RDONLY);

	return tkp_handle_hold(&set->statm, fd) ? "/proc/thread-self/statm cannot be opened" : NULL;
}

int64_t tkp_rss_read(struct tkp_metric_set *set)
{
	char text[128] = "";
	const char *resident;

	if (tkp_handle_is_usable(&set->statm))
		tkp_read_text(set->statm.fd, text, sizeof text);
	resident = strchr(text, ' ');
	return resident ? strtoll(resident, NULL, 10) * getpagesize() : TICKPROF_UNAVAILABLE;
}
