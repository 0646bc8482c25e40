#include "model/when.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "common/containers.h"
#include "os/sys.h"
#include "settings/parse.h"

#define DIGITS "0123456789"
#define TEXT_MAX 64
#define DAY_SECONDS 86400
#define EPOCH_DIGITS_MIN 9

struct parsed_time {
	struct tm fields;
	bool has_date;
	bool has_zone;
	long zone_seconds;
	int is_dst; /* -1 unless the name of the local zone says */
	uint64_t fraction_ns;
	uint64_t length_ns;
};

static bool take_word(const char **at, const char *word)
{
	const char *start = *at + strspn(*at, " ");

	if (strncasecmp(start, word, strlen(word)) != 0)
		return false;
	*at = start + strlen(word);
	return true;
}

static bool take_format(const char **at, const char *format, struct tm *fields)
{
	struct tm parsed = *fields;
	const char *end = strptime(*at, format, &parsed);

	if (end) {
		*at = end;
		*fields = parsed;
	}
	return end;
}

static struct tm day_of(uint64_t ns, const struct parsed_time *given)
{
	time_t seconds = (time_t)(ns / TKP_SECOND) + given->zone_seconds;
	struct tm day = { 0 };

	(given->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
	day.tm_hour = given->fields.tm_hour;
	day.tm_min = given->fields.tm_min;
	day.tm_sec = given->fields.tm_sec;
	return day;
}

static bool take_date(const char **at, struct parsed_time *given)
{
	struct tm *fields = &given->fields;
	struct tm checked;

	if (take_word(at, "today")) {
		*fields = day_of(tkp_real_ns(), given);
	} else if (take_word(at, "yesterday")) {
		*fields = day_of(tkp_real_ns() - DAY_SECONDS * TKP_SECOND, given);
	} else if (strspn(*at, DIGITS) != 4 ||
		   !(take_format(at, "%Y-%m-%d", fields) || take_format(at, "%Y/%m/%d", fields))) {
		return true;
	}
	given->has_date = true;
	given->length_ns = DAY_SECONDS * TKP_SECOND;
	take_word(at, "T");
	checked = *fields;
	timegm(&checked);
	return checked.tm_mday == fields->tm_mday;
}

static void take_fraction(const char **at, struct parsed_time *given)
{
	given->length_ns = TKP_SECOND;
	if ((**at != '.' && **at != ',') || !isdigit((unsigned char)(*at)[1]))
		return;
	for (++*at; isdigit((unsigned char)**at); ++*at) {
		given->length_ns /= 10;
		given->fraction_ns += given->length_ns * (uint64_t)(**at - '0');
	}
}

static void take_clock(const char **at, struct parsed_time *given)
{
	struct tm *fields = &given->fields;

	if (take_format(at, " %I:%M:%S %p", fields) || take_format(at, " %H:%M:%S", fields) ||
	    take_format(at, " %H.%M.%S", fields))
		take_fraction(at, given);
	else if (take_format(at, " %I:%M %p", fields) || take_format(at, " %H:%M", fields) ||
		 take_format(at, " %I.%M %p", fields) || take_format(at, " %H.%M", fields) ||
		 take_format(at, " %Hh%M", fields))
		given->length_ns = 60 * TKP_SECOND;
	else if (take_format(at, " %I %p", fields))
		given->length_ns = 3600 * TKP_SECOND;
}

static void take_zone(const char **at, struct parsed_time *given)
{
	struct tm zone = { 0 };

	given->has_zone = take_word(at, "UTC") || take_word(at, "GMT") || take_word(at, "Z");
	given->has_zone |= take_format(at, " %z", &zone);
	given->zone_seconds = zone.tm_gmtoff;
	/* The local zone's name is accepted, so that a time can be pasted from a report. */
	tzset();
	if (!given->has_zone && strcmp(tzname[0], tzname[1]) != 0 && take_word(at, tzname[1]))
		given->is_dst = 1;
	else if (!given->has_zone && take_word(at, tzname[0]))
		given->is_dst = 0;
}

static uint64_t instant_of(struct tm fields, const struct parsed_time *given)
{
	time_t seconds;

	fields.tm_isdst = given->is_dst;
	seconds = given->has_zone ? timegm(&fields) - given->zone_seconds : mktime(&fields);
	return seconds > 0 ? tkp_min((uint64_t)seconds, UINT64_MAX / TKP_SECOND - DAY_SECONDS) *
					     TKP_SECOND +
				     given->fraction_ns
			   : 0;
}

static uint64_t on_nearest_day(const struct parsed_time *given, struct span data, uint64_t after_ns)
{
	struct tm day = day_of(after_ns ? after_ns : data.end_ns, given);
	uint64_t best_distance = UINT64_MAX;
	uint64_t best_ns = 0;

	day.tm_mday--;
	for (int step = 0; step < 3; step++, day.tm_mday++) {
		uint64_t ns = instant_of(day, given);
		uint64_t distance = tkp_sat_sub(data.start_ns, ns + given->length_ns) +
				    tkp_sat_sub(ns, data.end_ns);

		if (after_ns && ns > after_ns)
			return ns;
		if (distance <= best_distance) {
			best_distance = distance;
			best_ns = ns;
		}
	}
	return best_ns;
}

/* Dashboards and logs give milliseconds, microseconds or nanoseconds too, which their digits tell.
 */
static bool parse_epoch(const char *text, uint64_t *ns)
{
	size_t digits = strspn(text, DIGITS);
	const char *unit = digits >= 18 ? "ns" : digits >= 15 ? "us" : digits >= 12 ? "ms" : "";
	char with_unit[TEXT_MAX + 2];

	snprintf(with_unit, sizeof with_unit, "%s%s", text, unit);
	return tkp_parse_duration(with_unit, ns);
}

static bool parse_relative(char *text, struct span data, uint64_t *ns)
{
	char *ago = strcasestr(text, " ago");
	size_t digits = strspn(text, DIGITS);
	uint64_t amount = 0;

	if (*text == '@' || (digits >= EPOCH_DIGITS_MIN && (!text[digits] || text[digits] == '.')))
		return parse_epoch(text + (*text == '@'), ns);
	if (ago && !ago[strlen(" ago")])
		*ago = '\0';
	if (strcasecmp(text, "now") != 0 &&
	    !tkp_parse_duration(text + (*text == '-' || *text == '+'), &amount))
		return false;
	*ns = *text == '+' ? data.start_ns + amount : tkp_sat_sub(tkp_real_ns(), amount);
	return true;
}

/* Returns false, with the error, for a text that could mean two things. */
static bool check_one_meaning(const char *flag, const char *text, struct error *error)
{
	size_t first = strspn(text, DIGITS);
	size_t second = text[first] ? strspn(text + first + 1, DIGITS) : 0;
	const char *rest = text + first + (second ? 1 + second : 0);

	if (first == 0 || first >= EPOCH_DIGITS_MIN)
		return true;
	if (!*rest && (!second || strchr(".,", text[first])))
		return set_usage_error(
			error,
			"%s %s could be a time of day or a number of seconds; write it like 17:30, 30s (ago) or +30s (from the start)",
			flag, text);
	if (first <= 2 && second && strchr("/.-", text[first]) &&
	    (text[first] == '/' || (*rest == text[first] && strspn(rest + 1, DIGITS) == 4)))
		return set_usage_error(
			error,
			"%s %s could have its day or its month first; write the date like 2026-03-01",
			flag, text);
	return true;
}

static bool is_near(uint64_t ns, struct span data)
{
	return ns + TKP_SECOND * 60 >= data.start_ns && ns <= data.end_ns + TKP_SECOND * 60;
}

/* When the clocks go back, an hour of local time comes twice. The profile may tell which is meant.
 */
static bool choose_repeated_hour(uint64_t *ns, struct span data)
{
	time_t seconds = (time_t)(*ns / TKP_SECOND);
	struct tm shown;
	struct tm other;
	time_t other_seconds;
	uint64_t other_ns;

	localtime_r(&seconds, &shown);
	other = shown;
	other.tm_isdst = !shown.tm_isdst;
	other_seconds = mktime(&other);
	if (other_seconds <= 0 || other_seconds == seconds || other.tm_hour != shown.tm_hour ||
	    other.tm_min != shown.tm_min)
		return true;
	other_ns = (uint64_t)other_seconds * TKP_SECOND + *ns % TKP_SECOND;
	if (is_near(*ns, data) == is_near(other_ns, data))
		return false;
	*ns = is_near(*ns, data) ? *ns : other_ns;
	return true;
}

bool parse_when(const char *flag, const char *text, struct span data, uint64_t after_ns,
		struct span *span, struct error *error)
{
	struct parsed_time given = { .is_dst = -1 };
	char trimmed[TEXT_MAX] = "";
	const char *at = trimmed;
	bool valid = tkp_trim(text, trimmed, sizeof trimmed);
	uint64_t ns;

	if (valid && !check_one_meaning(flag, trimmed, error))
		return false;
	if (valid && parse_relative(trimmed, data, &ns)) {
		*span = (struct span){ ns, ns + TKP_SECOND };
		return true;
	}
	valid = valid && take_date(&at, &given);
	take_clock(&at, &given);
	take_zone(&at, &given);
	if (!valid || *at || !given.length_ns)
		return set_usage_error(
			error,
			"%s takes a time such as 14:02, \"2026-03-01 14:02:30\", 5m (ago) or +30s (from the start), not \"%s\"",
			flag, text);
	ns = given.has_date ? instant_of(given.fields, &given)
			    : on_nearest_day(&given, data, after_ns);
	if (!given.has_zone && given.is_dst < 0 && !choose_repeated_hour(&ns, data))
		return set_usage_error(
			error, "%s %s comes twice on that day, as the clocks go back; add %s or %s",
			flag, text, tzname[1], tzname[0]);
	*span = (struct span){ ns, ns + given.length_ns };
	return true;
}
