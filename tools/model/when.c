#include "model/when.h"

#include <ctype.h>
#include <time.h>

#include "common/containers.h"
#include "os/sys.h"
#include "settings/parse.h"

#define DAY_SECONDS 86400
#define EPOCH_DIGITS_MIN 9

struct parsed_time {
	struct tm fields;
	bool has_date;
	bool has_zone;
	long zone_seconds;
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
	} else if (strspn(*at, "0123456789") != 4 ||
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

	if (take_format(at, " %I:%M:%S %p", fields) || take_format(at, " %H:%M:%S", fields))
		take_fraction(at, given);
	else if (take_format(at, " %I:%M %p", fields) || take_format(at, " %H:%M", fields))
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
	if (!given->has_zone && !take_word(at, tzname[1]))
		take_word(at, tzname[0]);
}

static uint64_t instant_of(struct tm fields, const struct parsed_time *given)
{
	time_t seconds;

	fields.tm_isdst = -1;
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

static bool parse_relative(char *text, struct span data, uint64_t *ns)
{
	char *ago = strcasestr(text, " ago");
	size_t digits = strspn(text, "0123456789");
	uint64_t amount = 0;

	if (*text == '@' || (digits >= EPOCH_DIGITS_MIN && (!text[digits] || text[digits] == '.')))
		return tkp_parse_duration(text + (*text == '@'), ns);
	if (ago && !ago[strlen(" ago")])
		*ago = '\0';
	/* A bare number could be an hour of the day as well as seconds. */
	if (strcasecmp(text, "now") != 0 &&
	    (!text[digits] || !tkp_parse_duration(text + (*text == '-' || *text == '+'), &amount)))
		return false;
	*ns = *text == '+' ? data.start_ns + amount : tkp_sat_sub(tkp_real_ns(), amount);
	return true;
}

bool parse_when(const char *flag, const char *text, struct span data, uint64_t after_ns,
		struct span *span, struct error *error)
{
	struct parsed_time given = { 0 };
	char trimmed[64] = "";
	const char *at = trimmed;
	bool valid = tkp_trim(text, trimmed, sizeof trimmed);
	uint64_t ns;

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
	*span = (struct span){ ns, ns + given.length_ns };
	return true;
}
