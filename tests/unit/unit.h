/* cmocka, and a way for each file to bring its own tests. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/util.h"

void enlist_test(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void enlist_##name(void)                               \
	{                                                                                          \
		enlist_test(#name, name);                                                          \
	}                                                                                          \
	static void name(void **state __attribute__((unused)))

/* Seeded, so that a failure comes back. */
static inline uint64_t draw(uint64_t *seed, uint64_t bound)
{
	return tkp_mix((*seed)++) % bound;
}

#endif
