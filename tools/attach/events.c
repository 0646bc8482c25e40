#include "attach/events.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "attach/look_files.h"
#include "capture/capture.h"

/* A sample takes room for the whole of its copy, however little of the stack there is. */
#define RING_MAX (16 * TKP_MIB)
#define RING_MIN (128 * TKP_KIB)
#define ALL_RINGS_MAX (256 * TKP_MIB)
#define SAMPLES_A_RING_MIN 32
#define SAMPLE_OVERHEAD 512
#define DESCRIPTORS_KEPT (64 + LOOK_FILES_HELD)
#define RECORD_MAX 65536
#define CACHE_LINE 64
#define PREFETCHED_MAX 1536
/* It also tells a sample of a context switch from one of the task clock. */
#define SWITCH_PERIOD 1
/* PERF_FORMAT_LOST, which is new in Linux 6.0. */
#define FORMAT_LOST (1U << 4)

/* What read() gives. Without FORMAT_LOST it ends after the first field. */
struct counts {
	uint64_t cpu_ns;
	uint64_t lost;
};

/* How every record but a sample ends, and how a sample's body begins. */
struct sample_id {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
};

struct mmap_body {
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	uint32_t protection;
	uint32_t flags;
	char path[];
};

struct task_body {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	return (int)TKP_SYS(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_rings(struct perf_events *events)
{
	for (size_t at = 0; at < events->rings.count; at++) {
		tkp_perf_unmap(events->rings.items[at].control, events->ring_size);
		close(events->rings.items[at].fd);
	}
	events->rings.count = 0;
}

/* A ring belongs to an event of our own that counts nothing, so it outlives any thread. */
static int map_ring(struct perf_events *events, int cpu, int epoll_fd)
{
	struct perf_event_attr owner = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof owner,
					 .config = PERF_COUNT_SW_DUMMY,
					 .read_format = events->attributes.read_format,
					 .exclude_kernel = events->attributes.exclude_kernel,
					 .watermark = true,
					 .wakeup_watermark = (uint32_t)events->ring_size / 4,
					 .use_clockid = true,
					 .clockid = CLOCK_MONOTONIC };
	int fd = open_event(&owner, 0, cpu);
	void *memory;

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd; /* that CPU is offline */
	memory = mmap(NULL, events->ring_size + (size_t)getpagesize(), PROT_READ | PROT_WRITE,
		      MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		close(fd);
		return -ENOMEM;
	}
	ARRAY_PUSH(&events->rings) = (struct cpu_ring){ .cpu = cpu, .fd = fd, .control = memory };
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
	return 0;
}

static int map_rings(struct perf_events *events, int epoll_fd)
{
	int cpus = get_nprocs_conf();

	for (events->ring_size = RING_MAX; events->ring_size >= RING_MIN; events->ring_size /= 2) {
		int error = events->ring_size > RING_MIN &&
					    events->ring_size * (size_t)cpus > ALL_RINGS_MAX
				    ? -ENOMEM
				    : 0;

		for (int cpu = 0; cpu < cpus && !error; cpu++)
			error = map_ring(events, cpu, epoll_fd);
		if (error)
			close_rings(events);
		if (error != -ENOMEM)
			return error;
	}
	return -ENOMEM;
}

int events_open(struct perf_events *events, uint64_t period_ns, int epoll_fd)
{
	struct perf_event_attr *attributes = &events->attributes;
	int error;

	*attributes = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof *attributes,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.read_format = FORMAT_LOST,
		.sample_regs_user = TKP_PERF_REGISTER_MASK,
		.exclude_callchain_user = true,
		.inherit = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	error = map_rings(events, epoll_fd);
	if (error == -EINVAL) {
		attributes->read_format = 0;
		error = map_rings(events, epoll_fd);
	}
	if (error == -EACCES) {
		attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
		error = map_rings(events, epoll_fd);
	}
	attributes->sample_stack_user = (uint32_t)tkp_min(
		events->ring_size / SAMPLES_A_RING_MIN - SAMPLE_OVERHEAD, TKP_STACK_COPY_MAX);
	return error;
}

/* The rest are for procfs, modules and the profiles. */
static bool has_descriptors_to_spare(const struct perf_events *events)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return events->fds.count + events->other_fds + 2 * events->rings.count +
		       tkp_max(DESCRIPTORS_KEPT, limit.rlim_cur / 8) <=
	       limit.rlim_cur;
}

static void close_down_to(struct event_fds *fds, size_t count)
{
	while (fds->count > count)
		close(fds->items[--fds->count]);
}

static int open_on_each_cpu(const struct perf_events *events,
			    const struct perf_event_attr *attributes, pid_t tid,
			    struct event_fds *fds)
{
	size_t before = fds->count;

	if (!has_descriptors_to_spare(events))
		return -EMFILE;
	for (size_t at = 0; at < events->rings.count; at++) {
		const struct cpu_ring *ring = &events->rings.items[at];
		int fd = (int)TKP_SYS(SYS_perf_event_open, attributes, tid, ring->cpu, ring->fd,
				      PERF_FLAG_FD_CLOEXEC | PERF_FLAG_FD_OUTPUT |
					      PERF_FLAG_FD_NO_GROUP);

		if (fd < 0) {
			close_down_to(fds, before);
			return fd;
		}
		ARRAY_PUSH(fds) = fd;
	}
	return 0;
}

int events_add_thread(struct perf_events *events, pid_t tid, bool at_exec)
{
	struct perf_event_attr attributes = events->attributes;

	attributes.disabled = attributes.enable_on_exec = at_exec;
	return open_on_each_cpu(events, &attributes, tid, &events->fds);
}

/* The ordinary task clock tells of mappings, names, births and exits already. */
static int open_without_news(struct perf_events *events, struct perf_event_attr attributes,
			     pid_t tid, struct event_fds *fds)
{
	int error;

	attributes.mmap = attributes.mmap2 = false;
	attributes.comm = attributes.comm_exec = attributes.task = false;
	error = open_on_each_cpu(events, &attributes, tid, fds);
	events->other_fds += fds->count;
	return error;
}

int events_add_switches(struct perf_events *events, pid_t tid, struct event_fds *fds)
{
	struct perf_event_attr attributes = events->attributes;

	attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attributes.sample_period = SWITCH_PERIOD;
	attributes.context_switch = true;
	attributes.inherit = false;
	return open_without_news(events, attributes, tid, fds);
}

void events_remove(struct perf_events *events, struct event_fds *fds)
{
	events->other_fds -= fds->count;
	close_down_to(fds, 0);
	free(fds->items);
	*fds = (struct event_fds){ 0 };
}

/* When Linux switches between threads whose events are all copies of each other, it trades their
 * events, with what is left of each period. One event that is not inherited prevents that. */
int events_open_fast_clock(struct perf_events *events, pid_t tid, uint64_t period_ns,
			   struct fast_clock *clock)
{
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof dummy,
					 .config = PERF_COUNT_SW_DUMMY };
	struct perf_event_attr attributes = events->attributes;
	int fd = open_event(&dummy, tid, -1);
	int error;

	if (fd < 0)
		return fd;
	ARRAY_PUSH(&clock->dummy) = fd;
	events->other_fds++;
	attributes.sample_period = period_ns;
	error = open_without_news(events, attributes, tid, &clock->clocks);
	if (error)
		events_close_fast_clock(events, clock);
	return error;
}

void events_set_period(const struct fast_clock *clock, uint64_t period_ns)
{
	for (size_t at = 0; at < clock->clocks.count; at++)
		ioctl(clock->clocks.items[at], PERF_EVENT_IOC_PERIOD, &period_ns);
}

void events_close_fast_clock(struct perf_events *events, struct fast_clock *clock)
{
	events_remove(events, &clock->clocks);
	events_remove(events, &clock->dummy);
}

size_t events_samples_a_ring(const struct perf_events *events)
{
	return events->ring_size / (events->attributes.sample_stack_user + SAMPLE_OVERHEAD);
}

static const char *data_of(const struct cpu_ring *ring)
{
	return (const char *)ring->control + ring->control->data_offset;
}

/* A ring's size is a power of two. */
static const void *address_of(const struct cpu_ring *ring, uint64_t position)
{
	return data_of(ring) + (position & (ring->control->data_size - 1));
}

/* Fields are aligned, so none wraps round the ring's end. */
static uint64_t word_at(const struct cpu_ring *ring, uint64_t position)
{
	return *(const uint64_t *)address_of(ring, position);
}

static struct perf_event_header header_at(const struct cpu_ring *ring, uint64_t position)
{
	uint64_t word = word_at(ring, position);
	struct perf_event_header header;

	memcpy(&header, &word, sizeof header);
	return header;
}

/* Another CPU wrote the record, and unwinding would wait for its lines one by one. Its last word is
 * the size of its stack. */
static void prefetch_record(const struct cpu_ring *ring, uint64_t position)
{
	size_t size = position < ring->head ? header_at(ring, position).size : 0;

	for (size_t at = 0; at < tkp_min(size, PREFETCHED_MAX); at += CACHE_LINE)
		__builtin_prefetch(address_of(ring, position + at));
	__builtin_prefetch(address_of(ring, position + size - sizeof(uint64_t)));
	__builtin_prefetch(address_of(ring, position + size));
}

static void find_next_time(struct cpu_ring *ring)
{
	uint64_t tail = ring->control->data_tail;
	struct perf_event_header header;

	ring->next_ns = UINT64_MAX;
	if (tail >= ring->head)
		return;
	header = header_at(ring, tail);
	ring->next_ns = word_at(ring, tail + offsetof(struct sample_id, time_ns) +
					      (header.type == PERF_RECORD_SAMPLE
						       ? sizeof header
						       : header.size - sizeof(struct sample_id)));
}

/* The record at the tail, in one piece. */
static const struct perf_event_header *first_record(const struct cpu_ring *ring)
{
	static uint64_t joined[RECORD_MAX / sizeof(uint64_t)];
	size_t offset = ring->control->data_tail % ring->control->data_size;
	size_t to_end = ring->control->data_size - offset;
	size_t size = header_at(ring, ring->control->data_tail).size;

	if (size <= to_end)
		return (const struct perf_event_header *)(data_of(ring) + offset);
	memcpy(joined, data_of(ring) + offset, to_end);
	memcpy((char *)joined + to_end, data_of(ring), size - to_end);
	return (const struct perf_event_header *)joined;
}

static struct cpu_sample parse_sample(const struct perf_event_header *header, const uint64_t *words)
{
	struct cpu_sample sample = { .period = words[0],
				     .kernel = words + 2,
				     .kernel_count = words[1] };
	uint64_t room;

	sample.in_kernel =
		(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	words += 2 + sample.kernel_count;
	if (sample.kernel_count && *sample.kernel == (uint64_t)PERF_CONTEXT_KERNEL) {
		sample.kernel++;
		sample.kernel_count--;
	}
	sample.abi = *words++;
	if (sample.abi == PERF_SAMPLE_REGS_ABI_NONE)
		return sample;
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		tkp_register_set(&sample.registers, number, words[tkp_perf_register_place(number)]);
	words += TKP_REGISTERS;
	room = *words++;
	sample.stack = (struct tkp_stack_copy){ words, sample.registers.values[TKP_REG_SP],
						room ? words[room / sizeof *words] : 0 };
	sample.stack_ended_early = sample.stack.size < room;
	return sample;
}

/* False if it is of no interest. */
static bool parse(const struct perf_event_header *header, struct perf_news *news)
{
	const uint64_t *words = (const uint64_t *)(header + 1);
	const struct sample_id *id = (const struct sample_id *)words;
	const struct mmap_body *map = (const struct mmap_body *)words;
	const struct task_body *task = (const struct task_body *)words;

	news->pid = (pid_t)id->pid;
	news->tid = (pid_t)id->tid;
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		news->sample = parse_sample(header, (const uint64_t *)(id + 1));
		news->kind =
			news->sample.period == SWITCH_PERIOD ? PERF_SWITCHED_OUT : PERF_SAMPLED;
		return true;
	case PERF_RECORD_SWITCH:
		news->kind = PERF_SWITCHED_IN;
		return !(header->misc & PERF_RECORD_MISC_SWITCH_OUT);
	case PERF_RECORD_MMAP2:
		news->kind = PERF_MAPPED;
		news->mapping =
			(struct tkp_code_mapping){ map->start,	map->start + map->size,
						   map->offset, makedev(map->major, map->minor),
						   map->inode,	map->path };
		return true;
	case PERF_RECORD_COMM:
		news->kind =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? PERF_EXECUTED : PERF_RENAMED;
		news->name = (const char *)(words + 1);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		news->kind = header->type == PERF_RECORD_FORK ? PERF_BORN : PERF_EXITED;
		news->tid = (pid_t)task->tid;
		news->parent.pid = (pid_t)task->parent_pid;
		news->parent.tid = (pid_t)task->parent_tid;
		return true;
	case PERF_RECORD_LOST:
		news->kind = PERF_LOST;
		news->lost = words[1];
		return true;
	default:
		news->kind = PERF_THROTTLED;
		return header->type == PERF_RECORD_THROTTLE;
	}
}

static struct cpu_ring *earliest_ring(struct perf_events *events, uint64_t until_ns)
{
	struct cpu_ring *earliest = NULL;

	for (size_t at = 0; at < events->rings.count; at++) {
		struct cpu_ring *ring = &events->rings.items[at];

		if (ring->next_ns < (earliest ? earliest->next_ns : until_ns))
			earliest = ring;
	}
	return earliest;
}

static struct counts read_counts(const struct perf_events *events)
{
	struct counts total = { 0 };

	for (size_t at = 0; at < events->fds.count; at++) {
		struct counts one = { 0 };

		if (read(events->fds.items[at], &one, sizeof one) > 0) {
			total.cpu_ns += one.cpu_ns;
			total.lost += one.lost;
		}
	}
	return total;
}

/* `lost` is a running total, from the rings' records or from the events' counts. */
static void tell_of_loss(struct perf_events *events, uint64_t lost, uint64_t time_ns,
			 void (*take)(const struct perf_news *news))
{
	if (lost <= events->lost_told)
		return;
	take(&(struct perf_news){
		.kind = PERF_LOST, .time_ns = time_ns, .lost = lost - events->lost_told });
	events->lost_told = lost;
}

void events_drain(struct perf_events *events, uint64_t until_ns,
		  void (*take)(const struct perf_news *news))
{
	bool may_have_lost = false;

	for (size_t at = 0; at < events->rings.count; at++) {
		struct cpu_ring *ring = &events->rings.items[at];

		/* Pairs with the kernel's barrier before it moves the head. */
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		find_next_time(ring);
		may_have_lost |= ring->head - ring->control->data_tail >= events->ring_size / 2;
	}
	for (struct cpu_ring *ring; (ring = earliest_ring(events, until_ns));
	     find_next_time(ring)) {
		const struct perf_event_header *header = first_record(ring);
		struct perf_news news = { .time_ns = ring->next_ns,
					  .ring = (size_t)(ring - events->rings.items) };
		bool is_news = parse(header, &news);

		prefetch_record(ring, ring->control->data_tail + header->size);
		if (news.kind == PERF_LOST) {
			events->lost_in_records += news.lost;
			tell_of_loss(events, events->lost_in_records, news.time_ns, take);
		} else if (is_news) {
			take(&news);
		}
		/* Pairs with the kernel's read of the tail before it writes. */
		__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + header->size,
				 __ATOMIC_RELEASE);
	}
	/* A ring tells of a loss only before its next record, and its CPU may never have one. */
	if (may_have_lost)
		tell_of_loss(events, read_counts(events).lost, until_ns, take);
}

uint64_t events_cpu_ns(const struct perf_events *events)
{
	return read_counts(events).cpu_ns;
}

void events_close(struct perf_events *events)
{
	close_down_to(&events->fds, 0);
	close_rings(events);
	free(events->fds.items);
	free(events->rings.items);
	*events = (struct perf_events){ 0 };
}
