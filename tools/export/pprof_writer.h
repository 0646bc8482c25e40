/* Builds pprof's Profile message. Each frame is a location, and only what is used is written. */
#ifndef TOOL_EXPORT_PPROF_WRITER_H
#define TOOL_EXPORT_PPROF_WRITER_H

#include "export/protobuf.h"
#include "model/profile.h"

struct pprof_writer {
	/* The caller sets these, and zeroes the rest. */
	const struct profile *profile;
	enum tkp_metric metric;
	bool with_counts;
	uint64_t period_ns;
	struct span time;

	struct message out;
	struct interner strings;
	struct interner frames;
};

void pprof_add(struct pprof_writer *writer, uint32_t stack, const struct weight *weight,
	       const struct label *labels, size_t label_count);
/* Frees the writer. The caller frees the message. */
struct message pprof_finish(struct pprof_writer *writer);
/* Frees the plain one. */
struct message gzip_message(struct message plain);

#endif
