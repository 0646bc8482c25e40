#include "settings/parse.h"

#include <signal.h>

#include <tickprof.h>

#include "util/util.h"

#define VALUE_MAX 64
#define MINUTE (60 * TKP_SECOND)

struct unit {
	const char *spellings; /* each is enclosed in vertical bars */
	uint64_t value;
};

static const struct unit switches[] = {
	{ "|1|on|true|yes|y|enable|enabled|", TICKPROF_ON },
	{ "|0|off|false|no|n|disable|disabled|never|", TICKPROF_OFF },
	{ "|auto|", TICKPROF_AUTO },
	{ 0 },
};
static const struct unit counts[] = { { "||", 1 }, { "|k|", 1000 }, { 0 } };
static const struct unit rates[] = { { "||hz|", 1 }, { "|k|khz|", 1000 }, { 0 } };
static const struct unit durations[] = {
	{ "|ns|", 1 },
	{ "|us|\xc2\xb5s|", TKP_US },
	{ "|ms|msec|millisecond|milliseconds|", TKP_MS },
	{ "||s|sec|secs|second|seconds|", TKP_SECOND },
	{ "|m|min|mins|minute|minutes|", MINUTE },
	{ "|h|hr|hrs|hour|hours|", 60 * MINUTE },
	{ "|d|day|days|", 1440 * MINUTE },
	{ 0 },
};
static const struct unit sizes[] = {
	{ "||b|bytes|", 1 },
	{ "|k|kb|ki|kib|", TKP_KIB },
	{ "|m|mb|mi|mib|", TKP_MIB },
	{ "|g|gb|gi|gib|", TKP_GIB },
	{ "|t|tb|ti|tib|", TKP_GIB << 10 },
	{ 0 },
};
static const struct unit shares[] = { { "|%|percent|pct|", TKP_PPM / 100 }, { 0 } };
static const struct unit no_limit[] = {
	{ "|none|off|no|false|unlimited|", TICKPROF_NO_BUDGET },
	{ 0 },
};

static const struct unit signals[] = {
	{ "|urg|sigurg|", SIGURG },
	{ "|prof|sigprof|", SIGPROF },
	{ "|vtalrm|sigvtalrm|", SIGVTALRM },
	{ "|winch|sigwinch|", SIGWINCH },
	{ "|usr1|sigusr1|", SIGUSR1 },
	{ "|usr2|sigusr2|", SIGUSR2 },
	{ 0 },
};
static const struct unit first_real_time_signal[] = { { "|rtmin|sigrtmin|", 0 }, { 0 } };

/* <ctype.h> is avoided because it follows the host's locale. */
static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool trim_range(const char *start, const char *end, char *trimmed, size_t size)
{
	for (;;) {
		while (start < end && is_space(*start))
			start++;
		while (start < end && is_space(end[-1]))
			end--;
		if (end - start < 2 || *start != end[-1] || (*start != '"' && *start != '\''))
			break;
		start++;
		end--;
	}
	if ((size_t)(end - start) >= size)
		return false;
	memcpy(trimmed, start, (size_t)(end - start));
	trimmed[end - start] = '\0';
	return true;
}

bool tkp_trim(const char *text, char *trimmed, size_t size)
{
	return trim_range(text, text + strlen(text), trimmed, size);
}

static bool look_up(const struct unit *units, const char *word, size_t length, uint64_t *value)
{
	char key[VALUE_MAX + 2] = "|";

	for (size_t i = 0; i < length; i++) {
		if (word[i] == '|')
			return false;
		key[i + 1] = (char)(word[i] >= 'A' && word[i] <= 'Z' ? word[i] | 0x20 : word[i]);
	}
	key[length + 1] = '|';
	for (; units->spellings; units++) {
		if (strstr(units->spellings, key)) {
			*value = units->value;
			return true;
		}
	}
	return false;
}

/* Consumes one number and its unit. If `exact`, their product must be a whole number. */
static bool take_term(const char **text, const struct unit *units, bool exact, uint64_t *value)
{
	unsigned __int128 digits = 0;
	uint64_t divisor = 1;
	const char *at = *text;
	const char *word;
	bool fraction = false;
	int count = 0;
	uint64_t unit;

	for (; is_digit(*at) || (*at == '.' && !fraction); at++) {
		if (*at == '.') {
			fraction = true;
			continue;
		}
		if (++count > 19)
			return false;
		digits = digits * 10 + (unsigned)(*at - '0');
		divisor *= fraction ? 10 : 1;
	}
	while (is_space(*at))
		at++;
	for (word = at; *at && !is_digit(*at) && !is_space(*at);)
		at++;
	/* A number without a unit must be the whole value. Where the value must be exact it may
	 * have no fraction, because "1.000" could mean a thousand. */
	if (at == word && (*at || (exact && fraction)))
		return false;
	if (count == 0 || !look_up(units, word, (size_t)(at - word), &unit))
		return false;
	digits *= unit;
	if (digits / divisor > UINT64_MAX || (exact && digits % divisor))
		return false;
	while (is_space(*at))
		at++;
	*value = (uint64_t)(digits / divisor);
	*text = at;
	return true;
}

static bool parse_term(const char *text, const struct unit *units, bool exact, uint64_t *value)
{
	char trimmed[VALUE_MAX];
	const char *at = trimmed;

	return tkp_trim(text, trimmed, sizeof trimmed) && take_term(&at, units, exact, value) &&
	       !*at;
}

bool tkp_parse_switch(const char *text, uint64_t *value)
{
	char trimmed[VALUE_MAX];

	return tkp_trim(text, trimmed, sizeof trimmed) &&
	       look_up(switches, trimmed, strlen(trimmed), value);
}

bool tkp_parse_count(const char *text, uint64_t *value)
{
	return parse_term(text, counts, true, value);
}

bool tkp_parse_rate(const char *text, uint64_t *hz)
{
	return parse_term(text, rates, true, hz);
}

bool tkp_parse_size(const char *text, uint64_t *bytes)
{
	return parse_term(text, sizes, false, bytes);
}

bool tkp_parse_share(const char *text, uint64_t *ppm)
{
	char trimmed[VALUE_MAX];

	return tkp_trim(text, trimmed, sizeof trimmed) &&
	       (look_up(no_limit, trimmed, strlen(trimmed), ppm) ||
		(parse_term(trimmed, shares, false, ppm) && *ppm != TICKPROF_NO_BUDGET));
}

bool tkp_parse_duration(const char *text, uint64_t *ns)
{
	char trimmed[VALUE_MAX];
	const char *at = trimmed;

	if (!tkp_trim(text, trimmed, sizeof trimmed))
		return false;
	*ns = 0;
	do {
		bool first = at == trimmed;
		uint64_t term;

		if (!take_term(&at, durations, false, &term) ||
		    __builtin_add_overflow(*ns, term, ns))
			return false;
		/* "1h30" is refused, because the 30 would be read as seconds. */
		if (!first && !*at && is_digit(at[-1]))
			return false;
	} while (*at);
	return true;
}

bool tkp_parse_signal(const char *text, uint64_t *number)
{
	char trimmed[VALUE_MAX];
	const char *plus;

	if (!tkp_trim(text, trimmed, sizeof trimmed))
		return false;
	plus = strchrnul(trimmed, '+');
	if (!look_up(first_real_time_signal, trimmed, (size_t)(plus - trimmed), number))
		return look_up(signals, trimmed, strlen(trimmed), number) ||
		       tkp_parse_count(trimmed, number);
	if (*plus && !(tkp_parse_count(plus + 1, number) && *number < NSIG))
		return false;
	*number += (uint64_t)SIGRTMIN;
	return true;
}

bool tkp_signal_is_usable(uint64_t number)
{
	for (const struct unit *signal = signals; signal->spellings; signal++) {
		if (signal->value == number)
			return true;
	}
	return number >= (uint64_t)SIGRTMIN && number <= (uint64_t)SIGRTMAX;
}

bool tkp_parse_labels(const char *text, char *pairs, size_t size)
{
	size_t used = 0;

	for (int count = 0; *text;) {
		const char *end = strchrnul(text, ',');
		const char *equals = memchr(text, '=', (size_t)(end - text));
		char key[TICKPROF_LABEL_KEY_MAX + 1];
		char value[TICKPROF_LABEL_VALUE_MAX + 1];

		if (!trim_range(text, equals ? equals : end, key, sizeof key))
			return false;
		if (equals || *key) {
			if (!equals || !*key || ++count > TICKPROF_LABELS_MAX ||
			    !trim_range(equals + 1, end, value, sizeof value) ||
			    used + strlen(key) + strlen(value) + 3 > size)
				return false;
			used = (size_t)(stpcpy(stpcpy(pairs + used, key) + 1, value) + 1 - pairs);
		}
		text = *end ? end + 1 : end;
	}
	pairs[used] = '\0';
	return true;
}
