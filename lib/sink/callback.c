/* The sink for hosts with their own telemetry. */
#include <errno.h>
#include <stdatomic.h>

#include "base/courier.h"
#include "sink/sink.h"

struct callback_sink {
	struct tkp_sink sink;
	const struct tickprof_opts *opts;
	const _Atomic bool *abandoned;
};

struct delivery {
	const struct callback_sink *self;
	const void *chunk;
	size_t size;
	unsigned flags;
	int result;
};

static void deliver(void *argument)
{
	struct delivery *delivery = argument;
	const struct tickprof_opts *opts = delivery->self->opts;

	if (!atomic_load(delivery->self->abandoned))
		delivery->result = opts->sink(opts->sink_context, delivery->chunk, delivery->size,
					      delivery->flags);
}

static int write_chunk(struct tkp_sink *sink, const void *chunk, size_t size, bool first)
{
	struct delivery delivery = { (struct callback_sink *)sink, chunk, size,
				     first ? TICKPROF_CHUNK_FIRST : 0, -ECANCELED };

	tkp_courier_run(deliver, &delivery);
	return delivery.result < 0 ? delivery.result : 0;
}

static void close_sink(struct tkp_sink *sink)
{
	(void)sink;
}

struct tkp_sink *tkp_callback_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				   const _Atomic bool *abandoned)
{
	struct callback_sink *self = tkp_arena_take(arena, 1, sizeof *self);

	if (!self)
		return NULL;
	*self = (struct callback_sink){ { write_chunk, close_sink }, &settings->opts, abandoned };
	return &self->sink;
}
