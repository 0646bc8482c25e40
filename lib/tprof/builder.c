#include "tprof/builder.h"

void tkp_put_pairs(struct tkp_output *out, const char *text, size_t size)
{
	uint64_t strings = 0;

	for (size_t at = 0; at < size; at++)
		strings += text[at] == '\0';
	tkp_put_number(out, strings / 2);
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		tkp_put_text(out, text + at);
}

void tkp_put_process_record(struct tkp_output *out, const struct tkp_process *process)
{
	size_t record = tkp_record_begin(out, TKP_RECORD_PROCESS);
	const char *end = process->labels;

	while (*end)
		end = strchr(strchr(end, '\0') + 1, '\0') + 1;
	tkp_put_number(out, (uint64_t)process->pid);
	tkp_put_number(out, (uint64_t)process->parent);
	tkp_put_number(out, process->start_ns);
	tkp_put_number(out, process->max_depth);
	tkp_put_text(out, process->service);
	tkp_put_text(out, process->host);
	tkp_put_text(out, process->program);
	tkp_put_text(out, TICKPROF_VERSION);
	tkp_put_pairs(out, process->labels, (size_t)(end - process->labels));
	tkp_record_end(out, record);
}

void tkp_put_thread_record(struct tkp_output *out, uint32_t id, uint32_t tid, const char *name)
{
	size_t record = tkp_record_begin(out, TKP_RECORD_THREAD);

	tkp_put_number(out, id);
	tkp_put_number(out, tid);
	tkp_put_text(out, name);
	tkp_record_end(out, record);
}

void tkp_put_counters_record(struct tkp_output *out, const uint64_t counts[TKP_COUNTERS])
{
	unsigned causes = TICKPROF_LOSS_SLOTS;
	size_t record;

	while (causes > 0 && counts[causes - 1] == 0)
		causes--;
	record = tkp_record_begin(out, TKP_RECORD_COUNTERS);
	tkp_put_number(out, counts[TKP_TICKS]);
	tkp_put_number(out, counts[TKP_LATE_TICKS]);
	tkp_put_number(out, counts[TKP_PROFILER_CPU_NS]);
	tkp_put_number(out, causes);
	for (unsigned cause = 0; cause < causes; cause++)
		tkp_put_number(out, counts[cause]);
	tkp_put_number(out, counts[TKP_COST_IN_HOST_NS]);
	tkp_put_number(out, counts[TKP_HELD_BACK_NS]);
	tkp_record_end(out, record);
}

bool tkp_build_chunk(struct tkp_output *chunk, struct tkp_chunk_header *header,
		     const struct tkp_output sections[TKP_SECTIONS], z_stream *zlib)
{
	chunk->size = TKP_HEADER_SIZE;
	for (int index = 0; index < TKP_SECTIONS; index++) {
		const struct tkp_output *section = &sections[index];

		header->inflated[index] = (uint32_t)section->size;
		header->stored[index] = 0;
		if (section->size == 0)
			continue;
		deflateReset(zlib);
		zlib->next_in = section->bytes;
		zlib->avail_in = (uInt)section->size;
		zlib->next_out = chunk->bytes + chunk->size;
		zlib->avail_out = (uInt)tkp_output_room(chunk);
		if (deflate(zlib, Z_FINISH) != Z_STREAM_END)
			return false;
		header->stored[index] = (uint32_t)zlib->total_out;
		chunk->size += zlib->total_out;
	}
	header->version = TKP_FORMAT_VERSION;
	header->body_crc = tkp_crc(chunk->bytes + TKP_HEADER_SIZE, tkp_body_size(header));
	tkp_header_encode(header, chunk->bytes);
	return true;
}
