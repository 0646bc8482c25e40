#include "recording.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/sys.h"
#include "tprof/writer.h"

#define MEMORY (16 * TKP_MIB)
#define THREADS 5

struct file_sink {
	struct tkp_sink sink;
	int fd;
	size_t size;
};

struct maker {
	struct tkp_settings settings;
	struct tkp_thread_table threads;
	struct tkp_estimator estimator;
	struct tkp_writer writer;
	struct file_sink file;
	uint64_t seed;
	uint64_t time_ns;
};

static int write_chunk(struct tkp_sink *sink, const struct tkp_chunk *chunk)
{
	struct file_sink *file = (struct file_sink *)sink;

	file->size += chunk->size;
	return tkp_write_all(file->fd, chunk->bytes, chunk->size);
}

static uint64_t digest_text(uint64_t digest, const char *text)
{
	return tkp_hash(digest, text, strlen(text));
}

struct told_sample tell_sample(const struct tickprof_record *record)
{
	const struct tickprof_sample *sample = record->sample;
	uint64_t digest = sample->thread->tid;

	for (const struct tickprof_stack *stack = sample->stack; stack; stack = stack->caller)
		digest += digest_text(stack->depth + stack->function->line, stack->function->name);
	for (size_t at = 0; at < sample->labels->count; at++)
		digest += digest_text(digest_text(0, sample->labels->labels[at].key),
				      sample->labels->labels[at].value);
	return (struct told_sample){ record->monotonic_ns, sample->count, sample->wall_ns,
				     sample->cpu_ns, digest };
}

static uint64_t add_stack(struct maker *maker, struct tkp_sample *made)
{
	uint64_t depth = 1 + draw(&maker->seed, draw(&maker->seed, 200) ? 6 : TICKPROF_ABI_FRAMES);
	uint64_t digest = 0;

	for (uint64_t level = 1; level <= depth; level++) {
		unsigned line = (unsigned)draw(&maker->seed, 4);
		char name[256];

		snprintf(name, sizeof name, "%0*u\xff\n", line == 3 ? 200 : 1, line);
		made->stack = tkp_stack_table_child(&maker->estimator.tables, made->stack,
						    tickprof_method_register(name, "f.c", line), 0);
		digest += digest_text(level + line, name);
	}
	return digest;
}

static struct told_sample add_sample(struct maker *maker)
{
	struct tkp_sample *made = &maker->estimator.samples[maker->estimator.count++];
	uint64_t *seed = &maker->seed;
	char label[] = "key\0v";
	uint64_t digest;

	maker->time_ns += draw(seed, 3) * draw(seed, 2000) * TKP_US;
	*made = (struct tkp_sample){
		.time_ns = maker->time_ns,
		.count = draw(seed, 4) ? 1 : (uint32_t)draw(seed, 100),
		.values[TKP_METRIC_CPU] =
			draw(seed, 3) ? draw(seed, 2) * TKP_MS : draw(seed, UINT64_MAX),
		.thread = 1 + (uint32_t)draw(seed, THREADS),
	};
	made->values[TKP_METRIC_WALL] =
		draw(seed, 8) ? made->count * TKP_MS : draw(seed, TKP_SECOND);
	digest = (uint64_t)tkp_thread_at(&maker->threads, made->thread)->tid +
		 add_stack(maker, made);
	if (draw(seed, 2)) {
		label[4] = (char)('a' + draw(seed, 9));
		made->labels =
			tkp_stack_table_labels(&maker->estimator.tables, label, sizeof label);
		digest += digest_text(digest_text(0, label), label + 4);
	}
	return (struct told_sample){ made->time_ns, made->count, made->values[TKP_METRIC_WALL],
				     made->values[TKP_METRIC_CPU], digest };
}

void recording_make(struct recording *recording, uint64_t seed, unsigned windows,
		    unsigned samples_each)
{
	struct tkp_arena arena = { .base = tkp_map(MEMORY), .size = MEMORY };
	struct maker *maker = tkp_arena_take(&arena, 1, sizeof *maker);
	static const struct tkp_sites no_sites;
	const struct tkp_window closed = { .estimator = &maker->estimator,
					   .modules = &(struct tkp_modules){ 0 },
					   .sites = &no_sites,
					   .timing.period_ns = TKP_MS };

	*recording = (struct recording){ .path = "/tmp/tickprof-test-XXXXXX" };
	recording->samples = calloc((size_t)windows * samples_each, sizeof *recording->samples);
	maker->seed = tkp_mix(seed);
	maker->time_ns = tkp_now_ns();
	maker->file =
		(struct file_sink){ .sink.write = write_chunk, .fd = mkstemp(recording->path) };
	assert_int_equal(tkp_settings_load(&(struct tickprof_opts){ 0 }, &maker->settings), 0);
	tkp_thread_table_init(&maker->threads, THREADS + 1);
	tkp_writer_layout(&maker->writer, &arena, &maker->settings, &maker->threads,
			  &maker->file.sink);
	assert_true(tkp_estimator_init(&maker->estimator, &maker->threads, MEMORY));
	assert_true(tkp_estimator_open(&maker->estimator));
	tkp_writer_open(&maker->writer, maker->time_ns, false);
	for (pid_t tid = 1; tid <= THREADS; tid++)
		tkp_estimator_add_thread(&maker->estimator, 1000 * tid);
	for (unsigned window = 0; window < windows; window++) {
		/* Each set of tables reads the clocks anew, so they must not overlap. */
		maker->time_ns += TKP_MS;
		for (unsigned at = 0; at < samples_each && tkp_estimator_reserve(&maker->estimator);
		     at++)
			recording->samples[recording->count++] = add_sample(maker);
		assert_int_equal(tkp_writer_write(&maker->writer, &closed), 0);
		if (tkp_estimator_next_window(&maker->estimator) || draw(&maker->seed, 5) == 0)
			tkp_writer_restart(&maker->writer);
	}
	recording->size = maker->file.size;
	close(maker->file.fd);
	tkp_estimator_free(&maker->estimator);
	tkp_thread_table_free(&maker->threads);
	tkp_unmap(arena.base, arena.size);
}

void recording_remove(struct recording *recording)
{
	unlink(recording->path);
	free(recording->samples);
}
