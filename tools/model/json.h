/* Parts of a profile that several JSON outputs share. */
#ifndef TOOL_MODEL_JSON_H
#define TOOL_MODEL_JSON_H

#include "common/text.h"
#include "model/profile.h"

static inline void print_json_labels(FILE *out, const struct profile *profile, uint32_t set)
{
	const struct label *labels;
	size_t count = profile_labels(profile, set, &labels);

	fputc('{', out);
	for (size_t at = 0; at < count; at++) {
		fputs(at ? "," : "", out);
		print_json_string(out, string_text(labels[at].key));
		fputc(':', out);
		print_json_string(out, string_text(labels[at].value));
	}
	fputc('}', out);
}

#endif
