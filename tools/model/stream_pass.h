/* Reads a reader's streams on every core. Each thread decodes one stream into a batch, and then
 * waits for that stream's turn to hand it over. So the callbacks run one at a time, and in the same
 * order however many threads there are: stream by stream, and so each process's records in the
 * order of time. */
#ifndef TOOL_MODEL_STREAM_PASS_H
#define TOOL_MODEL_STREAM_PASS_H

#include "model/batch.h"

/* Only an idle thread's sample can cover more time than this, the longest flush period. */
#define SAMPLE_LENGTH_MAX (3600 * TKP_SECOND)

struct stream_pass {
	struct tickprof_reader *reader;
	struct span range;
	uint64_t from_ns; /* earlier records are passed over */
	/* Read on for SAMPLE_LENGTH_MAX after the range, and not just until its samples are in. */
	bool reads_past_range;
	const struct filter_options
		*filter;	 /* unless NULL, processes that it refuses are not read */
	bool reads_only_refused; /* but the other way round */
	const struct map
		*refused_pids; /* and then, unless NULL, only these: run_key() with no time */
	enum summing summing;
	struct batch_visitor visitor;
	bool wants_earlier_notices; /* it then gets those before from_ns too, like any other record
				     */
	/* These two have the visitor's context. The first is as in the reader's options. The second
	 * tells how many bytes of the current stream are done. */
	void (*log)(void *context, int is_error, const char *message);
	void (*progress)(void *context, uint64_t bytes, bool has_ended);

	size_t refused_streams; /* a result */
};

/* Returns 0, also if the visitor stopped it, or -errno. */
int stream_pass_run(struct stream_pass *pass);

#endif
