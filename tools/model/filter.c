#include "model/filter.h"

#include <fnmatch.h>
#include <stdio.h>

#include "model/request_filter.h"

/* A thread is idle if it was on a CPU for less than one part in this many, had no label and was in
 * no request. */
#define IDLE_PARTS 500
/* The most frames that libc has from the call that locks down to its wait. */
#define LOCKING_DEPTH 6

enum verdict {
	UNDECIDED,
	TAKEN,
	REFUSED
};

enum match {
	MATCH_KNOWN = 1,
	MATCH_FOCUS = 2,
	MATCH_IGNORE = 4
};

bool filter_is_set(const struct filter_options *options)
{

	return options->since || options->until || options->at || options->no_idle ||
	       options->threads.count || options->processes.count || options->labels.count ||
	       options->focus.count || options->ignore.count || filters_requests(options);
}

/* Joins the patterns as alternatives. Without any, nothing is compiled. */
static bool compile(regex_t *compiled, const char *flag, const struct words *patterns,
		    struct error *error)
{
	char *joined = NULL;
	char reason[128];
	int code;

	for (size_t at = 0; at < patterns->count; at++)
		extend_text(&joined, "|", patterns->items[at]);
	code = joined ? regcomp(compiled, joined, REG_EXTENDED | REG_NOSUB) : 0;
	if (code) {
		regerror(code, compiled, reason, sizeof reason);
		set_usage_error(error, "%s takes a regular expression; \"%s\": %s", flag, joined,
				reason);
	}
	free(joined);
	return code == 0;
}

static bool parse_range(const struct filter_options *options, struct span data, struct span *range,
			struct error *error)
{
	struct span since = { 0 };
	struct span until = { UINT64_MAX, UINT64_MAX };

	if (options->at && (options->since || options->until))
		return set_usage_error(error, "--at does not go with --since or --until");
	if (options->at)
		return parse_when("--at", options->at, data, 0, range, error);
	if (options->since && !parse_when("--since", options->since, data, 0, &since, error))
		return false;
	if (options->until &&
	    !parse_when("--until", options->until, data, since.start_ns, &until, error))
		return false;
	if (options->since && until.start_ns <= since.start_ns)
		return set_usage_error(error, "--until %s is not after --since %s", options->until,
				       options->since);
	*range = (struct span){ since.start_ns, until.start_ns };
	return true;
}

bool filter_begin(struct filter *filter, const struct filter_options *options, struct span data,
		  struct error *error)
{
	*filter = (struct filter){ .options = options };
	if (!parse_range(options, data, &filter->range, error) ||
	    !compile(&filter->focus, "--focus", &options->focus, error))
		return false;
	if (compile(&filter->ignore, "--ignore", &options->ignore, error))
		return true;
	if (options->focus.count)
		regfree(&filter->focus);
	return false;
}

void filter_end(struct filter *filter)
{
	if (filter->options->focus.count)
		regfree(&filter->focus);
	if (filter->options->ignore.count)
		regfree(&filter->ignore);
	free(filter->thread_verdicts.items);
	map_free(&filter->label_verdicts);
	free(filter->name_matches.items);
	free(filter->stack_matches.items);
}

static bool text_matches(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static bool is_listed(const struct words *wanted, uint32_t id, string_id name)
{
	char number[16];

	snprintf(number, sizeof number, "%u", id);
	for (size_t at = 0; at < wanted->count; at++) {
		if (strcmp(wanted->items[at], number) == 0 ||
		    text_matches(wanted->items[at], string_text(name)))
			return true;
	}
	return wanted->count == 0;
}

bool filter_takes_process(const struct filter_options *options, const struct process *process)
{
	return is_listed(&options->processes, process->pid, process->service);
}

/* "KEY" alone asks for any value. */
static bool has_label(const struct profile *profile, const struct sample *sample,
		      const char *wanted)
{
	const char *equals = strchrnul(wanted, '=');
	char *key = format_text("%.*s", (int)(equals - wanted), wanted);
	const struct label *label = sample_label(profile, sample, string_from(key));

	free(key);
	return label && (!*equals || text_matches(equals + 1, string_text(label->value)));
}

/* Each key must match one of the values that are given for it. */
static bool has_labels(const struct profile *profile, const struct sample *sample,
		       const struct words *wanted)
{

	for (size_t at = 0; at < wanted->count; at++) {
		size_t length = strcspn(wanted->items[at], "=");
		bool found = false;

		for (size_t other = 0; other < wanted->count; other++)
			found |= strcspn(wanted->items[other], "=") == length &&
				 strncmp(wanted->items[at], wanted->items[other], length) == 0 &&
				 has_label(profile, sample, wanted->items[other]);
		if (!found)
			return false;
	}
	return true;
}

static bool takes_thread_and_labels(struct filter *filter, const struct profile *profile,
				    const struct sample *sample)
{
	const struct thread *thread = &profile->threads.items[sample->thread];
	uint8_t *by_thread = &ARRAY_AT(&filter->thread_verdicts, sample->thread);
	uint32_t *by_labels;

	/* A refusal is not cached, since the thread may be renamed later. */
	if (*by_thread != TAKEN &&
	    filter_takes_process(filter->options, &profile->processes.items[thread->process]) &&
	    is_listed(&filter->options->threads, thread->tid, thread->name))
		*by_thread = TAKEN;
	if (*by_thread != TAKEN || filter->options->labels.count == 0)
		return *by_thread == TAKEN;
	by_labels = map_at(&filter->label_verdicts, pair_key(thread->process, sample->labels));
	if (*by_labels == UNDECIDED)
		*by_labels =
			has_labels(profile, sample, &filter->options->labels) ? TAKEN : REFUSED;
	return *by_labels == TAKEN;
}

static bool takes_request(const struct filter *filter, const struct profile *profile,
			  const struct sample *sample)
{
	const struct known_request *request;

	if (!filters_requests(filter->options))
		return true;
	request = sample_request(profile, sample);
	return request && request->is_taken;
}

static uint8_t match_name(struct filter *filter, string_id name)
{
	uint8_t *match = &ARRAY_AT(&filter->name_matches, name);
	const char *text = string_text(name);

	if (*match)
		return *match;
	*match = MATCH_KNOWN;
	if (filter->options->focus.count == 0 || regexec(&filter->focus, text, 0, NULL, 0) == 0)
		*match |= MATCH_FOCUS;
	if (filter->options->ignore.count > 0 && regexec(&filter->ignore, text, 0, NULL, 0) == 0)
		*match |= MATCH_IGNORE;
	return *match;
}

static uint8_t match_stack(struct filter *filter, const struct profile *profile, uint32_t stack)
{
	for (uint32_t at = (uint32_t)filter->stack_matches.count; at <= stack; at++) {
		uint8_t match =
			at ? filter->stack_matches.items[profile->stacks.nodes.items[at].parent] |
					match_name(filter, stack_frame(profile, at)->name)
			   : 0;

		ARRAY_PUSH(&filter->stack_matches) = match;
	}
	return filter->stack_matches.items[stack] & (MATCH_FOCUS | MATCH_IGNORE);
}

bool filter_clip(const struct filter *filter, struct sample *sample)
{
	struct span range = filter->range;
	struct weight *weight = &sample->weight;
	uint64_t wall_ns = weight->values[TKP_METRIC_WALL];
	uint64_t start_ns = tkp_max(tkp_sat_sub(sample->time_ns, wall_ns), range.start_ns);
	uint64_t inside_ns = tkp_sat_sub(tkp_min(sample->time_ns, range.end_ns), start_ns);
	struct weight part;

	if (inside_ns == wall_ns)
		return sample->time_ns >= range.start_ns && sample->time_ns <= range.end_ns;
	part = weight_part(weight, inside_ns);
	part.samples = (tkp_mul_div(weight->samples, 2 * inside_ns, wall_ns) + 1) / 2;
	*weight = part;
	sample->time_ns = start_ns + inside_ns;
	return inside_ns > 0;
}

bool filter_takes_sample(struct filter *filter, const struct profile *profile,
			 const struct sample *sample)
{
	return takes_thread_and_labels(filter, profile, sample) &&
	       takes_request(filter, profile, sample) &&
	       match_stack(filter, profile, sample->stack) == MATCH_FOCUS;
}

bool filter_only_focus_refuses(struct filter *filter, const struct profile *profile,
			       const struct sample *sample)
{
	return takes_thread_and_labels(filter, profile, sample) &&
	       takes_request(filter, profile, sample) &&
	       match_stack(filter, profile, sample->stack) == 0;
}

/* It may be stuck, so it is never taken for idle. */
static bool waits_for_lock(const struct profile *profile, const struct thread *thread)
{
	uint32_t stack = thread->longest_stack;

	for (int depth = 0; stack && depth < LOCKING_DEPTH; depth++) {
		const char *name = string_text(stack_frame(profile, stack)->name);

		if (strstr(name, "pthread_mutex_lock") || strstr(name, "pthread_rwlock_"))
			return true;
		stack = profile->stacks.nodes.items[stack].parent;
	}
	return thread->has_open_wait;
}

/* A thread that is stuck alone may be what the user is looking for, so only those that wait in
 * the same place as another make a pool. */
void find_idle_threads(struct profile *profile)
{
	struct thread *end =
		profile->threads.count ? profile->threads.items + profile->threads.count : NULL;
	struct map waiting = { 0 };
	bool any_busy = false;

	for (struct thread *thread = profile->threads.items; thread < end; thread++) {
		const struct weight *weight = &thread->weight;

		thread->idle = !thread->labelled && !waits_for_lock(profile, thread) &&
			       weight->values[TKP_METRIC_CPU] <
				       weight->values[TKP_METRIC_WALL] / IDLE_PARTS;
		any_busy |= !thread->idle && thread->tid && weight_has_value(weight);
		if (thread->idle)
			++*map_at(&waiting, thread->longest_stack);
	}
	for (struct thread *thread = profile->threads.items; thread < end; thread++)
		thread->in_idle_pool =
			any_busy && thread->idle && *map_at(&waiting, thread->longest_stack) > 1;
	map_free(&waiting);
}
