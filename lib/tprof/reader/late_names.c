/* Damage is passed over in silence here, since the streams report it when they come to it. */
#include "tprof/reader/late_names.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "tprof/reader/catalog.h"
#include "tprof/wire.h"

#define MEMORY_MAX (256 * TKP_MIB)
#define FIRST_CAPACITY 256

struct tkp_named_site {
	uint64_t run;
	uint64_t site;
	char *name; /* NULL in a free slot */
};

static uint64_t run_key(uint64_t pid, uint64_t start_ns, const void *host, size_t host_length)
{
	return tkp_hash(tkp_mix(pid) ^ start_ns, host, host_length);
}

static struct tkp_named_site *slot_for(const struct tkp_late_names *names, uint64_t run,
				       uint64_t site)
{
	size_t at = tkp_mix(run ^ site) % names->capacity;

	while (names->slots[at].name &&
	       (names->slots[at].run != run || names->slots[at].site != site))
		at = (at + 1) % names->capacity;
	return &names->slots[at];
}

static int grow(struct tkp_late_names *names)
{
	struct tkp_named_site *old = names->slots;
	size_t old_capacity = names->capacity;
	size_t capacity = tkp_max(2 * old_capacity, FIRST_CAPACITY);
	struct tkp_named_site *slots = calloc(capacity, sizeof *slots);

	if (!slots)
		return -ENOMEM;
	names->slots = slots;
	names->capacity = capacity;
	for (size_t at = 0; at < old_capacity; at++) {
		if (old[at].name)
			*slot_for(names, old[at].run, old[at].site) = old[at];
	}
	free(old);
	return 0;
}

static int add_name(struct tkp_late_names *names, uint64_t run, struct tkp_input *in)
{
	uint64_t site = tkp_get_number(in);
	struct tkp_input text = tkp_get_span(in);
	size_t length = (size_t)(text.end - text.at);
	struct tkp_named_site *slot;

	if (in->bad || length > TKP_TEXT_MAX || names->memory > MEMORY_MAX)
		return 0;
	if (2 * names->count >= names->capacity && grow(names))
		return -ENOMEM;
	slot = slot_for(names, run, site);
	if (slot->name)
		return 0;
	*slot = (struct tkp_named_site){ run, site, calloc(1, length + 1) };
	if (!slot->name)
		return -ENOMEM;
	memcpy(slot->name, text.at, length);
	names->count++;
	names->memory += length + 4 * sizeof *slot;
	return 0;
}

static uint64_t read_run(struct tkp_input *in)
{
	uint64_t pid = (uint32_t)tkp_get_number(in);
	struct tkp_input host;
	uint64_t start_ns;

	tkp_get_number(in); /* the parent */
	start_ns = tkp_get_number(in);
	tkp_get_number(in); /* the depth limit */
	tkp_get_span(in);   /* the service */
	host = tkp_get_span(in);
	return run_key(pid, start_ns, host.at, (size_t)(host.end - host.at));
}

static int search_section(struct tkp_late_names *names, struct tkp_input section, uint64_t *run)
{
	int error = 0;

	while (!error && tkp_input_more(&section)) {
		uint64_t type = tkp_get_number(&section);
		struct tkp_input payload = tkp_get_span(&section);

		if (!payload.bad && type == TKP_RECORD_PROCESS)
			*run = read_run(&payload);
		else if (!payload.bad && type == TKP_RECORD_LATE_NAME)
			error = add_name(names, *run, &payload);
	}
	return error;
}

/* zlib's own checksum covers the section. */
static int search_chunk(struct tkp_late_names *names, const struct tkp_input_file *input, int fd,
			uint64_t body, const struct tkp_chunk_header *header, uint64_t *run)
{
	size_t stored = header->stored[TKP_DEFINITIONS];
	uLongf size = header->inflated[TKP_DEFINITIONS];
	uint8_t *bytes = malloc(size + stored + 1);
	int error = bytes ? 0 : -ENOMEM;

	if (bytes && size > 0 && tkp_input_file_read(input, fd, body, bytes + size, stored) &&
	    uncompress(bytes, &size, bytes + size, stored) == Z_OK)
		error = search_section(names, (struct tkp_input){ bytes, bytes + size, false },
				       run);
	free(bytes);
	return error;
}

static int search_extent(struct tkp_catalog *catalog, const struct tkp_extent *extent,
			 uint64_t *run)
{
	const struct tkp_input_file *input = &catalog->inputs[extent->input];
	int fd = tkp_input_file_open(catalog, input);
	uint8_t bytes[TKP_HEADER_SIZE];
	struct tkp_chunk_header header;
	int error = 0;

	if (fd < 0)
		return 0;
	for (uint64_t offset = extent->start;
	     !error && offset < extent->end &&
	     tkp_input_file_read(input, fd, offset, bytes, sizeof bytes) &&
	     tkp_header_decode(bytes, &header) == TKP_HEADER_GOOD;
	     offset += TKP_HEADER_SIZE + tkp_body_size(&header))
		error = search_chunk(catalog->late_names, input, fd, offset + TKP_HEADER_SIZE,
				     &header, run);
	close(fd);
	return error;
}

/* The extents are in order of stream and sequence. */
static int search(struct tkp_catalog *catalog)
{
	uint64_t run = 0;
	int error = 0;

	for (size_t at = 0; !error && at < catalog->extent_count; at++) {
		if (at > 0 && catalog->extents[at].tables_id != catalog->extents[at - 1].tables_id)
			run = catalog->extents[at].tables_id;
		error = search_extent(catalog, &catalog->extents[at], &run);
	}
	return error;
}

int tkp_late_name_find(struct tkp_catalog *catalog, const struct tickprof_process *process,
		       uint32_t site, const char **name)
{
	struct tkp_late_names *names = catalog->late_names;
	uint64_t run = run_key(process->pid, process->start_monotonic_ns, process->host,
			       strlen(process->host));
	bool are_too_many = false;
	int error = 0;

	pthread_mutex_lock(&names->lock);
	if (!names->has_searched) {
		error = search(catalog);
		names->has_searched = !error;
		are_too_many = names->memory > MEMORY_MAX;
	}
	*name = names->count ? slot_for(names, run, site)->name : NULL;
	pthread_mutex_unlock(&names->lock);
	/* The callback may wait for another thread, so it is not called under the lock. */
	if (are_too_many)
		tkp_catalog_warn(
			catalog,
			"there are too many late names; the rest show as [generated code]");
	return error;
}

void tkp_late_names_free(struct tkp_late_names *names)
{
	for (size_t at = 0; at < names->capacity; at++)
		free(names->slots[at].name);
	free(names->slots);
}
