/* Takes each setting from the options, the environment or its default. */
#include "settings/settings.h"

#include <stdlib.h>

#include "os/sys.h"
#include "runtime/log.h"
#include "settings/address.h"
#include "settings/parse.h"

/* Returns NULL if the variable is unset or empty, or if the program is set-uid and so cannot trust
 * its environment. */
static const char *variable_value(const char *name)
{
	const char *value = secure_getenv(name);
	char nothing[1];

	return value && !tkp_trim(value, nothing, sizeof nothing) ? value : NULL;
}

/* Returns 1 if a value was given, 0 if not, or -EINVAL. */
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
			return 1;
		tkp_log_urgent("the option for %s is not valid: it takes %s", setting->variable,
			       setting->accepts);
		return -EINVAL;
	}
	value = variable_value(setting->variable);
	if (!value || tkp_setting_apply(setting, value, settings))
		return value != NULL;
	tkp_log_urgent("%s=\"%.80s\" is not valid: it takes %s; using %s", setting->variable, value,
		       setting->accepts, *setting->fallback ? setting->fallback : "the default");
	return 0;
}

/* Paths are made absolute at once, because the host may change directory before the first file or
 * connection is made. */
static int make_absolute(const char *prefix, const char *relative, char path[static PATH_MAX])
{
	char *end = stpcpy(path, prefix);

	if (TKP_SYS(SYS_getcwd, end, PATH_MAX - (size_t)(end - path)) < 0 || *end != '/')
		return -ENOENT;
	if (strlen(path) + 1 + strlen(relative) >= PATH_MAX)
		return -ENAMETOOLONG;
	stpcpy(stpcpy(strchr(end, '\0'), "/"), relative);
	return 0;
}

static int anchor_output(const struct tkp_setting *setting, struct tkp_settings *settings)
{
	bool is_socket = tkp_is_address(settings->out);
	struct tkp_address address;
	const char *relative;
	char path[PATH_MAX];
	int error;

	tkp_parse_address(settings->out, &address);
	relative = is_socket ? address.local.sun_path : settings->out;
	if (!*relative || *relative == '/' || settings->opts.sink)
		return 0;
	error = make_absolute(is_socket ? TKP_UNIX_PREFIX : "", relative, path);
	if (!error && tkp_setting_store_text(setting, path, settings))
		return 0;
	if (error == -ENOENT) {
		tkp_log_urgent(
			"the current directory is gone: set TICKPROF_OUT to an absolute path");
		return error;
	}
	tkp_log_urgent("TICKPROF_OUT makes too long a path from the current directory");
	return -ENAMETOOLONG;
}

static void load_quietly(const char *flag, const char *option, struct tkp_settings *settings)
{
	const struct tkp_setting *setting = tkp_setting_named(flag);
	const char *value = variable_value(setting->variable);

	tkp_setting_store_text(setting, "", settings);
	if (option)
		tkp_setting_store_text(setting, option, settings);
	else if (value)
		tkp_setting_apply(setting, value, settings);
}

void tkp_settings_load_route(const struct tickprof_opts *opts, struct tkp_settings *settings)
{
	struct tkp_log_route *route = &settings->route;
	const char *log_to = settings->log_to;

	load_quietly("log", opts->log_to, settings);
	load_quietly("service", opts->service, settings);
	route->callback = opts->log;
	route->context = opts->log_context;
	route->to_stderr = *log_to ? TKP_STDERR_NEVER : TKP_STDERR_IF_URGENT;
	if (strcmp(log_to, TKP_LOG_STDERR) == 0)
		route->to_stderr = TKP_STDERR_ALWAYS;
	tkp_text_copy(route->service, sizeof route->service, settings->service);
	if (!tkp_log_is_path(log_to))
		route->file[0] = '\0';
	else if (*log_to == '/' || make_absolute("", log_to, route->file) != 0)
		tkp_text_copy(route->file, sizeof route->file, log_to);
}

void tkp_settings_set_rate(struct tkp_settings *settings, uint32_t hz)
{
	settings->opts.hz = hz;
	if (!settings->budget_is_given)
		settings->opts.budget_ppm = TICKPROF_NO_BUDGET;
}

int tkp_settings_load(const struct tickprof_opts *opts, struct tkp_settings *settings)
{
	bool rate_is_given = false;

	settings->opts = *opts;
	for (const struct tkp_setting *setting = tkp_setting_table; setting->variable; setting++) {
		int given = load_setting(setting, opts, settings);

		if (given < 0)
			return given;
		if (setting->option == offsetof(struct tickprof_opts, hz))
			rate_is_given = given;
		else if (setting->option == offsetof(struct tickprof_opts, budget_ppm))
			settings->budget_is_given = given;
	}
	if (rate_is_given)
		tkp_settings_set_rate(settings, settings->opts.hz);
	if (!settings->service[0])
		tkp_text_copy(settings->service, sizeof settings->service,
			      program_invocation_short_name);
	return anchor_output(&tkp_setting_table[0], settings);
}

bool tkp_settings_autostart_is_set(void)
{
	const char *text = variable_value("TICKPROF");
	uint64_t value;

	return text && !(tkp_parse_switch(text, &value) && value == TICKPROF_OFF);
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
	tkp_log_urgent("TICKPROF=\"%.80s\" is not valid: it takes standby, " TKP_ON_OR_OFF
		       "; staying off",
		       text);
	return TKP_STAY_OFF;
}
