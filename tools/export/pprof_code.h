/* What the two halves of the pprof writer share. */
#ifndef TOOL_EXPORT_PPROF_CODE_H
#define TOOL_EXPORT_PPROF_CODE_H

#include "export/pprof_writer.h"

enum pprof_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_TIME = 9,
	PPROF_DURATION,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,
};

static inline void pprof_put_text(struct pprof_writer *writer, struct message *message,
				  unsigned field, const char *text)
{
	if (writer->strings.values.count == 0)
		intern(&writer->strings, "", 0);
	put_number(message, field, intern(&writer->strings, text, strlen(text)));
}

/* The ID for the stack's innermost frame, with those that it is inlined in. It moves `stack` on to
 * their caller. */
uint32_t pprof_next_location(struct pprof_writer *writer, uint32_t *stack);
/* Writes every location that has an ID, and their functions and mappings. */
void pprof_put_code(struct pprof_writer *writer);

#endif
