/* Settles each setting from the options, the environment and its default. */
#include "settings/settings.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/sys.h"
#include "settings/address.h"
#include "settings/parse.h"

/* A set-uid program must not take orders from its caller, and an empty value means none. */
static const char *variable_value(const char *name)
{
	const char *value = secure_getenv(name);
	char nothing[1];

	return value && !tkp_trim(value, nothing, sizeof nothing) ? value : NULL;
}

static int load_setting(const struct tkp_setting *setting, const struct tickprof_opts *opts,
			struct tkp_settings *settings)
{
	uint64_t option = 0;
	const char *value;

	tkp_setting_apply(setting, setting->fallback, settings);
	memcpy(&option, (const char *)opts + setting->option, setting->option_size);
	if (option) {
		if (setting->text_size
			    ? tkp_setting_store_text(setting, (const char *)option, settings)
			    : tkp_setting_store_number(setting, option, settings))
			return 0;
		tkp_log("the option for %s is not valid: it takes %s", setting->variable,
			setting->accepts);
		return -EINVAL;
	}
	value = variable_value(setting->variable);
	if (value && !tkp_setting_apply(setting, value, settings))
		tkp_log("%s=\"%.80s\" is not valid: it takes %s; using %s", setting->variable,
			value, setting->accepts,
			*setting->fallback ? setting->fallback : "the default");
	return 0;
}

/* The host may change directory long before the first file or connection is made. */
static int anchor_output(const struct tkp_setting *setting, struct tkp_settings *settings)
{
	bool is_socket = tkp_is_address(settings->out);
	struct tkp_address address;
	const char *relative;
	char path[PATH_MAX];
	char *end = stpcpy(path, is_socket ? TKP_UNIX_PREFIX : "");

	tkp_parse_address(settings->out, &address);
	relative = is_socket ? address.local.sun_path : settings->out;
	if (!*relative || *relative == '/' || settings->opts.sink)
		return 0;
	if (TKP_SYS(SYS_getcwd, end, sizeof path - (size_t)(end - path)) < 0 || *end != '/') {
		tkp_log("the current directory is gone: set TICKPROF_OUT to an absolute path");
		return -ENOENT;
	}
	if (strlen(path) + 1 + strlen(relative) < sizeof path) {
		stpcpy(stpcpy(strchr(end, '\0'), "/"), relative);
		if (tkp_setting_store_text(setting, path, settings))
			return 0;
	}
	tkp_log("TICKPROF_OUT makes too long a path from the current directory");
	return -ENAMETOOLONG;
}

int tkp_settings_load(const struct tickprof_opts *opts, struct tkp_settings *settings)
{
	settings->opts = *opts;
	for (const struct tkp_setting *setting = tkp_setting_table; setting->variable; setting++) {
		int error = load_setting(setting, opts, settings);

		if (error)
			return error;
	}
	if (!settings->service[0])
		tkp_text_copy(settings->service, sizeof settings->service,
			      program_invocation_short_name);
	return anchor_output(&tkp_setting_table[0], settings);
}

enum tkp_autostart tkp_settings_autostart(void)
{
	const char *text = variable_value("TICKPROF");
	char word[16];
	uint64_t value;

	if (!text)
		return TKP_STAY_OFF;
	if (tkp_trim(text, word, sizeof word) && strcasecmp(word, "standby") == 0)
		return TKP_STAND_BY;
	if (tkp_parse_switch(text, &value) && value != TICKPROF_AUTO)
		return value == TICKPROF_ON ? TKP_SAMPLE : TKP_STAY_OFF;
	tkp_log("TICKPROF=\"%.80s\" is not valid: it takes standby, " TKP_ON_OR_OFF "; staying off",
		text);
	return TKP_STAY_OFF;
}
