#include <stdio.h>
#include <stdlib.h>

#include "runtime/log.h"
#include "settings/parse.h"
#include "settings/settings.h"
#include "unit.h"

#define REFUSED UINT64_MAX

static const struct {
	bool (*parse)(const char *text, uint64_t *value);
	const char *text;
	uint64_t value;
} spellings[] = {
	{ tkp_parse_switch, "1", TICKPROF_ON },
	{ tkp_parse_switch, " TRUE\r", TICKPROF_ON },
	{ tkp_parse_switch, "'on'", TICKPROF_ON },
	{ tkp_parse_switch, "\" No \"", TICKPROF_OFF },
	{ tkp_parse_switch, "Auto", TICKPROF_AUTO },
	{ tkp_parse_switch, "on|true", REFUSED },
	{ tkp_parse_switch, "2", REFUSED },
	{ tkp_parse_rate, "250", 250 },
	{ tkp_parse_rate, "99 Hz", 99 },
	{ tkp_parse_rate, "1.5kHz", 1500 },
	{ tkp_parse_rate, "1.000", REFUSED },
	{ tkp_parse_rate, "1,000", REFUSED },
	{ tkp_parse_rate, "-5", REFUSED },
	{ tkp_parse_rate, "1 000", REFUSED },
	{ tkp_parse_count, "99999999999999999999999", REFUSED },
	{ tkp_parse_duration, "250ms", 250 * TKP_MS },
	{ tkp_parse_duration, " 1.5 S ", 1500 * TKP_MS },
	{ tkp_parse_duration, "5", 5 * TKP_SECOND },
	{ tkp_parse_duration, ".5", 500 * TKP_MS },
	{ tkp_parse_duration, "1h30m", 5400 * TKP_SECOND },
	{ tkp_parse_duration, "2 minutes", 120 * TKP_SECOND },
	{ tkp_parse_duration, "1h30", REFUSED },
	{ tkp_parse_duration, "ms", REFUSED },
	{ tkp_parse_duration, "9999999999999d", REFUSED },
	{ tkp_parse_size, "64M", 64 * TKP_MIB },
	{ tkp_parse_size, "\"1.5 GiB\"", 1536 * TKP_MIB },
	{ tkp_parse_size, "512kb", 512 * TKP_KIB },
	{ tkp_parse_size, "4096", 4096 },
	{ tkp_parse_size, "64X", REFUSED },
	{ tkp_parse_size, "", REFUSED },
	{ tkp_parse_share, "1%", 10000 },
	{ tkp_parse_share, "' .25 % '\r", 2500 },
	{ tkp_parse_share, "2 Percent", 20000 },
	{ tkp_parse_share, "OFF", TICKPROF_NO_BUDGET },
	{ tkp_parse_share, "1", REFUSED },
	{ tkp_parse_share, "0,5%", REFUSED },
};

TEST(values_are_read_as_people_type_them)
{
	for (size_t at = 0; at < TKP_COUNT(spellings); at++) {
		uint64_t value;

		if (!spellings[at].parse(spellings[at].text, &value))
			value = REFUSED;
		if (value != spellings[at].value)
			fail_msg("\"%s\" gave %llu", spellings[at].text, (unsigned long long)value);
	}
}

TEST(process_labels_become_pairs)
{
	static const char expected[] = "region\0eu west\0build\0\0";
	char pairs[64];

	assert_true(tkp_parse_labels(" region = 'eu west', build=,", pairs, sizeof pairs));
	assert_memory_equal(pairs, expected, sizeof expected);
	assert_false(tkp_parse_labels("region", pairs, sizeof pairs));
	assert_false(tkp_parse_labels("=eu", pairs, sizeof pairs));
	assert_false(tkp_parse_labels("region=eu", pairs, 8));
}

TEST(every_default_is_a_value_that_its_setting_takes)
{
	static struct tkp_settings settings;

	for (const struct tkp_setting *setting = tkp_setting_table; setting->variable; setting++)
		assert_true(tkp_setting_apply(setting, setting->fallback, &settings));
}

static void keep_message(void *context, const char *message)
{
	snprintf(context, 512, "%s", message);
}

TEST(options_override_the_environment_which_overrides_defaults)
{
	struct tickprof_opts opts = { .hz = 7 };
	static struct tkp_settings settings;
	char message[512] = "";

	tkp_log_route(&(struct tkp_log_route){ .callback = keep_message, .context = message });
	setenv("TICKPROF_HZ", "500", 1);
	setenv("TICKPROF_DEPTH", "9", 1);
	setenv("TICKPROF_FLUSH", "soon\x1b", 1);
	assert_int_equal(tkp_settings_load(&opts, &settings), 0);
	assert_int_equal(settings.opts.hz, 7);
	assert_int_equal(settings.opts.max_depth, 9);
	assert_int_equal(settings.opts.flush_ns, 5 * TKP_SECOND);
	assert_string_equal(
		message,
		"TICKPROF_FLUSH=\"soon?\" is not valid: it takes a time from 10ms to 1h; using 5s");
	opts.hz = 10001;
	assert_int_equal(tkp_settings_load(&opts, &settings), -EINVAL);
	assert_non_null(strstr(message, "TICKPROF_HZ"));
	unsetenv("TICKPROF_HZ");
	unsetenv("TICKPROF_DEPTH");
	unsetenv("TICKPROF_FLUSH");
	tkp_log_drop_callback(0);
}

TEST(sized_structs_of_other_versions_are_handled)
{
	struct {
		struct tickprof_opts opts;
		uint64_t later_field;
	} newer = { { .size = sizeof newer }, 1 };
	struct tickprof_stats older;

	assert_int_equal(tickprof_start(&newer.opts), -E2BIG);
	newer.opts.size = 0;
	assert_int_equal(tickprof_start(&newer.opts), -EINVAL);
	memset(&older, 0xff, sizeof older);
	older.size = offsetof(struct tickprof_stats, ticks);
	assert_int_equal(tickprof_stats_get(&older), 0);
	assert_int_equal(older.running, 0);
	assert_int_equal(older.ticks, UINT64_MAX);
}
