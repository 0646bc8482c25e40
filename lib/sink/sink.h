/* The kinds of sink: a directory, a socket and the host's callback. */
#ifndef TKP_SINK_SINK_H
#define TKP_SINK_SINK_H

#include <sys/types.h>

#include "tprof/output.h"
#include "util/arena.h"

/* The most arena memory that any one sink takes. */
#define TKP_SINK_MEMORY (2 * TKP_KIB)

/* These only take memory from the arena, and return NULL if it has too little. */
struct tkp_sink *tkp_directory_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				    pid_t pid /* 0: this process */);
struct tkp_sink *tkp_socket_sink(struct tkp_arena *arena, const struct tkp_settings *settings);
/* The callback is not called once `*abandoned` is set. */
struct tkp_sink *tkp_callback_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				   const _Atomic bool *abandoned);

#endif
