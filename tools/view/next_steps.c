#include "view/next_steps.h"

#include <tickprof/reader.h>

#include "common/terminal.h"
#include "common/text.h"
#include "view/shell_word.h"

#define QUESTION_COLUMNS 32
/* Past this, a name would push its command off the screen. */
#define NAME_BYTES_MAX 60
#define LABEL_VALUES_MAX 200

/* `value` is the last option's, and may be NULL. */
static void suggest(const struct profile *profile, const char *question, const char *command,
		    const char *value)
{
	int room = QUESTION_COLUMNS - text_columns(question);

	fputs("  ", stdout);
	print_text(stdout, question);
	printf("%*s  tickprof %s", room > 0 ? room : 0, "", command);
	if (value) {
		putchar(' ');
		print_shell_value(stdout, value);
	}
	print_query_words(stdout, profile->query);
	putchar('\n');
}

/* NULL if the most time is in a marker, or the name is unwieldy. */
static const struct frame *hottest_frame(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct frame *found = NULL;
	struct rows rows = { 0 };

	rows_from_tree(view->named, &rows);
	rows_sort(&rows, view->metric, false);
	for (uint32_t at = 0; rows.count && at < profile->frames.values.count; at++) {
		const struct frame *frame = profile_frame(profile, at);
		const char *name = string_text(frame->name);

		if (frame->name == rows.items[0].name && frame->kind != TICKPROF_FUNCTION_MARKER &&
		    strlen(name) <= NAME_BYTES_MAX && *name != '-' &&
		    (!found || frame->has_debug_info))
			found = frame;
	}
	free(rows.items);
	return found;
}

/* The key with the most values, among those with few enough to read. */
static void suggest_labels(const struct profile *profile)
{
	struct map seen = { 0 };
	struct map counts = { 0 };
	struct path keys = { 0 };
	string_id best = 0;
	uint32_t most = 1;
	char *text;

	for (uint32_t set = 0; set < profile->label_sets.values.count; set++) {
		const struct label *labels;

		for (size_t at = profile_labels(profile, set, &labels); at-- > 0;) {
			string_id key = labels[at].key;

			if (map_get(&counts, key) <= LABEL_VALUES_MAX &&
			    (*map_at(&seen, pair_key(key, labels[at].value)))++ == 0 &&
			    (*map_at(&counts, key))++ == 0)
				ARRAY_PUSH(&keys) = key;
		}
	}
	for (size_t at = 0; at < keys.count; at++) {
		uint32_t count = map_get(&counts, keys.items[at]);

		if (count > most && count <= LABEL_VALUES_MAX) {
			best = keys.items[at];
			most = count;
		}
	}
	free(keys.items);
	map_free(&seen);
	map_free(&counts);
	if (!best)
		return;
	text = format_text("label:%s", string_text(best));
	suggest(profile, "Which label's work is it?", "report --by", text);
	free(text);
}

static void suggest_groups(const struct profile *profile)
{
	const struct process *first = NULL;
	bool has_hosts = false;
	bool has_programs = false;
	size_t processes = 0;
	size_t threads = 0;

	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if (!weight_has_value(&process->weight))
			continue;
		first = first ? first : process;
		has_hosts |= process->host != first->host;
		has_programs |= process->program != first->program;
		processes++;
	}
	for (size_t at = 0; at < profile->threads.count; at++)
		threads += profile->threads.items[at].tid &&
			   weight_has_value(&profile->threads.items[at].weight);
	if (has_hosts)
		suggest(profile, "Which host?", "report --by host", NULL);
	if (has_programs)
		suggest(profile, "Which program?", "report --by program", NULL);
	else if (processes > 1 && !has_hosts)
		suggest(profile, "Which process?", "report --by process", NULL);
	else if (processes == 1 && threads > 1)
		suggest(profile, "Which thread?", "report --by thread", NULL);
	suggest_labels(profile);
}

void show_next_steps(const struct view *view)
{
	const struct profile *profile = view->profile;
	const uint64_t *total = profile->total.values;
	const struct frame *hottest = hottest_frame(view);

	printf("\n%sTo ask next:%s\n", style(STYLE_BOLD), style(STYLE_PLAIN));
	if (hottest)
		suggest(profile, "Who calls the first one?", "report --tree --callers",
			string_text(hottest->name));
	if (hottest && hottest->has_debug_info)
		suggest(profile, "Which of its lines?", "annotate", string_text(hottest->name));
	suggest_groups(profile);
	if (profile->events)
		suggest(profile, "Why did threads wait?", "report --waits", NULL);
	else if (total[TKP_METRIC_CPU] < total[TKP_METRIC_WALL] / 10 * 9)
		suggest(profile, "What did threads wait for?", "report --metric wall --invert",
			NULL);
	if (profile->requests.names.count)
		suggest(profile, "Why are some requests slow?", "report --requests", NULL);
	if (locks_are_present(&profile->locks))
		suggest(profile, "Who held the locks?", "report --locks", NULL);
	if (profile->heap.is_present)
		suggest(profile, "What keeps growing?", "report --leaks", NULL);
	suggest(profile, "All of it, in a browser", "flame", NULL);
}
