/* Builds pprof's Profile message. Only what is used is written. */
#ifndef TOOL_EXPORT_PPROF_WRITER_H
#define TOOL_EXPORT_PPROF_WRITER_H

#include "export/protobuf.h"
#include "model/profile.h"

struct pprof_writer {
	/* The caller sets these, and zeroes the rest. */
	const struct profile *profile;
	struct metric_list types; /* of each sample's values */
	enum tkp_metric metric;	  /* the one that is shown by default */
	bool with_counts;	  /* of samples, before those values */
	uint64_t period;	  /* in nanoseconds, or for the heap in bytes */
	struct span time;
	const struct process *process; /* whose program it is a profile of */

	struct message out;
	struct interner strings;
	struct interner locations; /* each is a list of frames, the innermost first */
	struct path inlined;
};

/* The types of the metric's group: a time alone, or as in Go the blocks and then their bytes. */
struct metric_list pprof_types(enum tkp_metric metric);
void pprof_add(struct pprof_writer *writer, uint32_t stack, const struct weights *weights,
	       const struct label *labels, size_t label_count);
/* Frees the writer. The caller frees the message. */
struct message pprof_finish(struct pprof_writer *writer);
/* Frees the plain one. */
struct message gzip_message(struct message plain);

#endif
