#include "view/locks.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/terminal.h"
#include "common/text.h"
#include "model/margin.h"
#include "view/frames.h"

#define PLACES_SHOWN 4
#define OPEN_WAITS_SHOWN 5
/* A shorter wait at a flush is ordinary contention, and no news for the head. */
#define LONG_WAIT_NS TKP_SECOND

/* Long waits are all sampled, and so have no margin. */
static struct phrase say_waiting(const struct weight *waits)
{
	uint64_t margin = amount_margin(waits, TKP_METRIC_LOCK_WAIT);
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.20s%s%.20s of waiting",
		 say_duration(waits->values[TKP_SLOT_DELAY]).text, margin ? " ± " : "",
		 margin ? say_duration(margin).text : "");
	return phrase;
}

char *describe_locks(const struct profile *profile)
{
	const struct weight *waits = &profile->locks.total.of[TKP_GROUP_LOCK_WAIT];

	if (!is_time_metric(profile->metric) || !weight_has_value(waits))
		return NULL;
	return format_text("%s. See report --locks, and --metric lock-wait or lock-hold.",
			   say_waiting(waits).text);
}

char *explain_open_waits(const struct profile *profile)
{
	const struct locks *locks = &profile->locks;
	size_t deadlocked = 0;
	size_t long_waits = 0;

	for (size_t at = 0; at < locks->open_waits.count; at++) {
		deadlocked += locks->open_waits.items[at].deadlock != 0;
		long_waits += locks->open_waits.items[at].age_ns >= LONG_WAIT_NS;
	}
	if (deadlocked)
		return format_text(
			"%s in a deadlock at the end; report --locks shows the locks and stacks.",
			say_number_of(deadlocked, "thread was", "threads were").text);
	if (!long_waits)
		return NULL;
	return format_text(
		"%s for a lock at the end, for up to %s; see report --locks.",
		say_number_of(long_waits, "thread was still waiting", "threads were still waiting")
			.text,
		say_duration(locks->open_waits.items[0].age_ns).text);
}

/* A lock without a symbol is named after the place that waits for it most. The cells are finished.
 */
static string_id name_of_lock(const struct profile *profile, uint32_t lock)
{
	const struct tree *cells = &profile->locks.cells;
	string_id symbol = profile->locks.all.items[cells->nodes.items[lock].key].symbol;
	uint32_t metric = cells->links[lock].first_child;

	if (symbol)
		return symbol;
	if (cells->nodes.items[metric].key != TKP_METRIC_LOCK_WAIT &&
	    cells->links[metric].next_sibling)
		metric = cells->links[metric].next_sibling;
	return string_from_format(
		"taken in %s",
		string_text(stack_frame(profile,
					cells->nodes.items[cells->links[metric].first_child].key)
				    ->name));
}

/* A tree of locks' names, metrics and places. `counts` gets the number of locks with each name. */
static struct tree merge_by_name(struct profile *profile, struct map *counts)
{
	struct tree *cells = &profile->locks.cells;
	struct tree named = { 0 };

	tree_finish(cells, TKP_METRIC_LOCK_WAIT);
	TREE_EACH_CHILD (lock, cells, 0) {
		string_id name = name_of_lock(profile, lock);

		++*map_at(counts, name);
		TREE_EACH_CHILD (metric, cells, lock) {
			uint32_t parent = tree_child(&named, tree_child(&named, 0, name),
						     cells->nodes.items[metric].key);

			TREE_EACH_CHILD (at, cells, metric) {
				char *place = describe_frame(
					stack_frame(profile, cells->nodes.items[at].key));

				tree_add(&named, tree_child(&named, parent, string_from(place)),
					 tree_self(cells, at));
				free(place);
			}
		}
	}
	tree_finish(&named, TKP_METRIC_LOCK_WAIT);
	return named;
}

/* 0 if the lock has none of the metric. */
static uint32_t part_of(const struct tree *named, uint32_t lock, enum tkp_metric metric)
{
	TREE_EACH_CHILD (at, named, lock) {
		if (named->nodes.items[at].key == metric)
			return at;
	}
	return 0;
}

static void print_places(const struct tree *named, uint32_t part, const char *heading,
			 bool shows_all)
{
	size_t count = 0;

	if (!part) {
		printf("  %-8snone was sampled\n", heading);
		return;
	}
	TREE_EACH_CHILD (at, named, part) {
		uint64_t ns = tree_self(named, at)->values[TKP_SLOT_DELAY];

		if (count++ < PLACES_SHOWN || shows_all)
			print_line_end(
				string_text(named->nodes.items[at].key),
				printf("  %-8s%9s %5.1f%%  ", count == 1 ? heading : "",
				       say_duration(ns).text,
				       percent(ns,
					       tree_total(named, part)->values[TKP_SLOT_DELAY])));
	}
	if (count > PLACES_SHOWN && !shows_all)
		printf("%10s(%zu more; --limit 0 shows all)\n", "", count - PLACES_SHOWN);
}

static void print_lock(const struct tree *named, uint32_t lock, uint32_t count, bool shows_all)
{
	uint32_t waits = part_of(named, lock, TKP_METRIC_LOCK_WAIT);
	struct weight total = waits ? *tree_total(named, waits) : (struct weight){ 0 };

	printf("\n%s", style(STYLE_BOLD));
	print_text(stdout, string_text(named->nodes.items[lock].key));
	fputs(style(STYLE_PLAIN), stdout);
	if (count > 1)
		printf(" (%s locks)", say_count(count).text);
	printf(": %s", say_waiting(&total).text);
	if (total.values[TKP_SLOT_CONTENTIONS])
		printf(", in about %s",
		       say_number_of(total.values[TKP_SLOT_CONTENTIONS], "wait", "waits").text);
	putchar('\n');
	print_places(named, waits, "waiters", shows_all);
	print_places(named, part_of(named, lock, TKP_METRIC_LOCK_HOLD), "holders", shows_all);
}

static void print_thread(const struct profile *profile, uint32_t process, uint32_t tid)
{
	printf("thread %u", tid);
	/* Its newest name. */
	for (size_t at = profile->threads.count; at-- > 0;) {
		const struct thread *thread = &profile->threads.items[at];

		if (thread->process == process && thread->tid == tid) {
			fputs(" (", stdout);
			print_text(stdout, string_text(thread->name));
			putchar(')');
			return;
		}
	}
}

static void print_open_wait(const struct profile *profile, const struct open_wait *wait,
			    bool shows_all)
{
	const struct lock *lock = &profile->locks.all.items[wait->lock];

	fputs("  ", stdout);
	print_thread(profile, lock->process, profile->threads.items[wait->thread].tid);
	printf(" has waited %s for ", say_duration(wait->age_ns).text);
	if (lock->symbol)
		print_text(stdout, string_text(lock->symbol));
	else
		printf("the lock at %#" PRIx64, lock->address);
	if (wait->holder_tid) {
		fputs(", held by ", stdout);
		print_thread(profile, lock->process, wait->holder_tid);
	}
	puts(wait->has_timeout ? ", with a timeout" : "");
	print_frames(profile, wait->stack, shows_all);
}

static void show_deadlocks(const struct profile *profile, uint64_t limit)
{
	const struct open_wait *waits = profile->locks.open_waits.items;
	bool *is_shown = allocate(profile->locks.deadlocks + 1, sizeof *is_shown);
	uint32_t shown = 0;

	for (const struct open_wait *first = waits; first < waits + profile->locks.open_waits.count;
	     first++) {
		const struct open_wait *wait = first;

		if (!first->deadlock || is_shown[first->deadlock] || (limit && shown == limit))
			continue;
		is_shown[first->deadlock] = true;
		shown++;
		printf("\n%sDeadlock%s in process %u:\n", style(STYLE_BOLD), style(STYLE_PLAIN),
		       profile->processes.items[profile->threads.items[first->thread].process].pid);
		do {
			print_open_wait(profile, wait, limit == 0);
			wait = &waits[wait->holders_wait - 1];
		} while (wait != first);
	}
	if (shown < profile->locks.deadlocks)
		printf("\n(%u more; report --limit 0 shows all)\n",
		       profile->locks.deadlocks - shown);
	free(is_shown);
}

static void show_other_open_waits(const struct profile *profile, bool shows_all)
{
	size_t count = 0;

	for (size_t at = 0; at < profile->locks.open_waits.count; at++) {
		const struct open_wait *wait = &profile->locks.open_waits.items[at];

		if (wait->deadlock || (count++ >= OPEN_WAITS_SHOWN && !shows_all))
			continue;
		if (count == 1)
			printf("\n%sStill waiting%s at the end:\n", style(STYLE_BOLD),
			       style(STYLE_PLAIN));
		print_open_wait(profile, wait, shows_all);
	}
	if (count > OPEN_WAITS_SHOWN && !shows_all)
		printf("  (%zu more; report --limit 0 shows all)\n", count - OPEN_WAITS_SHOWN);
}

void show_locks(struct profile *profile, uint64_t limit)
{
	struct map counts = { 0 };
	struct tree named = merge_by_name(profile, &counts);
	const struct node *nodes = named.nodes.items;
	uint64_t count = 0;

	if (profile->locks.open_waits.count) {
		show_deadlocks(profile, limit);
		show_other_open_waits(profile, limit == 0);
	}
	TREE_EACH_CHILD (lock, &named, 0) {
		if (count++ < limit || !limit)
			print_lock(&named, lock, *map_at(&counts, nodes[lock].key), limit == 0);
	}
	if (limit && count > limit)
		printf("\n(%" PRIu64 " more; report --limit 0 shows all)\n", count - limit);
	tree_free(&named);
	map_free(&counts);
}
