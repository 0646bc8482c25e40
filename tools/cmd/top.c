/* tickprof top: the hottest functions of the last few seconds, as a directory grows. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "common/terminal.h"
#include "common/units.h"
#include "model/grouping.h"
#include "record/attached.h"
#include "view/report.h"

#define REFRESH_MS 1000
#define ROWS_AROUND_TABLE 6
#define ROWS_PER_NOTICE 8 /* the table keeps most of the screen */
#define ENTER_SCREEN "\x1b[?1049h\x1b[?25l"
#define LEAVE_SCREEN "\x1b[?25h\x1b[?1049l"
#define CLEAR_SCREEN "\x1b[H\x1b[2J"

static const char *window_word = "15s";
static struct words pid_words;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to sort by at first"),
	{ "pid", 'p', "PID,...", "record these running processes meanwhile, in place of a PATH",
	  .values = &pid_words },
	{ "window", 0, "TIME", "how far back to look (default: 15s)", .value = &window_word },
	{ 0 },
};

static struct termios settings_before;
static bool screen_is_ours;
static volatile sig_atomic_t interrupted;

static void leave_screen(void)
{
	if (!screen_is_ours)
		return;
	screen_is_ours = false;
	fputs(LEAVE_SCREEN, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSANOW, &settings_before);
}

static void note_signal(int number)
{
	interrupted |= number != SIGWINCH;
}

static void enter_screen(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH };
	struct termios raw;

	if (screen_is_ours || tcgetattr(STDIN_FILENO, &settings_before) != 0)
		return;
	screen_is_ours = true;
	atexit(leave_screen);
	for (size_t at = 0; at < TKP_COUNT(signals); at++)
		sigaction(signals[at],
			  &(struct sigaction){ .sa_handler = note_signal, .sa_flags = SA_RESTART },
			  NULL);
	raw = settings_before;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VSUSP] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(ENTER_SCREEN, stdout);
}

/* Returns the number of rows printed. */
static uint32_t draw_notices(const struct notices *notices, uint32_t screen_rows)
{
	uint32_t shown =
		(uint32_t)tkp_min(tkp_max(screen_rows / ROWS_PER_NOTICE, 1), NOTICES_SHOWN);
	uint32_t rows = 0;

	for (char *line; (line = notices_line(notices, rows, shown)); rows++) {
		print_line_end(line, 0);
		free(line);
	}
	return rows;
}

/* The alternate screen is entered after the first scan, so that an error stays visible. Returns
 * the metrics that there are. */
static struct metric_list draw(const struct query *query, enum tkp_metric metric, bool by_total)
{
	struct profile profile = { .query = query, .metric = metric, .may_be_empty = true };
	struct error error;
	struct winsize size = { .ws_row = 24 };
	struct named_tree named;
	enum tkp_metric summed = is_time_metric(metric) ? TKP_METRIC_CPU : metric;
	uint32_t rows_used;
	struct metric_list metrics;
	char *heading;

	if (!load_named_stacks(&profile, GROUP_BY_FUNCTION, &named, &error))
		fail_with(&error);
	metrics = metrics_in(&profile);
	enter_screen();
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	fputs(CLEAR_SCREEN, stdout);
	heading = format_text("Last %s: %s, %s; by %s %s", window_word,
			      say_number_of(profile.total.samples, "sample", "samples").text,
			      say_amount(summed, profile.total.values[slot_of(summed)]).text,
			      by_total ? "total" : "self", tkp_metrics[metric].noun);
	print_line_end(heading, 0);
	print_line_end("c: metric   s: self or total   q: quit", 0);
	rows_used = ROWS_AROUND_TABLE + draw_notices(&profile.notices, size.ws_row);
	if (weight_has_value(&profile.total))
		show_table(&(struct view){ named, &profile, metric,
					   tkp_max(tkp_sat_sub(size.ws_row, rows_used), 1) },
			   "FUNCTION", by_total);
	else if (is_lock_metric(metric))
		print_line_end("No waits for locks. They need record --locks, or TICKPROF_LOCKS=1.",
			       0);
	else if (is_heap_metric(metric) && !profile.heap.is_present)
		print_line_end("No heap samples yet. They need record --heap, or TICKPROF_HEAP=1.",
			       0);
	else
		print_line_end("Waiting for samples, which come every TICKPROF_FLUSH.", 0);
	fflush(stdout);
	free(heading);
	free(named.names);
	profile_free(&profile);
	trim_name_caches(query->symbolizer);
	return metrics;
}

static enum tkp_metric metric_after(const struct metric_list *metrics, enum tkp_metric metric)
{
	for (size_t at = 0; at < metrics->count; at++) {
		if (metrics->items[at] > metric)
			return metrics->items[at];
	}
	return TKP_METRIC_CPU;
}

static int run(const struct words *paths)
{
	enum tkp_metric metric = chosen_metric();
	struct query query = query_from_flags(paths);
	struct pollfd keys = { STDIN_FILENO, POLLIN, 0 };
	bool by_total = false;
	struct metric_list metrics = { 0 };
	const char *directory;
	char since[32];
	uint64_t ns = parse_duration("--window", window_word);

	if (query.filter.since || query.filter.until || query.filter.at)
		fail_usage("top shows the present; for another time use tickprof report");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		fail_usage("top needs a terminal; without one use tickprof report --since %s",
			   window_word);
	if (pid_words.count && paths->count)
		fail_usage("--pid does not go with a path (\"%s\"); put commas between several IDs",
			   paths->items[0]);
	if (pid_words.count) {
		struct pids pids = attachable_pids(&pid_words);

		directory = record_in_background(&pids);
		query.paths = (struct words){ &directory, 1, 1 };
		free(pids.items);
	}
	snprintf(since, sizeof since, "%llums", (unsigned long long)(ns / TKP_MS));
	query.filter.since = since;
	query.filter.no_idle_pools = !query.filter.threads.count;
	for (char key = 0; key != 'q' && !interrupted;) {
		if (key == 'c')
			metric = metric_after(&metrics, metric);
		by_total ^= key == 's';
		metrics = draw(&query, metric, by_total);
		key = 0;
		if (poll(&keys, 1, REFRESH_MS) > 0 && read(STDIN_FILENO, &key, 1) != 1)
			break;
	}
	leave_screen();
	return STATUS_OK;
}

const struct command top_command = {
	.name = "top",
	.arguments = "[OPTION...] [PATH...]",
	.summary = "a live view of the hottest functions",
	.details = "Follows each PATH (default: tickprof-data) as it grows.",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
