/* One table describes every setting, for the environment, the options struct and the command. */
#ifndef TKP_SETTINGS_SETTINGS_H
#define TKP_SETTINGS_SETTINGS_H

#include <limits.h>
#include <stdbool.h>

#include <tickprof.h>

#include "runtime/log.h"

/* The settings after loading. The string pointers in `opts` must not be used: the arrays here hold
 * their values. */
struct tkp_settings {
	struct tickprof_opts opts;
	char out[PATH_MAX];
	char log_to[PATH_MAX]; /* a path, TKP_LOG_STDERR, TKP_LOG_NONE, or empty */
	char service[128];
	char labels[2048]; /* as tkp_parse_labels() gives them */
	struct tkp_log_route route;
	bool budget_is_given;
};

enum tkp_setting_type {
	TKP_SETTING_SWITCH,
	TKP_SETTING_SWITCH_OR_AUTO,
	TKP_SETTING_COUNT,
	TKP_SETTING_RATE,
	TKP_SETTING_DURATION,
	TKP_SETTING_SIZE,
	TKP_SETTING_SWITCH_OR_SIZE,
	TKP_SETTING_SHARE,
	TKP_SETTING_SIGNAL,
	TKP_SETTING_PLACE,
	TKP_SETTING_TEXT,
	TKP_SETTING_LABELS,
	TKP_SETTING_LOG,
};

#define TKP_LOG_STDERR "stderr"
#define TKP_LOG_NONE "none"

/* Whether a value of TICKPROF_LOG, without spaces or quotes around it, names a file. */
bool tkp_log_is_path(const char *text);

struct tkp_setting {
	const char *variable;
	const char *flag;
	const char *meaning;
	const char *accepts;
	const char *fallback; /* as a user would type it */
	enum tkp_setting_type type;
	size_t option; /* offset and size in struct tickprof_opts */
	size_t option_size;
	uint64_t min;
	uint64_t max;
	size_t text; /* for strings: offset and size in struct tkp_settings */
	size_t text_size;
};

/* The first row is TICKPROF_OUT, and the last has a NULL variable. */
extern const struct tkp_setting tkp_setting_table[];
/* Finds a setting by its flag, which must be in the table. */
const struct tkp_setting *tkp_setting_named(const char *flag);

#define TKP_ON_OR_OFF "1 or 0 (on, off, true, false, yes, no)"

/* Each is false, with `settings` unchanged, if the setting does not accept the value. The last
 * takes it as a user would type it. */
bool tkp_setting_store_number(const struct tkp_setting *setting, uint64_t value,
			      struct tkp_settings *settings);
bool tkp_setting_store_text(const struct tkp_setting *setting, const char *text,
			    struct tkp_settings *settings);
bool tkp_setting_apply(const struct tkp_setting *setting, const char *text,
		       struct tkp_settings *settings);

/* Loads only `route` and logs nothing. It runs first, so that messages about the other settings go
 * to the right place. */
void tkp_settings_load_route(const struct tickprof_opts *opts, struct tkp_settings *settings);
/* An option overrides the environment, which overrides the default. A bad variable is logged and
 * ignored; a bad option is logged and gives -EINVAL. */
int tkp_settings_load(const struct tickprof_opts *opts, struct tkp_settings *settings);

/* For a rate that someone has asked for, which the default budget does not lower. */
void tkp_settings_set_rate(struct tkp_settings *settings, uint32_t hz);

/* The mean bytes between sampled allocations, or 0 if the heap is off. */
static inline uint64_t tkp_heap_interval_of(const struct tickprof_opts *opts)
{
	if (opts->heap == TICKPROF_ON)
		return 512 * TKP_KIB;
	return opts->heap > TICKPROF_ON ? opts->heap : 0;
}

/* Reads TICKPROF_PERF without loading the other settings. */
enum tickprof_switch tkp_settings_perf(void);

enum tkp_autostart {
	TKP_STAY_OFF,
	TKP_SAMPLE,
	TKP_STAND_BY,
};

/* Whether the variable TICKPROF is set to anything but off. */
bool tkp_settings_autostart_is_set(void);
/* What the variable TICKPROF asks the library to start when it loads. */
enum tkp_autostart tkp_settings_autostart(void);

#endif
