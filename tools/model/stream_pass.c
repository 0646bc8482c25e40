#include "model/stream_pass.h"

#include <pthread.h>
#include <sched.h>

#include "common/fail.h"
#include "model/filter.h"
#include "model/runs.h"
#include "tprof/reader/single_stream.h"

#define WORKERS_MAX 32
/* A sample reaches the file at the first regular flush after it, or the second if it was late. */
#define FLUSHES_PAST_RANGE 2
/* For a late flush, and for a first sample whose wall time reaches back before its process. */
#define PAST_RANGE_NS (10 * TKP_SECOND)

struct pool {
	struct stream_pass *pass;
	pthread_mutex_t lock;
	pthread_cond_t turn_changed;
	/* Under the lock. */
	size_t next_stream;
	size_t turn;	    /* the stream whose worker may call back */
	struct map flushes; /* past the range, by run, in the streams that have had their turn */
	/* These two are stored under the lock, by the worker whose turn it is. */
	bool is_stopped;
	int error;
};

struct worker {
	struct pool *pool;
	pthread_t thread;
	size_t stream;
	struct batch batch;
};

static void stop(struct pool *pool, int error)
{
	pthread_mutex_lock(&pool->lock);
	pool->error = pool->is_stopped ? pool->error : error;
	pool->is_stopped = true;
	pthread_mutex_unlock(&pool->lock);
}

/* Waits for the stream's turn, which then lasts until its end. False if the pass has been stopped.
 */
static bool hand_over(struct worker *worker)
{
	struct pool *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (pool->turn != worker->stream)
		pthread_cond_wait(&pool->turn_changed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	if (!batch_empty(&worker->batch, pool->is_stopped ? NULL : &pool->pass->visitor))
		stop(pool, 0);
	return !pool->is_stopped;
}

static void log_in_turn(void *context, int is_error, const char *message)
{
	struct worker *worker = context;
	const struct stream_pass *pass = worker->pool->pass;

	if (hand_over(worker))
		pass->log(pass->visitor.context, is_error, message);
}

static void pass_on_earlier_notice(void *context, const struct tickprof_record *record)
{
	struct worker *worker = context;

	if (!batch_add(&worker->batch, record))
		hand_over(worker);
}

/* Returns the run's new count. */
static uint32_t count_flushes(struct pool *pool, const struct tickprof_process *process,
			      uint32_t more)
{
	uint32_t count;

	pthread_mutex_lock(&pool->lock);
	count = *map_at(&pool->flushes,
			run_key(process->host, process->pid, process->start_monotonic_ns)) += more;
	pthread_mutex_unlock(&pool->lock);
	return count;
}

/* Neither the count nor the time is enough alone. An early flush leaves out blocked threads, and an
 * idle process makes none. */
static bool has_all_of_range(const struct stream_pass *pass, const struct tickprof_process *process,
			     uint32_t flushes, uint64_t time_ns)
{
	return flushes >= FLUSHES_PAST_RANGE && process->flush_ns &&
	       tkp_sat_sub(tkp_sat_sub(time_ns, pass->range.end_ns), PAST_RANGE_NS) /
			       FLUSHES_PAST_RANGE >
		       process->flush_ns;
}

enum verdict {
	STREAM_WANTED,
	STREAM_IRRELEVANT,
	STREAM_REFUSED
};

static enum verdict judge(struct pool *pool, struct tkp_single_stream *single, uint64_t first_ns)
{
	const struct stream_pass *pass = pool->pass;
	bool is_late = !pass->reads_past_range && first_ns > pass->range.end_ns;
	bool filters = pass->filter && filters_processes(pass->filter);
	uint64_t start_ns = 0;
	const struct tickprof_process *process =
		is_late || filters ? tkp_single_stream_peek(single, &start_ns) : NULL;

	if (process && is_late &&
	    (tkp_sat_sub(start_ns, pass->range.end_ns) > PAST_RANGE_NS ||
	     has_all_of_range(pass, process, count_flushes(pool, process, 0), first_ns)))
		return STREAM_IRRELEVANT;
	if (!process || !filters || !filter_refuses_source(pass->filter, process))
		return STREAM_WANTED;
	return !pass->refused_pids ||
			       map_get(pass->refused_pids, run_key(process->host, process->pid, 0))
		       ? STREAM_REFUSED
		       : STREAM_IRRELEVANT;
}

static int decode(struct worker *worker, struct tkp_single_stream *single)
{
	const struct stream_pass *pass = worker->pool->pass;
	const struct tickprof_record *record;
	uint64_t flush_ns = pass->range.end_ns;
	uint32_t flushes = 0;
	int result;

	batch_begin_stream(&worker->batch);
	while ((result = tkp_single_stream_next(single, &record)) > 0) {
		if (tkp_sat_sub(record->time_ns, pass->range.end_ns) > SAMPLE_LENGTH_MAX ||
		    (record->time_ns > flush_ns &&
		     has_all_of_range(pass, record->process, flushes, record->time_ns)))
			break;
		if (record->counters && record->time_ns > flush_ns && !pass->reads_past_range) {
			flush_ns = record->time_ns;
			flushes++;
		}
		if (batch_add(&worker->batch, record))
			continue;
		if (!hand_over(worker))
			break;
		pass->progress(pass->visitor.context, tkp_single_stream_bytes_read(single), false);
	}
	if (flushes && hand_over(worker))
		count_flushes(worker->pool, record->process, flushes);
	return result;
}

static void read_stream(struct worker *worker)
{
	struct pool *pool = worker->pool;
	struct stream_pass *pass = pool->pass;
	struct tkp_stream_outline outline = tkp_stream_outline(pass->reader, worker->stream);
	const struct tickprof_reader_opts opts = {
		.log = log_in_turn,
		.earlier_notice = pass->wants_earlier_notices ? pass_on_earlier_notice : NULL,
		.context = worker,
	};
	struct tkp_single_stream *single =
		tkp_single_stream_open(pass->reader, worker->stream, &opts, pass->from_ns);
	enum verdict verdict = STREAM_IRRELEVANT;
	int result = 0;

	if (!single)
		fail("out of memory");
	if (outline.last_ns >= pass->from_ns &&
	    tkp_sat_sub(outline.first_ns, pass->range.end_ns) <= SAMPLE_LENGTH_MAX)
		verdict = judge(pool, single, outline.first_ns);
	if (verdict == (pass->reads_only_refused ? STREAM_REFUSED : STREAM_WANTED))
		result = decode(worker, single);
	if (hand_over(worker))
		pass->progress(pass->visitor.context, outline.bytes, true);
	if (result < 0)
		stop(pool, result);
	pass->refused_streams += verdict == STREAM_REFUSED;

	pthread_mutex_lock(&pool->lock);
	pool->turn++;
	pthread_cond_broadcast(&pool->turn_changed);
	pthread_mutex_unlock(&pool->lock);
	tkp_single_stream_close(single);
}

static bool take_stream(struct worker *worker)
{
	struct pool *pool = worker->pool;
	bool has_one;

	pthread_mutex_lock(&pool->lock);
	has_one = !pool->is_stopped && pool->next_stream < tkp_stream_count(pool->pass->reader);
	worker->stream = pool->next_stream;
	pool->next_stream += has_one;
	pthread_mutex_unlock(&pool->lock);
	return has_one;
}

static void *work(void *context)
{
	struct worker *worker = context;
	const struct stream_pass *pass = worker->pool->pass;

	worker->batch = (struct batch){ .summing = pass->summing, .range = pass->range };
	while (take_stream(worker))
		read_stream(worker);
	batch_free(&worker->batch);
	return NULL;
}

/* One more than the cores, so that none is idle while a worker waits for its turn. */
static size_t workers_wanted(const struct stream_pass *pass)
{
	cpu_set_t cpus;
	size_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
								     : WORKERS_MAX;

	return tkp_min(tkp_min(cores + (cores > 1), WORKERS_MAX), tkp_stream_count(pass->reader));
}

int stream_pass_run(struct stream_pass *pass)
{
	struct pool pool = { pass, PTHREAD_MUTEX_INITIALIZER,
			     .turn_changed = PTHREAD_COND_INITIALIZER };
	struct worker workers[WORKERS_MAX] = { { .pool = &pool } };
	size_t wanted = workers_wanted(pass);
	size_t count = 1;

	for (; count < wanted; count++) {
		workers[count].pool = &pool;
		if (pthread_create(&workers[count].thread, NULL, work, &workers[count]) != 0)
			break;
	}
	work(&workers[0]);
	while (--count > 0)
		pthread_join(workers[count].thread, NULL);
	map_free(&pool.flushes);
	return pool.error;
}
