/* An input that starts with the marker is a file. Any other is the inflated sections of a chunk,
 * which gets good checksums, since the fuzzer would never find them. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "fuzz.h"
#include "tprof/format.h"

static size_t wrap_in_chunk(const uint8_t *data, size_t size, uint8_t *chunk, size_t room)
{
	size_t definitions = (size - 1) * data[0] / 255;
	struct tkp_chunk_header header = {
		.version = TKP_FORMAT_VERSION,
		.last_ns = TKP_SECOND,
		.inflated = { (uint32_t)definitions, (uint32_t)(size - 1 - definitions) },
	};
	size_t used = TKP_HEADER_SIZE;

	data++;
	for (int section = 0; section < TKP_SECTIONS; section++) {
		uLongf stored = room - used;

		if (compress2(chunk + used, &stored, data, header.inflated[section], 0) != Z_OK)
			return 0;
		header.stored[section] = (uint32_t)stored;
		data += header.inflated[section];
		used += stored;
	}
	header.body_crc = tkp_crc(chunk + TKP_HEADER_SIZE, used - TKP_HEADER_SIZE);
	tkp_header_encode(&header, chunk);
	return used;
}

static int touch(void *total, const struct tickprof_record *record)
{
	const struct tickprof_sample *sample = record->sample;
	size_t *length = total;

	*length += strlen(record->process->service);
	*length += record->notice ? strlen(record->notice) : 0;
	for (size_t at = 0; at < record->process->mapping_count && !sample; at++)
		*length += strlen(record->process->mappings[at].module->path);
	for (size_t at = 0; record->event && at < record->event->kind->field_count; at++)
		*length += strlen(record->event->values[at].text);
	if (!sample)
		return 0;
	*length += strlen(sample->thread->name) + strlen(sample->stack->function->name);
	for (size_t at = 0; at < sample->labels->count; at++)
		*length += strlen(sample->labels->labels[at].value);
	if (sample->stack->depth != (sample->stack->caller ? sample->stack->caller->depth : 0) + 1)
		abort();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t chunk[256 * TKP_KIB];
	struct tickprof_position position;
	struct tickprof_reader *reader;
	int fd = memfd_create("input", 0);
	size_t length = 0;
	char path[32];

	if (size > 0 && data[0] != (uint8_t)TKP_MARKER[0] && data[0] != 0x1f) {
		size = wrap_in_chunk(data, size, chunk, sizeof chunk);
		data = chunk;
	}
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	if (write(fd, data, size) == (ssize_t)size &&
	    tickprof_reader_open((const char *[]){ path }, 1, NULL, &reader) == 0) {
		tickprof_reader_each(reader, touch, &length);
		tickprof_reader_tell(reader, &position);
		if (tickprof_reader_resume(reader, &position) != 0)
			abort();
		tickprof_reader_close(reader);
	}
	close(fd);
	return 0;
}
