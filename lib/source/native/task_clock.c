#include "source/native/task_clock.h"

#include "capture/capture.h"
#include "os/perf.h"
#include "os/safe_read.h"
#include "runtime/cost.h"
#include "runtime/counters.h"
#include "source/native/cpu_timer.h"
#include "source/native/items.h"

/* The kernel's interrupt and its copy of the stack, which no clock of ours sees. */
#define SAMPLE_COST_NS (40 * TKP_US)

struct sample_start {
	struct perf_event_header header;
	uint64_t time_ns;
	uint64_t abi; /* if it is none, the rest is absent */
	uint64_t registers[TKP_REGISTERS];
	uint64_t stack_room; /* then the stack, and then how much of it was copied */
};

struct record_start {
	struct perf_event_header header;
	uint64_t time_ns;    /* if it tells of throttling */
	uint64_t lost_count; /* if it tells of a loss */
};

int tkp_task_clock_open(struct tkp_task_clock *ring, pid_t tid, uint64_t period_ns, size_t size,
			bool user_only)
{
	struct perf_event_attr attributes = tkp_task_clock_event(period_ns, size, user_only);

	*ring = (struct tkp_task_clock){ .size = size,
					 .wanted_size = size,
					 .period_ns = period_ns };
	return tkp_perf_map(&attributes, tid, size, true, &ring->memory);
}

void tkp_task_clock_close(struct tkp_task_clock *ring)
{
	tkp_perf_unmap(ring->memory, ring->size);
	ring->memory = NULL;
}

static void read_ring(const struct perf_event_mmap_page *control, uint64_t position, void *to,
		      size_t size)
{
	const char *data = (const char *)control + control->data_offset;
	size_t offset = position % control->data_size;
	size_t first = tkp_min(size, control->data_size - offset);

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

static void report_lost(const struct tkp_task_clock *ring, pid_t tid, uint64_t count)
{
	if (count == 0)
		return;
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, count);
	tkp_queue_post(tkp_on_cpu_lost, tid, tkp_now_ns(), count * ring->period_ns);
}

static void want_room_for(struct tkp_task_clock *ring, size_t stack_size)
{
	while (ring->wanted_size < TKP_TASK_RING_MAX &&
	       tkp_task_clock_event(0, ring->wanted_size, false).sample_stack_user < stack_size)
		ring->wanted_size *= 2;
}

/* The kernel's copy ends at a page that was never touched, as in a large buffer. Reading the page
 * maps the shared page of zeros there, which costs no memory and lets the next copy through. */
static void map_untouched_pages(uint64_t sp, uint64_t copied, uint64_t top)
{
	uint64_t end = tkp_min(top, sp + TKP_STACK_COPY_MAX);
	char byte;

	for (uint64_t at = sp + copied; at < end && tkp_safe_read(&byte, at, 1); at += TKP_PAGE_MIN)
		continue;
}

static void take_sample(struct tkp_task_clock *ring, uint64_t position, pid_t tid,
			uint64_t tcb_addr)
{
	const struct perf_event_mmap_page *control = ring->memory;
	struct sample_start start;
	struct tkp_capture *capture;
	struct tkp_item *item;
	uint64_t copied = 0;
	uint64_t top;
	uint64_t sp;

	read_ring(control, position, &start, sizeof start);
	if (start.abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	position += sizeof start;
	if (start.stack_room)
		read_ring(control, position + start.stack_room, &copied, sizeof copied);
	sp = start.registers[tkp_perf_register_place(TKP_REG_SP)];
	top = tkp_stack_top(sp, tcb_addr);
	want_room_for(ring, tkp_stack_copy_size(sp, top));
	/* The kernel goes on past the top, into the environment or whatever is mapped there. */
	copied = tkp_min(copied, tkp_stack_copy_size(sp, top));
	item = tkp_capture_reserve(tkp_on_cpu_capture, tid, start.time_ns, NULL, copied);
	if (!item) {
		report_lost(ring, tid, 1);
		return;
	}
	item->value = ring->period_ns;
	capture = tkp_item_body(item);
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		tkp_register_set(&capture->registers, number,
				 start.registers[tkp_perf_register_place(number)]);
	capture->in_kernel =
		(start.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	capture->stack_bytes = (uint32_t)copied;
	read_ring(control, position, tkp_capture_stack(capture), copied);
	if (copied < start.stack_room)
		map_untouched_pages(sp, copied, top);
	tkp_queue_commit(item);
}

bool tkp_task_clock_drain(struct tkp_task_clock *ring, pid_t tid, uint64_t tcb_addr)
{
	struct perf_event_mmap_page *control = ring->memory;
	/* Pairs with the kernel's barrier before it moves the head. */
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = control->data_tail;
	bool was_throttled = false;

	if (tail == head)
		return false;
	while (tail < head) {
		struct record_start record;

		read_ring(control, tail, &record, sizeof record);
		if (record.header.type == PERF_RECORD_SAMPLE) {
			take_sample(ring, tail, tid, tcb_addr);
			tkp_cost_in_host_thread(TKP_RATE_CPU, SAMPLE_COST_NS);
		} else if (record.header.type == PERF_RECORD_LOST) {
			report_lost(ring, tid, record.lost_count);
		} else if (record.header.type == PERF_RECORD_THROTTLE) {
			ring->throttled_ns = record.time_ns;
			was_throttled = true;
		} else if (record.header.type == PERF_RECORD_UNTHROTTLE && ring->throttled_ns) {
			/* It lasts until the kernel's next tick, or until a sleeping thread runs
			 * again. */
			report_lost(
				ring, tid,
				tkp_min(record.time_ns - ring->throttled_ns, tkp_kernel_tick_ns()) /
					ring->period_ns);
			ring->throttled_ns = 0;
		}
		tail = record.header.size ? tail + record.header.size : head;
	}
	/* Pairs with the kernel's read of the tail before it writes. */
	__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
	return was_throttled;
}
