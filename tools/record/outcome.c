#include "record/outcome.h"

#include <malloc.h>

#include <tickprof/reader.h>

#include "common/fail.h"
#include "common/units.h"
#include "model/debug_files.h"
#include "runtime/counters.h"
#include "settings/address.h"
#include "view/shell_word.h"

#define HEAP_KEPT (16 << 20)
#define NO_SAMPLES "no samples so far: "

struct tally {
	struct notices *notices;
	struct map processes;
	struct debug_files files;
	struct interner build_ids; /* that the cache has been offered */
	uint64_t samples;
	uint64_t dropped;
	uint64_t cpu_ns;
	bool has_locks;
	bool has_heap;
	uint64_t heap_samples;
	uint64_t allocated_bytes;
	bool has_requests;
	uint64_t requests; /* that ended */
	bool has_earlier;
};

static void print_notices(const struct notices *notices)
{
	char *line;

	for (uint32_t at = 0; (line = notices_line(notices, at, NOTICES_SHOWN)); at++) {
		notice("%s", line);
		free(line);
	}
}

/* The next release may replace the binaries before anyone reads the profile. `user` marks the
 * stacks and modules that have been seen. */
static void cache_modules(struct tally *tally, struct tickprof_stack *stack)
{
	for (; stack && !stack->user; stack = stack->caller) {
		struct tickprof_module *module = stack->function->module;
		size_t known = tally->build_ids.values.count;

		stack->user = true;
		if (!module || module->user)
			continue;
		module->user = true;
		if (intern(&tally->build_ids, module->build_id, strlen(module->build_id)) == known)
			debug_file_keep(&tally->files, module->path, module->build_id);
	}
}

static void count_heap_entry(struct tally *tally, const struct tickprof_heap_entry *entry)
{
	tally->has_heap = true;
	if (entry->kind == TICKPROF_HEAP_ALLOC) {
		tally->heap_samples += entry->samples;
		tally->allocated_bytes += entry->bytes;
	}
	cache_modules(tally, entry->stack);
}

static void count_requests(struct tally *tally, const struct tickprof_latencies *latencies)
{
	tally->has_requests = true;
	for (size_t at = 0; at < latencies->bucket_count; at++)
		tally->requests += latencies->buckets[at].count;
}

static int count_record(void *context, const struct tickprof_record *record)
{
	const struct tickprof_process *process = record->process;
	struct tally *tally = context;

	if (record->sample) {
		tally->samples += record->sample->count;
		tally->cpu_ns += record->sample->cpu_ns;
		cache_modules(tally, record->sample->stack);
	} else if (record->heap) {
		count_heap_entry(tally, record->heap);
	} else if (record->lock) {
		tally->has_locks = true;
		cache_modules(tally, record->lock->stack);
	} else if (record->counters && process->period_ns) {
		map_at(&tally->processes, process->pid);
		tally->dropped += tkp_dropped_samples(record->counters->losses);
	} else if (record->latencies) {
		count_requests(tally, record->latencies);
	} else if (record->notice) {
		/* Without a host, as in the FIFO, so that a process is not counted twice. */
		notices_add(tally->notices, record->notice,
			    (struct notice_origin){ "", process->service, process->pid });
	}
	return 0;
}

static void read_profile(const char *directory, uint64_t start_ns, struct tally *tally)
{
	const struct tickprof_reader_summary *summary;
	struct tickprof_reader *reader;

	/* Otherwise each process's tables are given back to the kernel, and faulted in again. */
	mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
	if (tickprof_reader_open(&directory, 1, NULL, &reader) != 0)
		return;
	summary = tickprof_reader_summary_get(reader);
	tally->has_earlier = summary->chunks > 0 && summary->first_ns < start_ns;
	tickprof_reader_seek(reader, start_ns);
	tickprof_reader_each(reader, count_record, tally);
	tickprof_reader_close(reader);
}

/* A cause is stated only if the figures show it. Otherwise it is named as a possibility. */
static void explain_no_samples(const struct outcome *outcome, bool has_profile)
{
	const struct tickprof_opts *opts = &outcome->settings->opts;
	const struct child_end *child = &outcome->child;
	uint64_t period_ns = TKP_SECOND / opts->hz;
	uint64_t sampling_ns = tkp_sat_sub(child->elapsed_ns, opts->delay_ns);
	bool is_native = opts->native == TICKPROF_ON;
	char *ran =
		format_text("the command ran for %s and used %s of CPU time",
			    say_duration(child->elapsed_ns).text, say_duration(child->cpu_ns).text);

	if (opts->delay_ns && sampling_ns < period_ns)
		notice(NO_SAMPLES "%s, and --delay holds sampling back for %s", ran,
		       say_duration(opts->delay_ns).text);
	else if (child->elapsed_ns < period_ns ||
		 (has_profile && is_native && child->cpu_ns < period_ns))
		notice(NO_SAMPLES "%s, less than the sampling period of %s", ran,
		       say_duration(period_ns).text);
	else if (child->signal && !has_profile && sampling_ns < opts->flush_ns)
		notice(NO_SAMPLES
		       "signal %d (%s) killed the command after %s, before its first flush (--flush is %s)",
		       child->signal, strsignal(child->signal),
		       say_duration(child->elapsed_ns).text, say_duration(opts->flush_ns).text);
	else if (notices_count(&outcome->notices) > 0)
		notice(NO_SAMPLES "%s; see the notices above", ran);
	else if (!is_native)
		notice(NO_SAMPLES "%s; with --native 0, only frames that it pushes are sampled",
		       ran);
	else if (has_profile)
		notice(NO_SAMPLES
		       "%s; each process may have ended, or called exec, before its first sample was due",
		       ran);
	else
		notice(NO_SAMPLES
		       "%s, but no process wrote a profile. Possible causes: each ended%s before its first sample "
		       "or was killed before its first flush; the work was done by a program that is "
		       "static, set-uid or started without LD_PRELOAD; the output could not be reached",
		       ran, opts->delay_ns ? " within --delay or" : "");
	free(ran);
}

static void print_command(const struct outcome *outcome, const char *flags, bool has_earlier)
{
	fprintf(stderr, "  tickprof report %s", flags);
	if (has_earlier)
		fprintf(stderr, "--since @%llu.%03u ",
			(unsigned long long)(outcome->start_ns / TKP_SECOND),
			(unsigned)(outcome->start_ns % TKP_SECOND / TKP_MS));
	print_shell_word(stderr, outcome->settings->out);
	fputc('\n', stderr);
}

static void print_next_steps(const struct outcome *outcome, const struct tally *tally)
{
	notice("to read the result%s:",
	       outcome->is_from_outside ? "" : " (any daemon that it started is still recorded)");
	print_command(outcome, outcome->with_scheduler ? "--waits " : "", tally->has_earlier);
	if (tally->has_requests)
		print_command(outcome, "--requests ", tally->has_earlier);
	if (tally->has_locks)
		print_command(outcome, "--locks ", tally->has_earlier);
	if (!tally->has_heap)
		return;
	print_command(outcome, "--metric peak ", tally->has_earlier);
	print_command(outcome, "--leaks ", tally->has_earlier);
}

void outcome_print(struct outcome *outcome)
{
	struct tally tally = { .notices = &outcome->notices,
			       .files.cache_bytes = outcome->cache_bytes };
	bool has_profile;

	if (tkp_is_address(outcome->settings->out)) {
		print_notices(&outcome->notices);
		return;
	}
	read_profile(outcome->settings->out, outcome->start_ns, &tally);
	has_profile = tally.processes.count > 0;
	/* While it was attached, they were printed as they came. */
	if (outcome->child.started)
		print_notices(&outcome->notices);
	if (has_profile)
		notice("%s (%s of CPU time) from %s; %s dropped",
		       say_number_of(tally.samples, "sample", "samples").text,
		       say_duration(tally.cpu_ns).text,
		       say_number_of(tally.processes.count, "process", "processes").text,
		       say_count(tally.dropped).text);
	if (tally.has_heap)
		notice("%s of the heap (%s allocated)",
		       say_number_of(tally.heap_samples, "sample", "samples").text,
		       say_size(tally.allocated_bytes).text);
	if (tally.has_requests)
		notice("%s ended", say_number_of(tally.requests, "request", "requests").text);
	if (has_profile && !outcome->is_from_outside &&
	    outcome->settings->opts.locks == TICKPROF_ON && !tally.has_locks)
		notice("no wait for a lock was sampled");
	if (outcome->is_from_outside && !tally.samples)
		notice("no samples: the recording lasted %s",
		       say_duration(outcome->child.elapsed_ns).text);
	else if (outcome->expects_samples && !tally.samples && !tally.heap_samples &&
		 !tally.dropped)
		explain_no_samples(outcome, has_profile);
	if (has_profile || outcome->expects_samples)
		print_next_steps(outcome, &tally);
	interner_free(&tally.build_ids);
	map_free(&tally.processes);
}
