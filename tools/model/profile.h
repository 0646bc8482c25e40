/* The profiles that a subcommand was given, with equal things from different files made one:
 * frames, stacks, threads, processes and label sets each get a small number. */
#ifndef TOOL_MODEL_PROFILE_H
#define TOOL_MODEL_PROFILE_H

#include <tickprof/reader.h>

#include "common/intern.h"
#include "common/options.h"
#include "model/notices.h"
#include "model/tree.h"
#include "model/when.h"

#define DEFAULT_DIRECTORY "tickprof-data"

struct frame {
	string_id name;
	string_id file;
	uint32_t line;	 /* of an explicit frame's definition, or that a native one was at */
	uint32_t kind;	 /* an enum tickprof_function_kind */
	uint32_t module; /* plus one; 0 unless native */
	uint32_t inlined;
};

struct module {
	string_id path;
	string_id build_id;
};

struct mapping {
	uint32_t module;
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
};

struct label {
	string_id key;
	string_id value;
};

struct process {
	uint32_t pid;
	uint32_t parent_pid;
	string_id service;
	string_id host;
	string_id program;
	string_id version;
	uint32_t labels;
	uint32_t cpu_method;
	uint64_t period_ns;
	uint64_t median_interval_ns;
	bool has_idle_threads;		/* that were left out */
	ARRAY(struct mapping) mappings; /* the last that it had */
	struct weight weight;
};

struct thread {
	uint32_t process;
	uint32_t tid;
	string_id name; /* the last that it had */
	struct weight weight;
	bool labelled;
	bool is_wanted; /* the first of two passes found samples of it that pass the filters */
	bool idle;
	bool in_idle_pool;
	uint32_t longest_stack; /* of its longest sample */
	uint64_t longest_ns;
};

struct sample {
	uint64_t time_ns; /* real time; the sample covers the wall time before it */
	struct weight weight;
	uint32_t stack;
	uint32_t thread;
	uint32_t labels;
};

typedef void sample_visitor(void *context, const struct sample *sample);

struct profile {
	/* The caller may set these before the scan. */
	bool may_be_empty; /* go on when there is nothing to read yet */
	/* Gets every kernel event, also those before the range, once all threads are known. */
	void (*visit_event)(void *context, const struct tickprof_record *record);
	sample_visitor *visit_refused; /* gets the samples that the filters refuse */

	struct interner frames;
	struct tree stacks; /* its keys are frames */
	struct interner label_sets;
	struct interner modules;
	ARRAY(struct process) processes;
	ARRAY(struct thread) threads;
	struct interner process_keys;
	struct map thread_keys;

	struct weight total;
	struct {
		size_t threads;
		struct weight weight;
		uint32_t stack; /* of one of them */
	} idle;			/* what was left out for being so */
	struct span range;	/* that the samples can lie in; known before the first is visited */
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t events;
	struct notices notices; /* of the processes that ran within the range */
	struct tickprof_counters counters;
	struct tickprof_reader_summary input;
};

/* Reads the paths, or the default directory, into a zeroed profile, and hands each sample that
 * passes the filters, in time order, to `visit`, which may be NULL. Ends the command if there is
 * nothing to read. */
void profile_scan(struct profile *profile, const struct words *paths, sample_visitor *visit,
		  void *context);
/* Ends the command, with the notices and what is known of the cause, if the scan found no time at
 * all. */
void profile_require_samples(const struct profile *profile);
void profile_free(struct profile *profile);
/* For commands that scan again and again. Every string_id may be void afterwards. */
void profile_forget_surplus_names(void);

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t frame)
{
	return interned(&profile->frames, frame);
}

static inline const struct module *profile_module(const struct profile *profile, uint32_t module)
{
	return interned(&profile->modules, module);
}

/* The innermost frame. */
static inline const struct frame *stack_frame(const struct profile *profile, uint32_t stack)
{
	return profile_frame(profile, profile->stacks.nodes.items[stack].key);
}

static inline size_t profile_labels(const struct profile *profile, uint32_t set,
				    const struct label **labels)
{
	*labels = interned(&profile->label_sets, set);
	return profile->label_sets.values.items[set].size / sizeof **labels;
}

/* The sample's own label with that key, or else its process's, or NULL. */
const struct label *sample_label(const struct profile *profile, const struct sample *sample,
				 string_id key);

/* The process with the most samples, whose timing stands for the profile's; NULL if none. */
const struct process *main_process(const struct profile *profile);

static inline uint64_t dropped_samples(const struct profile *profile)
{
	return tkp_dropped_samples(profile->counters.losses);
}

/* For scan.c: the numbers of the reader's objects, which are cached in them. */
uint32_t profile_import_process(struct profile *profile, struct tickprof_process *process);
void profile_import_mappings(struct profile *profile, const struct tickprof_process *source,
			     struct process *process);
void profile_import_sample(struct profile *profile, const struct tickprof_record *record,
			   struct sample *sample);

#endif
