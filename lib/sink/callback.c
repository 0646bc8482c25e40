/* The callback sink, which hands each chunk to a function of the host's. */
#include <errno.h>
#include <stdatomic.h>

#include "runtime/callback_thread.h"
#include "sink/sink.h"

struct callback_sink {
	struct tkp_sink sink;
	const struct tickprof_opts *opts;
	const _Atomic bool *abandoned;
};

struct delivery {
	const struct callback_sink *self;
	const struct tkp_chunk *chunk;
	int result;
};

static void deliver(void *argument)
{
	struct delivery *delivery = argument;
	const struct tickprof_opts *opts = delivery->self->opts;
	const struct tkp_chunk *chunk = delivery->chunk;

	if (!atomic_load(delivery->self->abandoned))
		delivery->result = opts->sink(opts->sink_context, chunk->bytes, chunk->size,
					      chunk->first ? TICKPROF_CHUNK_FIRST : 0);
}

static int write_chunk(struct tkp_sink *sink, const struct tkp_chunk *chunk)
{
	struct delivery delivery = { (struct callback_sink *)sink, chunk, -ECANCELED };

	tkp_run_on_callback_thread(deliver, &delivery);
	return delivery.result < 0 ? delivery.result : 0;
}

struct tkp_sink *tkp_callback_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				   const _Atomic bool *abandoned)
{
	struct callback_sink *self = tkp_arena_take(arena, 1, sizeof *self);

	if (!self)
		return NULL;
	*self = (struct callback_sink){ { .write = write_chunk, .needs_callback_thread = true },
					&settings->opts,
					abandoned };
	return &self->sink;
}
