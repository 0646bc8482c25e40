/* Offers the input to every setting. */
#include "settings/settings.h"
#include "fuzz.h"
#include "util/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct tkp_settings settings;
	char *text = strndup((const char *)data, size);

	for (const struct tkp_setting *setting = tkp_setting_table; text && setting->variable;
	     setting++) {
		uint64_t value = 0;

		if (!tkp_setting_apply(setting, text, &settings) || setting->text_size)
			continue;
		memcpy(&value, (char *)&settings.opts + setting->option, setting->option_size);
		if (setting->type == TKP_SETTING_SWITCH_OR_SIZE &&
		    (value == TICKPROF_OFF || value == TICKPROF_ON))
			continue;
		if (setting->type == TKP_SETTING_SHARE && value == TICKPROF_NO_BUDGET)
			continue;
		if (value < setting->min || value > setting->max)
			abort();
	}
	free(text);
	return 0;
}
