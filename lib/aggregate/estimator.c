#include "aggregate/estimator.h"

#define SAMPLES_A_CALL 4
#define BYTES_A_SAMPLE 256 /* of the memory allowed; the rest is the tables' */

static uint32_t thread_count(const struct tkp_estimator *estimator)
{
	return estimator->threads->held[TKP_HELD_BY_FLUSHER].count;
}

/* Closing a window may add two samples for each thread, and two for the process. */
static bool reserve_samples(struct tkp_estimator *estimator, uint32_t threads)
{
	size_t samples = (size_t)estimator->count + SAMPLES_A_CALL + 2 * ((size_t)threads + 1);

	if (!tkp_reserve(&estimator->sample_memory, samples * sizeof *estimator->samples))
		return false;
	estimator->samples = estimator->sample_memory.base;
	return true;
}

bool tkp_estimator_init(struct tkp_estimator *estimator, struct tkp_thread_table *threads,
			size_t memory)
{
	estimator->uncovered_marker = TKP_MARKER_UNSAMPLED;
	for (int rate = 0; rate < TKP_RATES; rate++)
		estimator->strides[rate] = 1;
	estimator->threads = threads;
	estimator->slot = tkp_thread_table_add_slot(threads, TKP_HELD_BY_FLUSHER,
						    sizeof(struct tkp_thread_times));
	estimator->capacity = (uint32_t)(memory / BYTES_A_SAMPLE / 4 * 3);
	return tkp_stack_table_init(&estimator->tables, memory);
}

bool tkp_estimator_open(struct tkp_estimator *estimator)
{
	estimator->others = tkp_estimator_add_thread(estimator, 0);
	return estimator->others != NULL;
}

void tkp_estimator_free(struct tkp_estimator *estimator)
{
	tkp_stack_table_free(&estimator->tables);
	tkp_release(&estimator->sample_memory);
}

struct tkp_thread *tkp_estimator_find_thread(const struct tkp_estimator *estimator, pid_t tid)
{
	return tkp_thread_find(estimator->threads, TKP_HELD_BY_FLUSHER, tid);
}

struct tkp_thread *tkp_estimator_add_thread(struct tkp_estimator *estimator, pid_t tid)
{
	return reserve_samples(estimator, thread_count(estimator) + 1)
		       ? tkp_thread_take(estimator->threads, TKP_HELD_BY_FLUSHER, tid)
		       : NULL;
}

bool tkp_estimator_reserve_samples(struct tkp_estimator *estimator)
{
	return estimator->count + SAMPLES_A_CALL <= estimator->capacity &&
	       reserve_samples(estimator, thread_count(estimator));
}

bool tkp_estimator_reserve(struct tkp_estimator *estimator)
{
	return tkp_estimator_reserve_samples(estimator) &&
	       tkp_stack_table_reserve(&estimator->tables);
}

bool tkp_estimator_is_crowded(const struct tkp_estimator *estimator)
{
	return estimator->count > estimator->capacity / 3 * 2 ||
	       tkp_stack_table_crowded(&estimator->tables) ||
	       thread_count(estimator) > estimator->threads->capacity / 4 * 3;
}

struct tkp_sample *tkp_estimator_add_sample(struct tkp_estimator *estimator,
					    const struct tkp_thread *thread, uint64_t time_ns)
{
	struct tkp_sample *sample = &estimator->samples[estimator->count++];

	*sample = (struct tkp_sample){ .time_ns = time_ns, .thread = thread->index };
	return sample;
}

void tkp_estimator_add_weight(struct tkp_estimator *estimator, struct tkp_sample *sample,
			      uint32_t cpu_weight)
{
	sample->cpu_weight += cpu_weight;
	tkp_times_of(estimator, tkp_thread_at(estimator->threads, sample->thread))->cpu_weight +=
		cpu_weight;
}

struct tkp_sample *tkp_estimator_add_marker(struct tkp_estimator *estimator,
					    const struct tkp_thread *thread, enum tkp_marker marker,
					    uint64_t time_ns, uint64_t cpu_ns)
{
	struct tkp_sample *sample = tkp_estimator_add_sample(estimator, thread, time_ns);

	sample->stack = tkp_marker_stack(marker);
	sample->values[TKP_METRIC_CPU] = cpu_ns;
	/* A thread without frames has no ticks, so its CPU time is all that is known of its wall
	 * time. Any other thread's wall time is in its ticks already. */
	sample->values[TKP_METRIC_WALL] = marker == TKP_MARKER_NO_FRAME ? cpu_ns : 0;
	return sample;
}

uint64_t tkp_estimator_advance(struct tkp_estimator *estimator, struct tkp_thread *thread,
			       uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t used_ns = tkp_sat_sub(cpu_ns, times->cpu_ns);

	times->cpu_ns += used_ns;
	estimator->explained_cpu_ns += used_ns;
	return used_ns;
}

void tkp_estimator_end_thread(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	times->pending_cpu_ns += (int64_t)tkp_estimator_advance(estimator, thread, cpu_ns);
	times->life = TKP_LIFE_ENDED;
}

bool tkp_estimator_next_window(struct tkp_estimator *estimator)
{
	bool clears = tkp_stack_table_crowded(&estimator->tables) ||
		      !tkp_stack_table_reserve(&estimator->tables);

	estimator->count = 0;
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		struct tkp_thread_times *times = tkp_times_of(estimator, thread);

		if (clears)
			times->last_capture = (struct tkp_location){ 0 };
		if (times->life == TKP_LIFE_FINISHED) {
			tkp_thread_drop(estimator->threads, TKP_HELD_BY_FLUSHER, thread);
		} else if (clears && times->run_state != TKP_STATE_RUNNING) {
			times->run_state = TKP_STATE_BLOCKED_SOMEWHERE;
			times->blocked_in = (struct tkp_location){ .stack = tkp_marker_stack(
									   TKP_MARKER_UNSAMPLED) };
		}
	}
	if (clears)
		tkp_stack_table_clear(&estimator->tables);
	return clears;
}
