#include "model/filter.h"

#include <fnmatch.h>
#include <stdio.h>

#include <tickprof/reader.h>

#include "common/text.h"
#include "model/request_filter.h"
#include "model/runs.h"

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
	       options->threads.count || filters_processes(options) || options->labels.count ||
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

static bool is_listed(const struct words *wanted, uint32_t id, const char *name)
{
	char number[16];

	if (wanted->count == 0)
		return true;
	snprintf(number, sizeof number, "%u", id);
	for (size_t at = 0; at < wanted->count; at++) {
		if (strcmp(wanted->items[at], number) == 0 || text_matches(wanted->items[at], name))
			return true;
	}
	return false;
}

static bool takes_run(const struct filter_options *options, uint32_t pid, const char *service,
		      const char *host, uint64_t run)
{
	bool has_host = options->hosts.count == 0;
	bool has_process = is_listed(&options->processes, pid, service);

	for (size_t at = 0; at < options->hosts.count; at++)
		has_host |= strcasecmp(options->hosts.items[at], host) == 0 ||
			    fnmatch(options->hosts.items[at], host, FNM_CASEFOLD) == 0;
	for (size_t at = 0; at < options->processes.count; at++)
		has_process |= strcasecmp(options->processes.items[at], run_handle(run).text) == 0;
	return has_host && has_process;
}

static bool takes_program(const struct words *wanted, const char *path)
{
	for (size_t at = 0; at < wanted->count; at++) {
		if (text_matches(wanted->items[at], basename(path)) ||
		    text_matches(wanted->items[at], path))
			return true;
	}
	return wanted->count == 0;
}

bool filter_takes_process(const struct filter_options *options, const struct process *process)
{
	return takes_run(options, process->pid, string_text(process->service),
			 string_text(process->host), process->run) &&
	       takes_program(&options->programs, string_text(process->program));
}

bool filter_refuses_source(const struct filter_options *options,
			   const struct tickprof_process *source)
{
	char *service = mend_utf8(source->service);
	char *host = mend_utf8(source->host);
	char *program = mend_utf8(source->program);
	bool takes = takes_run(options, source->pid, service ? service : source->service,
			       host ? host : source->host,
			       run_key(source->host, source->pid, source->start_monotonic_ns)) &&
		     takes_program(&options->programs, program ? program : source->program);

	free(program);
	free(service);
	free(host);
	return !takes;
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

/* "worker (41)", as reports print it, is that thread while it had that name. */
static bool takes_thread(const struct words *wanted, const struct thread *thread)
{
	for (size_t at = 0; at < wanted->count; at++) {
		if (strcmp(wanted->items[at],
			   string_text(plain_thread_title(string_text(thread->name),
							  thread->tid))) == 0)
			return true;
	}
	return is_listed(wanted, thread->tid, string_text(thread->name));
}

static bool takes_thread_and_labels(struct filter *filter, const struct profile *profile,
				    const struct sample *sample)
{
	const struct thread *thread = &profile->threads.items[sample->thread];
	uint8_t *by_thread = &ARRAY_AT(&filter->thread_verdicts, sample->thread);
	uint32_t *by_labels;

	/* A thread without a name may yet get one. */
	if (*by_thread == UNDECIDED &&
	    filter_takes_process(filter->options, &profile->processes.items[thread->process]) &&
	    takes_thread(&filter->options->threads, thread))
		*by_thread = TAKEN;
	else if (*by_thread == UNDECIDED && thread->name)
		*by_thread = REFUSED;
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
		return wall_ns > 0 ||
		       (sample->time_ns >= range.start_ns && sample->time_ns < range.end_ns);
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
