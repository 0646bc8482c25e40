/* From the reader's objects to the profile's numbers. Only the model includes this. */
#ifndef TOOL_MODEL_IMPORT_H
#define TOOL_MODEL_IMPORT_H

#include <tickprof/reader.h>

#include "model/profile.h"

/* A run of samples, or the sum of several, in the reader's terms. */
struct decoded_samples {
	struct tickprof_process *process;
	struct tickprof_thread *thread;
	struct tickprof_stack *stack;
	struct tickprof_label_set *labels;
	uint64_t request;
	struct span time;
	struct weight weight;
	bool is_sum; /* then it lies within the range, and has its squares */
};

/* These three touch nothing but their arguments, so any thread may call them. */
struct decoded_samples decode_sample(const struct tickprof_record *record);
uint64_t stack_hash(struct tickprof_stack *stack);
void import_timing(struct process *process, const struct tickprof_process *source);

uint32_t import_module(struct profile *profile, struct tickprof_module *module);
uint32_t import_stack(struct profile *profile, struct tickprof_stack *stack);
uint32_t import_thread(struct profile *profile, struct tickprof_process *process,
		       struct tickprof_thread *thread);
uint32_t profile_import_process(struct profile *profile, struct tickprof_process *process);
void profile_import_mappings(struct profile *profile, const struct tickprof_process *source,
			     struct process *process);
struct sample profile_import_samples(struct profile *profile, const struct decoded_samples *source);
struct weight import_heap_weight(const struct tickprof_heap_entry *source);
struct heap_entry profile_import_heap_entry(struct profile *profile,
					    const struct tickprof_record *record);
struct weight import_lock_weight(const struct tickprof_lock_entry *source);
enum tkp_metric import_lock_metric(const struct tickprof_lock_entry *source);
struct lock_entry profile_import_lock_entry(struct profile *profile,
					    const struct tickprof_record *record,
					    struct sample *sample);
/* Adds a record of latencies or of a request to the profile's requests. */
void profile_import_request_record(struct profile *profile, const struct tickprof_record *record);
/* The number of the request that an entry of the heap or of a lock was inside, or 0. */
uint64_t enclosing_request(const struct tickprof_record *record);
struct event import_event(const struct tickprof_record *record);

/* The reader gives an error's text to its log callback before it returns the code. The text is
 * held here, to be returned as the error's message. */
struct reader_log {
	const struct observer *observer;
	char *error;
};

void reader_log_add(struct reader_log *log, bool is_error, const char *message);
/* Gives the observer a text that is still held. */
void reader_log_flush(struct reader_log *log);
/* Sets the error for one of the reader's codes, and returns false. */
bool reader_log_fail(struct reader_log *log, int code, struct error *error);

#endif
