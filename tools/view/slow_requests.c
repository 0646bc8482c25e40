#include "view/slow_requests.h"

#include <math.h>
#include <stdio.h>

#include "common/terminal.h"
#include "common/text.h"

#define CAUSES_SHOWN 6
#define FRAMES_SHOWN 4
#define FRAME_COLUMNS 60
#define LABEL_COLUMNS 9
#define FEW_SAMPLES 20
/* The samples explain the latency well if they come within this share of it. */
#define CLOSE_SHARE 0.2

static const char *const activity_names[ACTIVITIES] = { "running", "waiting" };

/* Enough for the slow requests' latency to have three digits or more. */
static int decimals_for(const struct name_contrast *name)
{
	double ns = name->latency.ns[GROUP_SLOW];

	return ns >= TKP_SECOND ? 1 : ns >= 100 * TKP_US ? 3 : 5;
}

/* Returns the columns used. */
static int print_times(const struct name_contrast *name, const char *label,
		       const struct contrast *time)
{
	int decimals = decimals_for(name);
	int used =
		printf("%-*s %9.*f", LABEL_COLUMNS, label, decimals, time->ns[GROUP_SLOW] / TKP_MS);

	if (name->counts[GROUP_TYPICAL])
		used += printf(" %9.*f %+9.*f", decimals, time->ns[GROUP_TYPICAL] / TKP_MS,
			       decimals, difference_ns(time) / TKP_MS);
	else
		used += printf(" %9s %9s", "-", "-");
	if (time->margin_ns > 0)
		used += printf(" %8.*f", decimals, time->margin_ns / TKP_MS);
	return used;
}

static void print_row(const struct name_contrast *name, const char *label,
		      const struct contrast *time)
{
	print_times(name, label, time);
	putchar('\n');
}

/* The innermost function comes first. Callers that do not fit go on the next line. */
static void print_cause(const struct name_contrast *name, const char *label,
			const struct cause *cause)
{
	const struct node *nodes = name->stacks.nodes.items;
	int used = print_times(name, label, &cause->time);
	uint32_t stack = cause->stack;

	for (int shown = 0; stack && shown < FRAMES_SHOWN; stack = nodes[stack].parent, shown++) {
		const char *text = string_text(nodes[stack].key);
		const char *joint = shown ? " < " : "  ";
		int columns = (int)tkp_min((uint64_t)text_columns(text), FRAME_COLUMNS);

		if (used + (int)strlen(joint) + columns > terminal_columns()) {
			putchar('\n');
			used = printf("%*s", LABEL_COLUMNS, "");
		}
		used += printf("%s", joint);
		used += print_text_within(stdout, text, name_columns(FRAME_COLUMNS));
	}
	putchar('\n');
}

static void print_causes(const struct name_contrast *name)
{
	if (name->causes[RUNNING].count + name->causes[WAITING].count == 0)
		return;
	puts("\nWhere the slow ones spend more:");
	for (int activity = 0; activity < ACTIVITIES; activity++) {
		const struct causes *causes = &name->causes[activity];

		for (size_t at = 0; at < tkp_min(causes->count, CAUSES_SHOWN); at++)
			print_cause(name, activity_names[activity], &causes->items[at]);
	}
}

static double explained_share(const struct name_contrast *name, enum request_group group)
{
	return (name->activities[RUNNING].ns[group] + name->activities[WAITING].ns[group] +
		name->queued.ns[group]) /
	       fmax(name->latency.ns[group], 1);
}

static void print_coverage(const struct name_contrast *name)
{
	double share = explained_share(name, GROUP_SLOW);

	printf("Queues and %s explain %.0f%% of the slow ones' latency",
	       say_number_of(name->samples[GROUP_SLOW], "sample", "samples").text, 100 * share);
	if (name->counts[GROUP_TYPICAL])
		printf(";\nqueues and %s explain %.0f%% of the typical ones'",
		       say_number_of(name->samples[GROUP_TYPICAL], "sample", "samples").text,
		       100 * explained_share(name, GROUP_TYPICAL));
	puts(".");
	if (fabs(share - 1) <= CLOSE_SHARE)
		return;
	if (name->samples[GROUP_SLOW] < FEW_SAMPLES)
		puts("For more samples, record for longer or raise TICKPROF_HZ.");
	else if (share < 1)
		puts("The rest may be in nested requests, in suspended fibers or in waits for a CPU.");
	else if (name->slow_from_ns < TKP_MS)
		puts("Taking a sample can itself make so brief a request slow. Raise --slower-than.");
}

static void print_groups(const struct name_contrast *name, const struct profile *profile,
			 const char *threshold)
{
	printf("\n%s", style(STYLE_BOLD));
	print_text(stdout, string_text(profile->requests.names.items[name->name].text));
	fputs(", slower than ", stdout);
	print_text(stdout, threshold);
	printf("%s: %s from %s up, ", style(STYLE_PLAIN), say_count(name->counts[GROUP_SLOW]).text,
	       say_duration(name->slow_from_ns).text);
	if (name->counts[GROUP_TYPICAL])
		printf("against %s typical below %s\n", say_count(name->counts[GROUP_TYPICAL]).text,
		       say_duration(name->typical_below_ns).text);
	else
		puts("which is all of them");
}

static void print_contrast(const struct name_contrast *name)
{
	printf("%s%-*s %9s %9s %9s %8s%s\n", style(STYLE_BOLD), LABEL_COLUMNS, "MS EACH", "SLOW",
	       "TYPICAL", "MORE", "MARGIN", style(STYLE_PLAIN));
	print_row(name, "latency", &name->latency);
	for (int activity = 0; activity < ACTIVITIES; activity++)
		print_row(name, activity_names[activity], &name->activities[activity]);
	print_row(name, "queued", &name->queued);
	print_coverage(name);
	print_causes(name);
	if (difference_ns(&name->queued) > difference_ns(&name->latency) / 2)
		puts("\nMost of the difference is time in queues. Its cause is what the threads did meanwhile.");
}

void show_slow_requests(const struct slow_requests *slow, const struct profile *profile,
			const char *threshold, uint64_t limit)
{
	size_t shown = limit ? tkp_min(slow->names.count, limit) : slow->names.count;

	if (slow->names.count == 0) {
		fputs("\nNo request that ended was slower than ", stdout);
		print_text(stdout, threshold);
		puts(".");
	}
	for (size_t at = 0; at < shown; at++) {
		print_groups(&slow->names.items[at], profile, threshold);
		print_contrast(&slow->names.items[at]);
	}
	if (shown < slow->names.count)
		printf("\n(%s; add --request NAME for one, or --slower-than TIME for all)\n",
		       say_number_of(slow->names.count - shown, "more name", "more names").text);
}
