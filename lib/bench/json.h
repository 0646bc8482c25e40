/* Wrappers for values that Jansson would refuse. */
#ifndef BENCH_JSON_H
#define BENCH_JSON_H

#include <jansson.h>
#include <math.h>

#include "common/fail.h"
#include "common/intern.h"

static inline json_t *json_measure(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

/* Interning replaces bytes that are not UTF-8. */
static inline const char *as_utf8(const char *text)
{
	return text ? string_text(string_from(text)) : NULL;
}

/* Frees the document. A failed write shows when the stream is closed. */
static inline void write_json(FILE *out, json_t *document, size_t flags)
{
	if (!document)
		fail("out of memory");
	json_dumpf(document, out, flags | JSON_REAL_PRECISION(9));
	fputc('\n', out);
	json_decref(document);
}

#endif
