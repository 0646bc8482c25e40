#include "timer/switches.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <time.h>

#include "base/sys.h"

/* The only record that the event makes. Its size divides a page, so none wraps. */
struct switch_record {
	struct perf_event_header header;
	uint64_t time_ns;
};

static size_t ring_size(void)
{
	return 2 * (size_t)getpagesize();
}

int tkp_switches_open(pid_t tid, const void **ring)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof attributes,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.context_switch = 1,
		.watermark = 1,
		.wakeup_watermark = UINT32_MAX,
	};
	int fd = (int)TKP_SYS(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	void *memory;
	int error;

	if (fd < 0)
		return fd;
	/* A read-only mapping is what makes the kernel overwrite. It keeps the event alive. */
	memory = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);
	error = memory == MAP_FAILED ? -errno : 0;
	tkp_close(fd);
	if (!error)
		*ring = memory;
	return error;
}

void tkp_switches_close(const void *ring)
{
	munmap((void *)ring, ring_size());
}

bool tkp_switches_last(const void *ring, struct tkp_switch *last)
{
	const struct perf_event_mmap_page *control = ring;
	/* Pairs with the kernel's barrier before it moves the head. */
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	const struct switch_record *record;

	if (head < sizeof *record)
		return false;
	record = (const struct switch_record *)((const char *)ring + control->data_offset +
						(head - sizeof *record) % control->data_size);
	if (record->header.type != PERF_RECORD_SWITCH)
		return false;
	last->time_ns = record->time_ns;
	if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		last->kind = TKP_SWITCH_IN;
	else if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		last->kind = TKP_SWITCH_PREEMPTED;
	else
		last->kind = TKP_SWITCH_BLOCKED;
	return true;
}
