/* Quantities as people read them. Each result is a value, so several fit in one printf. */
#ifndef COMMON_UNITS_H
#define COMMON_UNITS_H

#include <stdint.h>

struct phrase {
	char text[64];
};

struct phrase say_duration(uint64_t ns); /* 1.25 s */
struct phrase say_size(uint64_t bytes);	 /* 3.4 MiB */
struct phrase say_count(uint64_t count); /* 12,345 */
/* "1 file", "2,000 files". */
struct phrase say_number_of(uint64_t count, const char *one, const char *many);
struct phrase say_local_time(uint64_t real_ns);
/* Two times, without repeating the date. */
struct phrase say_time_range(uint64_t first_ns, uint64_t last_ns);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

/* For printing to one decimal, where a tiny fall would show as -0.0. */
static inline double without_minus_zero(double value)
{
	return value < 0 && value > -0.05 ? 0 : value;
}

#endif
