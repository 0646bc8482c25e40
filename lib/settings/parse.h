/* Parsers for the values of settings. Each ignores case, and spaces and quotes around the value. */
#ifndef TKP_SETTINGS_PARSE_H
#define TKP_SETTINGS_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies `text` without the spaces and quotes around it. False if it does not fit. */
bool tkp_trim(const char *text, char *trimmed, size_t size);

/* on, off or auto in their usual spellings, as an enum tickprof_switch. */
bool tkp_parse_switch(const char *text, uint64_t *value);
bool tkp_parse_count(const char *text, uint64_t *value);
bool tkp_parse_rate(const char *text, uint64_t *hz);
/* 250ms, 1.5 s, 1h30m. A bare number is seconds. */
bool tkp_parse_duration(const char *text, uint64_t *ns);
/* 64M, 1.5 GiB. Units are powers of 1024; a bare number is bytes. */
bool tkp_parse_size(const char *text, uint64_t *bytes);
/* 0.5%, as millionths; or none, as TICKPROF_NO_BUDGET. A bare number could be either a fraction or
 * a percentage, and is refused. */
bool tkp_parse_share(const char *text, uint64_t *ppm);

/* PROF, SIGPROF, 27, RTMIN+3. */
bool tkp_parse_signal(const char *text, uint64_t *number);
/* False for signals that report a fault, control jobs or end the process. */
bool tkp_signal_is_usable(uint64_t number);

/* Turns "a=1, b=2" into "a\0" "1\0" "b\0" "2\0" "\0". */
bool tkp_parse_labels(const char *text, char *pairs, size_t size);

#endif
