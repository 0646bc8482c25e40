#include "ftrace/rings.h"

#include <fcntl.h>
#include <kbuffer.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fail.h"
#include "util/sort.h"

struct cpu_file {
	char path[64];
};

static struct cpu_file cpu_file(uint32_t cpu, const char *name)
{
	struct cpu_file file;

	snprintf(file.path, sizeof file.path, "per_cpu/cpu%u/%s", cpu, name);
	return file;
}

int rings_open(struct rings *rings, struct tracefs_instance *instance)
{
	int error = 0;

	rings->instance = instance;
	for (uint32_t cpu = 0; !error; cpu++) {
		int fd = tracefs_instance_file_open(instance, cpu_file(cpu, "trace_pipe_raw").path,
						    O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		struct ring ring = { .fd = fd, .next.cpu = cpu };

		if (fd < 0 && errno == ENOENT && cpu >= (uint32_t)sysconf(_SC_NPROCESSORS_CONF))
			break;
		if (fd < 0) {
			error = errno == ENOENT || errno == ENODEV ? 0 : -errno;
			continue;
		}
		ring.position = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
		if (!ring.position)
			fail("out of memory");
		ring.page = allocate(1, (size_t)getpagesize());
		ARRAY_PUSH(&rings->all) = ring;
	}
	return error;
}

void rings_close(struct rings *rings)
{
	for (size_t at = 0; at < rings->all.count; at++) {
		close(rings->all.items[at].fd);
		kbuffer_free(rings->all.items[at].position);
		free(rings->all.items[at].page);
	}
	free(rings->all.items);
	*rings = (struct rings){ 0 };
}

/* False if the CPU has nothing more for now. */
static bool advance(struct ring *ring)
{
	unsigned long long time_ns = 0;
	void *data = ring->next.data ? kbuffer_next_event(ring->position, &time_ns) : NULL;

	while (!data && read(ring->fd, ring->page, (size_t)getpagesize()) > 0) {
		kbuffer_load_subbuffer(ring->position, ring->page);
		data = kbuffer_read_event(ring->position, &time_ns);
	}
	ring->next.data = data;
	ring->next.size = data ? (size_t)kbuffer_event_size(ring->position) : 0;
	ring->next.time_ns = time_ns;
	return data;
}

/* Orders the heap so that the ring with the earliest event is on top. */
static bool is_later(const void *a, const void *b)
{
	return (*(struct ring *const *)a)->next.time_ns > (*(struct ring *const *)b)->next.time_ns;
}

static void sift(struct ring **heap, size_t count, size_t hole, struct ring *ring)
{
	tkp_sift((char *)heap, count, sizeof(struct ring *), is_later, hole, &ring);
}

void rings_drain(struct rings *rings, uint64_t until_ns,
		 void (*take)(const struct raw_event *event))
{
	struct ring **heap = allocate(rings->all.count, sizeof(struct ring *));
	size_t count = 0;

	for (struct ring *ring = rings->all.items; ring < rings->all.items + rings->all.count;
	     ring++) {
		if (ring->next.data || advance(ring))
			heap[count++] = ring;
	}
	for (size_t at = count / 2; at-- > 0;)
		sift(heap, count, at, heap[at]);
	while (count > 0 && heap[0]->next.time_ns <= until_ns) {
		struct ring *ring = heap[0];

		take(&ring->next);
		if (!advance(ring))
			ring = heap[--count];
		sift(heap, count, 0, ring);
	}
	free(heap);
}

uint64_t rings_lost(const struct rings *rings)
{
	static const char *const keys[] = { "\noverrun:", "\ncommit overrun:",
					    "\ndropped events:" };
	uint64_t lost = 0;

	for (size_t at = 0; at < rings->all.count; at++) {
		char *stats = tracefs_instance_file_read(
			rings->instance, cpu_file(rings->all.items[at].next.cpu, "stats").path,
			NULL);

		for (size_t key = 0; stats && key < TKP_COUNT(keys); key++) {
			const char *line = strstr(stats, keys[key]);

			lost += line ? strtoull(line + strlen(keys[key]), NULL, 10) : 0;
		}
		free(stats);
	}
	return lost;
}
