/* The profiles that a subcommand was given, merged:
 * equal frames, stacks, threads, processes and label sets share one small number. */
#ifndef TOOL_MODEL_PROFILE_H
#define TOOL_MODEL_PROFILE_H

#include "common/intern.h"
#include "model/event.h"
#include "model/heap.h"
#include "model/locks.h"
#include "model/notices.h"
#include "model/query.h"
#include "model/requests.h"
#include "model/tree.h"
#include "model/unknown.h"
#include "model/when.h"
#include "runtime/counters.h"

struct frame {
	string_id name;
	string_id file;
	uint32_t line;	 /* an explicit frame's definition; a native frame's position */
	uint32_t kind;	 /* the reader's enum tickprof_function_kind */
	uint32_t module; /* plus one; 0 unless native */
	uint32_t inlined;
	uint32_t start; /* the low half of the address of the native function, or of the one that
			   this is inlined in */
	uint32_t has_debug_info; /* the calls that are inlined here are known */
	uint64_t address;	 /* as the module's file gives it, if the caller wants it */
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

/* How CPU time was divided among stacks. */
struct cpu_method {
	const char *key; /* in JSON */
	const char *text;
};

/* Number 0 is the unknown method. NULL past the last one. */
const struct cpu_method *cpu_method(uint32_t number);

/* By how much the budget had lengthened the two periods; 0 or 1 if it had not. */
struct strides {
	uint32_t cpu;
	uint32_t wall;
};

struct process {
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_monotonic_ns;
	uint64_t run; /* its run_key() */
	string_id service;
	string_id host;
	string_id program;
	string_id version;
	uint32_t labels;
	uint32_t cpu_method; /* a number that cpu_method() knows */
	uint64_t period_ns;
	uint64_t wall_period_ns; /* between two looks at a thread's state */
	uint64_t median_interval_ns;
	uint64_t budget_ppm;		/* 0 if there is none */
	struct strides strides;		/* as of the sample being read */
	bool has_namesake;		/* another has the same host, service and PID */
	bool has_idle_threads;		/* some were left out as idle */
	ARRAY(struct mapping) mappings; /* the latest */
	struct weight weight;
};

/* The usual period of the kernel's tick, which is as often as a CPU timer can fire. */
#define KERNEL_TICK_NS (4 * TKP_MS)

bool has_cpu_timers(const struct process *process);
bool has_native_samples(const struct process *process);
/* The CPU time between two samples that are independent of each other. */
uint64_t cpu_resolution_ns(const struct process *process);

/* True for a native sample of a running thread. Any other sample's count is in wall periods. */
static inline bool is_counted_in_cpu_periods(const struct process *process,
					     const struct weight *weight)
{
	return process->wall_period_ns > process->period_ns && weight->values[TKP_METRIC_CPU] > 0;
}

/* What a thread did under all of its names, as far as that decides whether it is idle. */
struct thread_activity {
	uint64_t cpu_ns;
	uint64_t wall_ns;
	uint64_t first_ns;
	bool labelled;	     /* or was inside a request */
	bool has_open_wait;  /* for a lock, at some flush */
	bool is_surely_busy; /* these two are for held_samples.h */
	bool is_deferred;
	uint32_t main_wait; /* the stack in which it waited longest */
	uint64_t main_wait_ns;
};

/* A thread, for the time that it had one name. */
struct thread {
	uint32_t process;
	uint32_t tid;
	string_id name;
	uint32_t first; /* the number of its entry for its first name, which stands for them all */
	struct weight weight;
	bool has_namesake; /* another has the same host, name and ID */
	bool is_wanted;	   /* the first of two passes found samples of it that pass the filters */
	bool idle;
	bool in_idle_pool;
	/* These two only in a first entry. */
	bool is_renamed;
	struct thread_activity activity; /* only where idle threads are looked for */
};

struct sample {
	uint64_t time_ns; /* real time; the sample covers the wall time before it */
	struct weight weight;
	uint32_t stack;
	uint32_t thread;
	uint32_t labels;
	uint64_t request; /* its number in the process, or 0; all that the filters need of it */
};

/* Summed over the processes. */
struct profile_counters {
	uint64_t ticks;
	uint64_t late_ticks;
	uint64_t profiler_cpu_ns;
	uint64_t cost_in_host_ns;
	struct {
		uint64_t ns;
		struct span span;
		uint64_t cpu_period_ns; /* the longest */
		uint64_t wall_period_ns;
		bool has_strides; /* if not, only the heap or locks were held back */
	} held_back;
	uint64_t losses[TICKPROF_LOSS_SLOTS];
};

/* What was read, before any filter. */
struct profile_input {
	uint64_t files;
	uint64_t chunks;
	uint64_t bytes;
	uint64_t warnings;
	uint64_t first_ns;
	uint64_t last_ns;
};

typedef void sample_visitor(void *context, const struct sample *sample);

/* What a visitor needs. The less that is, the faster the scan. */
enum sample_order {
	SAMPLES_SUMMED,	    /* like samples may come as one, whose time is that of the last */
	SAMPLES_BY_PROCESS, /* one by one, and those of each process in the order of time */
	SAMPLES_BY_TIME,    /* all in the order of time, which holds every open stream in memory */
};

/* A first pass, for a caller that must know the whole before it can place a part. */
struct survey {
	sample_visitor *visit; /* its samples are summed */
	void (*visit_lock)(void *context, const struct sample *sample,
			   const struct lock_entry *entry);
	/* Threads are known by now, and which are idle. `span` holds all that will be visited. */
	void (*end)(void *context, struct span span);
};

/* Caches of the import. */
struct known_stacks {
	struct map names; /* by the hash of a function */
	struct known_stack {
		uint64_t hash;
		uint32_t node;
	} __attribute__((packed)) * stacks;
	size_t capacity;
};

struct profile {
	/* The caller sets the query before the scan, and may set the rest of this paragraph. */
	const struct query *query; /* must outlive the profile */
	enum tkp_metric metric;	   /* every weight and sample is of this metric's group */
	bool needs_heap;	   /* as it does anyway for a metric of the heap */
	bool may_be_empty;	   /* go on when there is nothing to read yet */
	bool wants_addresses;	   /* tell native frames apart by them, which takes more memory */
	enum request_use request_use;
	enum sample_order order;
	const struct survey *survey;
	/* Gets every kernel event, also those before the range, once all threads are known. It
	 * needs SAMPLES_BY_TIME. */
	void (*visit_event)(void *context, const struct event *event);
	sample_visitor *visit_refused; /* gets the samples that the filters refuse */
	/* Gives the heap's columns. It is called once, with the time of the first entry. */
	struct columns (*lay_out_heap)(void *context, uint32_t process, uint64_t start_ns);
	/* The heap's visit_level(), for the cells that pass the filters. */
	void (*visit_level)(void *context, uint32_t cell, uint64_t time_ns);
	/* Gets the samples of locks that pass the filters, whatever the metric, and the open waits.
	 */
	void (*visit_lock)(void *context, const struct sample *sample,
			   const struct lock_entry *entry);

	struct interner frames;
	struct tree stacks; /* its keys are frames */
	struct interner label_sets;
	struct interner modules;
	ARRAY(struct mapping) first_mappings; /* by module; zero where none was seen */
	ARRAY(struct process) processes;
	ARRAY(struct thread) threads;
	struct interner process_keys;
	struct map latest_threads; /* by process and ID; plus one */
	struct map named_threads;  /* and by name too */
	struct known_stacks known;
	bool has_many_hosts;
	bool has_divided_time; /* of brief processes */

	struct weight total;
	uint64_t samples_with[TKP_SLOTS]; /* those of the total that have a value in the slot */
	struct heap heap;		  /* has all of the heap's groups, whatever the metric */
	struct locks locks;		  /* likewise */
	struct requests requests;
	struct unknown_time unknown;
	struct {
		size_t threads;
		struct weight weight;
		uint32_t stack; /* of one of them */
	} idle;			/* the idle threads that were left out */
	struct span range;	/* that the samples can lie in; known before the first is visited */
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t events;
	struct notices notices; /* of the processes that ran within the range */
	struct profile_counters counters;
	struct profile_input input;
};

/* Reads the query's paths into the profile, and hands each sample that passes the filters
 * to `visit`, which may be NULL. The time of processes that were too brief for a sample
 * comes last. For a metric of the heap there is one sample for each cell, with the time of its
 * run's end. After a failure too, the profile must be freed. */
bool profile_scan(struct profile *profile, sample_visitor *visit, void *context,
		  struct error *error);
/* The same, but finding no samples is a failure. The error then gives what is known of the cause,
 * and the observer has been given the profile's notices. */
bool profile_load(struct profile *profile, sample_visitor *visit, void *context,
		  struct error *error);
/* The error for a profile without a heap. Returns false. */
bool explain_no_heap(const struct profile *profile, struct error *error);
bool explain_no_locks(struct error *error);
/* CPU and wall time, and the others that the profile has. */
struct metric_list metrics_in(const struct profile *profile);
void profile_free(struct profile *profile);
/* Bounds the memory of a command that scans repeatedly. It may invalidate every string_id. */
void trim_name_caches(struct symbolizer *symbolizer);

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

static inline const struct process *sample_process(const struct profile *profile,
						   const struct sample *sample)
{
	return &profile->processes.items[profile->threads.items[sample->thread].process];
}

static inline struct thread *first_entry(const struct profile *profile, uint32_t thread)
{
	return &profile->threads.items[profile->threads.items[thread].first];
}

static inline struct sample heap_sample(const struct heap *heap, const struct heap_cell *cell,
					enum tkp_metric_group group)
{
	return (struct sample){ heap->runs.items[cell->run].span.end_ns,
				cell->weights.of[group],
				cell->stack,
				cell->thread,
				cell->labels,
				cell->request };
}

/* NULL outside requests, for one without a record, and if the profile has no table of them. */
static inline const struct known_request *sample_request(const struct profile *profile,
							 const struct sample *sample)
{
	return requests_find(&profile->requests, profile->threads.items[sample->thread].process,
			     sample->request);
}

/* The sample's own label with that key, or else its process's, or NULL. */
const struct label *sample_label(const struct profile *profile, const struct sample *sample,
				 string_id key);

/* Of the processes that the filters take, the one with the most samples. Its timing stands for the
 * profile's. NULL if there is none. */
const struct process *main_process(const struct profile *profile);

static inline uint64_t dropped_samples(const struct profile *profile)
{
	return tkp_dropped_samples(profile->counters.losses);
}

#endif
