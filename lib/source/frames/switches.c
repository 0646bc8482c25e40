#include "source/frames/switches.h"

#include "os/perf.h"

/* The only record that the event makes. Its size divides a page, so none wraps. */
struct switch_record {
	struct perf_event_header header;
	uint64_t time_ns;
};

int tkp_switches_open(pid_t tid, void **ring)
{
	struct perf_event_attr attributes = {
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.sample_id_all = 1,
		.context_switch = 1,
	};

	return tkp_perf_map(&attributes, tid, (size_t)getpagesize(), false, ring);
}

void tkp_switches_close(void *ring)
{
	tkp_perf_unmap(ring, (size_t)getpagesize());
}

uint64_t tkp_switches_count(const void *ring)
{
	const struct perf_event_mmap_page *control = ring;

	/* Relaxed: no record is read. */
	return __atomic_load_n(&control->data_head, __ATOMIC_RELAXED) /
	       sizeof(struct switch_record);
}

static const struct switch_record *record_before(const struct perf_event_mmap_page *control,
						 uint64_t position)
{
	const char *data = (const char *)control + control->data_offset;

	return (const struct switch_record *)(data + (position - sizeof(struct switch_record)) %
							     control->data_size);
}

bool tkp_switches_last(const void *ring, struct tkp_switch *last)
{
	const struct perf_event_mmap_page *control = ring;
	/* Pairs with the kernel's barrier before it moves the head. */
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	const struct switch_record *record;

	if (head < sizeof *record)
		return false;
	record = record_before(control, head);
	if (record->header.type != PERF_RECORD_SWITCH)
		return false;
	last->time_ns = record->time_ns;
	if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		last->kind = TKP_SWITCH_IN;
	else if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		last->kind = TKP_SWITCH_PREEMPTED;
	else
		last->kind = TKP_SWITCH_BLOCKED;
	if (last->kind == TKP_SWITCH_IN)
		last->in_ns = last->time_ns;
	else if (head >= 2 * sizeof *record)
		last->in_ns = record_before(control, head - sizeof *record)->time_ns;
	else
		last->in_ns = 0;
	return true;
}
