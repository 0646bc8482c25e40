/* The settings, and what each accepts. */
#include <stdlib.h>

#include "settings/address.h"
#include "settings/parse.h"
#include "settings/settings.h"
#include "util/util.h"

#define FIELD(type, name) offsetof(type, name), sizeof(((type *)0)->name)
#define NUMBER(type, name, min, max) type, FIELD(struct tickprof_opts, name), min, max, 0, 0
#define STRING(type, name)                                                                         \
	type, FIELD(struct tickprof_opts, name), 0, 0, FIELD(struct tkp_settings, name)
#define HOUR (3600 * TKP_SECOND)

const struct tkp_setting tkp_setting_table[] = {
	{ "TICKPROF_OUT", "out", "where profiles go",
	  "a directory, unix:PATH (of up to 107 bytes) or tcp:HOST:PORT", "tickprof-data",
	  STRING(TKP_SETTING_PLACE, out) },
	{ "TICKPROF_HZ", "hz", "ticks a second", "a rate from 1 to 10000", "100",
	  NUMBER(TKP_SETTING_RATE, hz, 1, 10000) },
	{ "TICKPROF_BUDGET", "budget", "the most that sampling may cost; none if a rate is given",
	  "a share from 0.01% to 100%, with its sign, or none", "1%",
	  NUMBER(TKP_SETTING_SHARE, budget_ppm, TKP_PPM / 10000, TKP_PPM) },
	{ "TICKPROF_FLUSH", "flush", "longest time before a sample reaches the sink",
	  "a time from 10ms to 1h", "5s",
	  NUMBER(TKP_SETTING_DURATION, flush_ns, 10 * TKP_MS, HOUR) },
	{ "TICKPROF_DEPTH", "depth", "frames kept of a stack", "a number from 1 to 1024", "128",
	  NUMBER(TKP_SETTING_COUNT, max_depth, 1, TICKPROF_ABI_FRAMES) },
	{ "TICKPROF_NATIVE", "native", "whether to sample native stacks, on every thread",
	  TKP_ON_OR_OFF, "0", NUMBER(TKP_SETTING_SWITCH, native, TICKPROF_OFF, TICKPROF_ON) },
	{ "TICKPROF_HEAP", "heap-interval", "sample the heap, with so many bytes between samples",
	  "a size from 64 to 1G, 1 for 512K, or 0", "0",
	  NUMBER(TKP_SETTING_SWITCH_OR_SIZE, heap, 64, TKP_GIB) },
	{ "TICKPROF_LOCKS", "locks", "also record who waits for locks, and for whom", TKP_ON_OR_OFF,
	  "0", NUMBER(TKP_SETTING_SWITCH, locks, TICKPROF_OFF, TICKPROF_ON) },
	{ "TICKPROF_SIGNAL", "signal", "the signal of native mode's CPU timers",
	  "URG, PROF, VTALRM, WINCH, USR1, USR2 or RTMIN+N", "URG",
	  NUMBER(TKP_SETTING_SIGNAL, signal, 1, 64) },
	{ "TICKPROF_PERF", "perf", "whether to use perf_event_open", "auto, " TKP_ON_OR_OFF, "auto",
	  NUMBER(TKP_SETTING_SWITCH_OR_AUTO, perf, TICKPROF_OFF, TICKPROF_AUTO) },
	{ "TICKPROF_CHILDREN", "children", "whether to profile forked children", TKP_ON_OR_OFF, "1",
	  NUMBER(TKP_SETTING_SWITCH, children, TICKPROF_OFF, TICKPROF_ON) },
	{ "TICKPROF_CONTROL", "control", "whether to take orders from tickprof ctl", TKP_ON_OR_OFF,
	  "0", NUMBER(TKP_SETTING_SWITCH, control, TICKPROF_OFF, TICKPROF_ON) },
	{ "TICKPROF_DELAY", "delay", "time to stay without threads before sampling starts",
	  "a time from 0 to 1h", "0", NUMBER(TKP_SETTING_DURATION, delay_ns, 0, HOUR) },
	{ "TICKPROF_SERVICE", "service", "the service's name, by default the program's",
	  "a name of up to 127 bytes", "", STRING(TKP_SETTING_TEXT, service) },
	{ "TICKPROF_LABELS", "labels", "labels on the whole process",
	  "up to 16 pairs such as region=eu,version=1.4", "", STRING(TKP_SETTING_LABELS, labels) },
	{ "TICKPROF_ROTATE_AGE", "rotate-age", "age at which a new file is started",
	  "a time from 100ms to 30d", "1h",
	  NUMBER(TKP_SETTING_DURATION, rotate_ns, 100 * TKP_MS, 720 * HOUR) },
	{ "TICKPROF_ROTATE_SIZE", "rotate-size", "size at which a new file is started",
	  "a size from 1K to 1G", "16M", NUMBER(TKP_SETTING_SIZE, rotate_bytes, TKP_KIB, TKP_GIB) },
	{ "TICKPROF_DISK", "disk", "disk space past which the service's oldest files are removed",
	  "a size of 4K or more, such as 256M", "256M",
	  NUMBER(TKP_SETTING_SIZE, disk_bytes, 4 * TKP_KIB, UINT64_MAX) },
	{ "TICKPROF_MEMORY", "memory", "memory for names, tables and buffers",
	  "a size from 4M to 1G", "16M",
	  NUMBER(TKP_SETTING_SIZE, memory_bytes, 4 * TKP_MIB, TKP_GIB) },
	{ "TICKPROF_LOG", "log", "where notices also go", "a file's path, stderr or none", "",
	  STRING(TKP_SETTING_LOG, log_to) },
	{ 0 },
};

const struct tkp_setting *tkp_setting_named(const char *flag)
{
	const struct tkp_setting *setting = tkp_setting_table;

	while (strcmp(setting->flag, flag) != 0)
		setting++;
	return setting;
}

enum tickprof_switch tkp_settings_perf(void)
{
	const char *text = secure_getenv(tkp_setting_named("perf")->variable);
	uint64_t value;

	return text && tkp_parse_switch(text, &value) ? (enum tickprof_switch)value : TICKPROF_AUTO;
}

/* Fields are 4 or 8 bytes, and the machine is little-endian. */
bool tkp_setting_store_number(const struct tkp_setting *setting, uint64_t value,
			      struct tkp_settings *settings)
{
	bool is_none = setting->type == TKP_SETTING_SHARE && value == TICKPROF_NO_BUDGET;
	bool is_switch = setting->type == TKP_SETTING_SWITCH_OR_SIZE &&
			 (value == TICKPROF_OFF || value == TICKPROF_ON);

	if ((value < setting->min && !is_switch) || (value > setting->max && !is_none) ||
	    (setting->type == TKP_SETTING_SIGNAL && !tkp_signal_is_usable(value)))
		return false;
	memcpy((char *)&settings->opts + setting->option, &value, setting->option_size);
	return true;
}

/* strcasecmp would follow the host's locale. */
static bool is_word(const char *text, const char *word)
{
	for (; *word && (*text | 0x20) == *word; word++)
		text++;
	return !*word && !*text;
}

/* Maps each spelling of TKP_LOG_STDERR and TKP_LOG_NONE to that constant. */
static const char *plain_log(const char *text)
{
	uint64_t value;

	if (is_word(text, TKP_LOG_STDERR) || strcmp(text, "/dev/stderr") == 0)
		return TKP_LOG_STDERR;
	if (is_word(text, TKP_LOG_NONE))
		return TKP_LOG_NONE;
	if (tkp_parse_switch(text, &value) && value != TICKPROF_AUTO)
		return value == TICKPROF_ON ? TKP_LOG_STDERR : TKP_LOG_NONE;
	return text;
}

bool tkp_log_is_path(const char *text)
{
	text = plain_log(text);
	return *text && strcmp(text, TKP_LOG_STDERR) != 0 && strcmp(text, TKP_LOG_NONE) != 0;
}

bool tkp_setting_store_text(const struct tkp_setting *setting, const char *text,
			    struct tkp_settings *settings)
{
	char *field = (char *)settings + setting->text;
	char pairs[sizeof settings->labels] = { 0 };
	struct tkp_address address;

	if (setting->type == TKP_SETTING_LABELS) {
		if (!tkp_parse_labels(text, pairs, sizeof pairs))
			return false;
		memcpy(field, pairs, sizeof pairs);
		return true;
	}
	if (strlen(text) >= setting->text_size ||
	    (setting->type == TKP_SETTING_PLACE && tkp_is_address(text) &&
	     !tkp_parse_address(text, &address)))
		return false;
	tkp_text_copy(field, setting->text_size,
		      setting->type == TKP_SETTING_LOG ? plain_log(text) : text);
	return true;
}

/* A size of a few bytes must not pass for a switch. */
static bool parse_switch_or_size(const char *text, uint64_t *value)
{
	return tkp_parse_switch(text, value) ||
	       (tkp_parse_size(text, value) && *value > TICKPROF_ON);
}

bool tkp_setting_apply(const struct tkp_setting *setting, const char *text,
		       struct tkp_settings *settings)
{
	static bool (*const parsers[])(const char *, uint64_t *) = {
		[TKP_SETTING_SWITCH] = tkp_parse_switch,
		[TKP_SETTING_SWITCH_OR_AUTO] = tkp_parse_switch,
		[TKP_SETTING_COUNT] = tkp_parse_count,
		[TKP_SETTING_RATE] = tkp_parse_rate,
		[TKP_SETTING_DURATION] = tkp_parse_duration,
		[TKP_SETTING_SIZE] = tkp_parse_size,
		[TKP_SETTING_SWITCH_OR_SIZE] = parse_switch_or_size,
		[TKP_SETTING_SHARE] = tkp_parse_share,
		[TKP_SETTING_SIGNAL] = tkp_parse_signal,
	};
	char trimmed[PATH_MAX];
	uint64_t value;

	if (setting->text_size)
		return tkp_trim(text, trimmed, sizeof trimmed) &&
		       tkp_setting_store_text(setting, trimmed, settings);
	return parsers[setting->type](text, &value) &&
	       tkp_setting_store_number(setting, value, settings);
}
