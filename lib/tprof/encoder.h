/* Lays samples out as the two sections of a chunk. Whatever a sample refers to is defined just
 * before its first use since the last restart, under the next small number of its kind. */
#ifndef TKP_TPROF_ENCODER_H
#define TKP_TPROF_ENCODER_H

#include "aggregate/estimator.h"
#include "runtime/counters.h"
#include "symbol/modules.h"
#include "symbol/sites.h"
#include "tprof/builder.h"
#include "util/arena.h"

#define TKP_SECTION_CAPACITY (128 * TKP_KIB)

struct tkp_timing {
	uint64_t period_ns;
	uint64_t median_ns;
	uint64_t cpu_method;
	uint64_t wall_period_ns;
	uint64_t budget_ppm; /* 0 if there is none */
	uint64_t cpu_stride;
	uint64_t wall_stride;
	uint64_t flush_ns;
};

struct tkp_encoder {
	struct tkp_output sections[TKP_SECTIONS];
	struct tkp_slot slot; /* in the thread table */
	uint32_t epoch;
	struct {
		uint32_t threads;
		uint32_t functions;
		uint32_t stacks;
		uint32_t labels;
		uint32_t modules;
	} defined;
	struct tkp_timing timing;
	unsigned notices;	   /* written since the first chunk */
	uint32_t late_names;	   /* likewise */
	uint32_t module_changes;   /* as of the last list of mappings */
	uint32_t mappings_omitted; /* the most that any list has had no room for */

	/* The chunk being made. */
	uint32_t chunk;
	size_t samples_record;		       /* 0 until it has a sample */
	const struct tkp_sample *first_sample; /* the others follow it */
	uint32_t samples_in_requests;
	uint32_t thread;
	uint64_t first_ns;
	uint64_t last_ns; /* never decreases, even between chunks */
};

void tkp_encoder_layout(struct tkp_encoder *encoder, struct tkp_arena *arena,
			struct tkp_thread_table *threads);

/* Starts a chunk. With `process` it is a first one, and every definition is forgotten. */
void tkp_encoder_begin(struct tkp_encoder *encoder, const struct tkp_process *process,
		       const struct tkp_timing *timing);
/* Lists the mappings, if they have changed. False if the chunk is full. */
bool tkp_encoder_add_mappings(struct tkp_encoder *encoder, const struct tkp_modules *modules);
/* Adds the names that sites have been given since. False if the chunk is full. */
bool tkp_encoder_add_late_names(struct tkp_encoder *encoder, const struct tkp_sites *sites);
/* False if the chunk is full: add the sample again to the next chunk. The definitions written so
 * far remain valid. */
bool tkp_encoder_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
		     const struct tkp_sample *sample);
/* `counts` are indexed like tkp_counters, and say what has happened since the last chunk. */
void tkp_encoder_end(struct tkp_encoder *encoder, const uint64_t counts[TKP_COUNTERS]);

/* For the records that follow the samples. They call the first before they begin, with the latest
 * time that they tell of. They ask the second before each entry, with what it may take beyond 1
 * KiB.
 */
void tkp_encoder_end_samples(struct tkp_encoder *encoder, uint64_t last_ns);
bool tkp_encoder_has_room(const struct tkp_encoder *encoder, size_t more);
/* These give IDs in the file. They return 0 or false if the chunk is full. */
uint32_t tkp_encoder_define_thread(struct tkp_encoder *encoder, const struct tkp_thread *thread);
uint32_t tkp_encoder_define_thread_by_name(struct tkp_encoder *encoder, struct tkp_file_id *written,
					   pid_t tid, const char *name);
bool tkp_encoder_define_labels(struct tkp_encoder *encoder, struct tkp_label_set *set);
bool tkp_encoder_define_module(struct tkp_encoder *encoder, struct tkp_method *module);
bool tkp_encoder_define_location(struct tkp_encoder *encoder, struct tkp_stack_table *table,
				 struct tkp_location location, struct tkp_location *ids);

/* Whether IDs are nearing the format's limit, so that a first chunk must reset them. */
bool tkp_encoder_exhausted(const struct tkp_encoder *encoder);

#endif
