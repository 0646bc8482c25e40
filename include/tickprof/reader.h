/* Reads .tprof files as one sequence of records in time order. pkg-config: tickprof-reader.
 *
 * Calls return 0 or -errno unless they say otherwise. A reader belongs to one thread at a time.
 * Its memory depends on the names and stacks in use, not on the number of samples.
 *
 * The reader owns every struct that it hands out, and later versions may append fields. They are
 * valid until the next call on the reader. The `user` fields alone are the caller's to write: each
 * starts at zero and comes back whenever the same object does, so it can cache a look-up.
 * Strings are never NULL, and are untrusted: any bytes but NUL. */
#ifndef TICKPROF_READER_H
#define TICKPROF_READER_H

#include <stddef.h>
#include <stdint.h>

#include <tickprof/common.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tickprof_label {
	const char *key;
	const char *value;
};

struct tickprof_label_set {
	uintptr_t user;
	size_t count;
	const struct tickprof_label *labels;
};

/* How CPU time was divided among stacks. */
enum tickprof_cpu_method {
	TICKPROF_CPU_UNKNOWN,
	TICKPROF_CPU_CLOCKS,	    /* threads' CPU clocks */
	TICKPROF_CPU_SWITCH_EVENTS, /* perf_event_open's context switches */
	TICKPROF_CPU_TASK_CLOCK,    /* native samples from perf_event_open */
	TICKPROF_CPU_TIMERS,	    /* native samples from CPU timers and a signal */
	TICKPROF_CPU_TASK_CLOCK_AND_TIMERS,
	TICKPROF_CPU_SWITCH_EVENTS_AND_CLOCKS, /* some threads went without the events */
};

/* A program or a shared library. */
struct tickprof_module {
	uintptr_t user;
	const char *path;
	const char *build_id; /* in hexadecimal; may be empty */
};

/* Where a module's code lies in memory. */
struct tickprof_mapping {
	struct tickprof_module *module;
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
};

struct tickprof_process {
	uintptr_t user;
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_monotonic_ns; /* of sampling; with host and pid, it identifies a run */
	const char *service;
	const char *host;
	const char *program;
	const char *version; /* of the library that wrote the file */
	struct tickprof_label_set labels;
	uint32_t max_depth;
	/* The rest are as of the current record. */
	uint32_t cpu_method; /* an enum tickprof_cpu_method */
	uint64_t period_ns;
	uint64_t median_interval_ns; /* 0 while unknown */
	size_t mapping_count;
	const struct tickprof_mapping *mappings;
	/* Between two looks at a thread's state. Where it is longer than period_ns, the median
	 * interval, the ticks and a blocked sample's count are those of the looks. */
	uint64_t wall_period_ns;
	uint64_t budget_ppm; /* TICKPROF_BUDGET, in millionths; 0 if there is none */
	/* To stay within it, period_ns and wall_period_ns are lengthened by these factors. Samples'
	 * times already allow for that. */
	uint32_t cpu_stride;
	uint32_t wall_stride;
	uint64_t flush_ns; /* TICKPROF_FLUSH; 0 in older files */
};

struct tickprof_thread {
	uintptr_t user;
	uint32_t tid; /* 0 stands for threads that came and went unseen */
	const char *name;
};

enum tickprof_function_kind {
	TICKPROF_FUNCTION_EXPLICIT,
	TICKPROF_FUNCTION_MARKER,  /* the profiler's own, such as "[truncated]" */
	TICKPROF_FUNCTION_NATIVE,  /* named by its symbol, which may be mangled */
	TICKPROF_FUNCTION_UNNAMED, /* native, and named "module+0xADDRESS" */
	/* Named by its runtime, or else "[generated code]". It has no module. */
	TICKPROF_FUNCTION_GENERATED,
	TICKPROF_FUNCTION_KERNEL, /* it has no module and no address */
};

struct tickprof_function {
	uintptr_t user;
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t kind;			/* an enum tickprof_function_kind */
	struct tickprof_module *module; /* NULL unless native */
	uint64_t address;		/* of its start, as the module's file gives it */
};

/* A stack is its innermost frame and the stack that called it. */
struct tickprof_stack {
	uintptr_t user;
	struct tickprof_stack *caller; /* NULL at the root */
	struct tickprof_function *function;
	uint32_t depth;	 /* 1 at the root */
	uint32_t offset; /* if native: from the function's start to the instruction, or into the
			    call */
};

/* A run of samples with one stack, which covers the wall_ns before the record's time. */
struct tickprof_sample {
	struct tickprof_thread *thread;
	struct tickprof_stack *stack;
	struct tickprof_label_set *labels;
	uint64_t count; /* 0 for time that is known without any sample */
	uint64_t wall_ns;
	uint64_t cpu_ns;
	uint64_t request; /* the number of the one that the thread was in, or 0 */
};

/* What happened since the process's previous record of this type. */
struct tickprof_counters {
	uint64_t ticks;
	uint64_t late_ticks;
	uint64_t profiler_cpu_ns;
	uint64_t losses[TICKPROF_LOSS_SLOTS];
	uint64_t cost_in_host_ns; /* of taking samples in the host's threads; 0 in older files */
	uint64_t held_back_ns;	  /* for which a stride was over 1 */
};

enum tickprof_field_type {
	TICKPROF_FIELD_UNSIGNED,
	TICKPROF_FIELD_SIGNED, /* cast its number to int64_t */
	TICKPROF_FIELD_ADDRESS,
	TICKPROF_FIELD_TEXT, /* also an array, as hexadecimal numbers with spaces between */
};

/* These two stand in arrays, and so never grow. */
struct tickprof_field {
	const char *name;
	uint32_t type; /* an enum tickprof_field_type */
};

struct tickprof_value {
	uint64_t number;
	const char *text;
};

struct tickprof_event_kind {
	uintptr_t user;
	const char *system;
	const char *name;
	size_t field_count;
	const struct tickprof_field *fields;
};

/* One of the kernel's trace events. Its record's process is the recorder, whose period is 0. */
struct tickprof_event {
	struct tickprof_event_kind *kind;
	struct tickprof_thread *thread; /* that was on the CPU; its tid is 0 if none was */
	uint32_t cpu;
	uint32_t in_interrupt;
	const struct tickprof_value *values; /* one for each field */
};

/* The heap is told a flush period at a time: BEGIN, what was live then, and what happened next. So
 * any period alone gives the live blocks at each of its instants. */
enum tickprof_heap_kind {
	TICKPROF_HEAP_BEGIN,	/* forget the process's live blocks; `bytes` is the mean interval */
	TICKPROF_HEAP_LIVE,	/* live, and allocated earlier or by the parent of a fork */
	TICKPROF_HEAP_ALLOC,	/* allocated now, and so live too */
	TICKPROF_HEAP_FREE,	/* no longer live; the thread, stack and labels are those of then */
	TICKPROF_HEAP_RESIDENT, /* `bytes` is the process's resident size */
};

/* The record has the time of its chunk's end, and the entry its own. */
struct tickprof_heap_entry {
	uint32_t kind; /* an enum tickprof_heap_kind */
	uint64_t time_ns;
	uint64_t bytes;
	/* The rest are NULL or 0 for BEGIN and RESIDENT. */
	struct tickprof_thread *thread;
	struct tickprof_stack *stack;
	struct tickprof_label_set *labels;
	uint64_t samples; /* the sampled blocks, which stand for `count` blocks and `bytes` */
	uint64_t count;
	/* Standard deviations. Their squares add up, and a FREE takes back what was added. */
	uint64_t bytes_deviation;
	uint64_t count_deviation;
	uint64_t request; /* as in a sample; only for ALLOC */
};

/* It stands in an array, and so never grows. The latencies are from low_ns to below high_ns. */
struct tickprof_latency_bucket {
	uint64_t low_ns;
	uint64_t high_ns;
	uint64_t count;
	uint64_t queued_ns; /* the sum for these requests */
};

/* Every request of one name that ended in the flush period up to the record's time. */
struct tickprof_latencies {
	const char *name;
	uint64_t period_ns;
	uint64_t max_ns;
	uint64_t open; /* how many had not ended by then */
	size_t bucket_count;
	const struct tickprof_latency_bucket *buckets; /* in rising order; none is empty */
};

/* A request that has a sample, or is among the slowest of its name in a flush period. The oldest
 * open ones are told at every flush. The record has the time of its chunk's end, and may come
 * before or after the request's last samples. */
struct tickprof_request_entry {
	uint64_t number; /* unique within a run */
	const char *name;
	const char *id; /* may be empty */
	struct tickprof_label_set *labels;
	uint64_t begin_ns; /* since the Unix epoch */
	uint64_t duration_ns;
	uint64_t queued_ns;
	uint32_t tid; /* that began it */
	uint32_t is_open;
};

enum tickprof_lock_kind {
	TICKPROF_LOCK_WAIT, /* this thread and stack waited for the lock */
	TICKPROF_LOCK_HOLD, /* others waited for it until this thread and stack released it */
	/* A wait that had not ended at a flush. `ns` is its age, which WAIT entries have too. */
	TICKPROF_LOCK_OPEN_WAIT,
};

/* The record has the time of its chunk's end, and the entry its own. */
struct tickprof_lock_entry {
	uint32_t kind; /* an enum tickprof_lock_kind */
	uint64_t time_ns;
	struct tickprof_thread *thread;
	struct tickprof_stack *stack;
	struct tickprof_label_set *labels;
	uint64_t request;		/* as in a sample */
	uint64_t address;		/* of the lock */
	struct tickprof_module *module; /* whose variable it is, or NULL */
	uint64_t module_address;	/* as that module's file gives it */
	uint64_t ns;			/* estimated */
	uint64_t deviation_ns;		/* a standard deviation; their squares add up */
	uint64_t count;			/* of waits or releases, estimated; may be 0 */
	/* These two for OPEN_WAIT. */
	uint32_t holder_tid; /* 0 if unknown */
	uint32_t has_timeout;
};

/* Pass over types that you do not know. */
enum tickprof_record_type {
	TICKPROF_RECORD_SAMPLE = 1,
	TICKPROF_RECORD_COUNTERS,
	TICKPROF_RECORD_EVENT,
	TICKPROF_RECORD_NOTICE,
	TICKPROF_RECORD_HEAP,
	TICKPROF_RECORD_LATENCIES,
	TICKPROF_RECORD_REQUEST,
	TICKPROF_RECORD_LOCK,
};

struct tickprof_record {
	uint32_t type;	  /* an enum tickprof_record_type */
	uint64_t time_ns; /* since the Unix epoch */
	uint64_t monotonic_ns;
	/* A stream is one process's chunks between two rotations, numbered from 0. Its ID is
	 * random.
	 */
	uint64_t stream_id;
	uint64_t chunk;
	struct tickprof_process *process;
	const struct tickprof_sample *sample; /* each is NULL in records of other types */
	const struct tickprof_counters *counters;
	const struct tickprof_event *event;
	/* A message from the library in that process. Each stream repeats the earlier ones. */
	const char *notice;
	const struct tickprof_heap_entry *heap;
	const struct tickprof_latencies *latencies;
	const struct tickprof_request_entry *request;
	const struct tickprof_lock_entry *lock;
};

struct tickprof_reader;

struct tickprof_reader_opts {
	uint32_t size;
	uint32_t reserved; /* must be zero */
	/* Receives the cause of each failure, and a warning for each damaged part that is passed
	 * over. Messages quote file names as they are. */
	void (*log)(void *context, int is_error, const char *message);
	/* To pass over what an earlier reader has seen: the first chunk that is wanted of a stream.
	 * It is asked once for each, while the reader opens. */
	uint64_t (*first_chunk)(void *context, uint64_t stream_id);
	void *context;
	/* Receives the notices that a seek passes over in streams that reach its time, since they
	 * still apply. It must not call the reader. Those streams' earlier chunks are then
	 * inflated, though their samples are not decoded. */
	void (*earlier_notice)(void *context, const struct tickprof_record *record);
};

#define TICKPROF_READER_OPTS_INIT TICKPROF_SIZED_(tickprof_reader_opts)

/* Each path is a file, plain or gzipped; a directory, searched to any depth; or "-" for standard
 * input. What is appended to a file later is not read. `opts` may be NULL.
 * Return: 0; -EBADMSG for a named file that is no profile; -EPROTONOSUPPORT for a newer format;
 * the system's error. */
TICKPROF_EXPORT_ int tickprof_reader_open(const char *const *paths, size_t count,
					  const struct tickprof_reader_opts *opts,
					  struct tickprof_reader **out);

/* NULL is fine. */
TICKPROF_EXPORT_ void tickprof_reader_close(struct tickprof_reader *reader);

/* Return: 1 with a record, 0 at the end, or -errno. */
TICKPROF_EXPORT_ int tickprof_reader_next(struct tickprof_reader *reader,
					  const struct tickprof_record **out);

/* Visit the remaining records, until `visit` returns nonzero. The cursor stays after that record.
 * Return: 0 at the end, what `visit` returned, or -errno. */
TICKPROF_EXPORT_ int tickprof_reader_each(struct tickprof_reader *reader,
					  int (*visit)(void *context,
						       const struct tickprof_record *record),
					  void *context);

/* Go to the first record at or after the time. Earlier chunks' samples are not inflated,
 * unless `earlier_notice` is set. */
TICKPROF_EXPORT_ int tickprof_reader_seek(struct tickprof_reader *reader, uint64_t time_ns);

/* Plain bytes: it may be saved, and used with another reader of the same profiles. */
struct tickprof_position {
	uint64_t opaque[4];
};

TICKPROF_EXPORT_ void tickprof_reader_tell(const struct tickprof_reader *reader,
					   struct tickprof_position *position);
TICKPROF_EXPORT_ int tickprof_reader_resume(struct tickprof_reader *reader,
					    const struct tickprof_position *position);

struct tickprof_reader_summary {
	uint64_t files;
	uint64_t chunks;
	uint64_t bytes;
	uint64_t first_ns; /* of the records, since the Unix epoch; 0 if there are none */
	uint64_t last_ns;
	/* These grow as the cursor moves. */
	uint64_t bytes_read;
	uint64_t sample_bytes_inflated;
	uint64_t warnings;
	/* What could not be opened inside a directory. Each is among the warnings too. */
	uint64_t unopened;
};

/* Valid, and kept up to date, until the reader is closed. */
TICKPROF_EXPORT_ const struct tickprof_reader_summary *
tickprof_reader_summary_get(const struct tickprof_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
