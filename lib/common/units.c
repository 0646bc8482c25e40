#include "common/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "util/util.h"

static struct phrase say_scaled(double value, const char *unit)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.*f %s",
		 value < 9.995	 ? 2
		 : value < 99.95 ? 1
				 : 0,
		 value, unit);
	return phrase;
}

struct phrase say_duration(uint64_t ns)
{
	double seconds = (double)ns / TKP_SECOND;
	struct phrase phrase = { "0" };

	if (seconds >= 36000)
		return say_scaled(seconds / 3600, "h");
	if (seconds >= 999.5)
		return say_scaled(seconds / 60, "min");
	if (seconds >= 0.9995)
		return say_scaled(seconds, "s");
	if (seconds >= 0.0009995)
		return say_scaled(seconds * 1e3, "ms");
	if (ns >= TKP_US)
		return say_scaled(seconds * 1e6, "us");
	if (ns > 0)
		snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " ns", ns);
	return phrase;
}

struct phrase say_size(uint64_t bytes)
{
	if (bytes >= TKP_GIB)
		return say_scaled((double)bytes / TKP_GIB, "GiB");
	if (bytes >= TKP_MIB)
		return say_scaled((double)bytes / TKP_MIB, "MiB");
	if (bytes >= TKP_KIB)
		return say_scaled((double)bytes / TKP_KIB, "KiB");
	return say_number_of(bytes, "byte", "bytes");
}

struct phrase say_count(uint64_t count)
{
	struct phrase phrase = { "" };
	char digits[24];
	int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
	char *end = phrase.text;

	for (int at = 0; at < length; at++) {
		if (at > 0 && (length - at) % 3 == 0)
			*end++ = ',';
		*end++ = digits[at];
	}
	return phrase;
}

struct phrase say_number_of(uint64_t count, const char *one, const char *many)
{
	struct phrase phrase = say_count(count);
	size_t length = strlen(phrase.text);

	snprintf(phrase.text + length, sizeof phrase.text - length, " %s", count == 1 ? one : many);
	return phrase;
}

struct phrase say_local_time(uint64_t real_ns)
{
	time_t seconds = (time_t)(real_ns / TKP_SECOND);
	struct phrase phrase = { "?" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(phrase.text, sizeof phrase.text, "%F %T %Z", &local);
	return phrase;
}

struct phrase say_time_range(uint64_t first_ns, uint64_t last_ns)
{
	struct phrase first = say_local_time(first_ns);
	struct phrase last = say_local_time(last_ns);
	const size_t date = strlen("2000-01-01 ");
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.19s to %.32s", first.text,
		 last.text + (strncmp(first.text, last.text, date) == 0 ? date : 0));
	return phrase;
}
