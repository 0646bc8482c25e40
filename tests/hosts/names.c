/* Spends its time in main;caller;callee;inlined. Each RELEASE moves the code, and changes nothing
 * else. */
#include <time.h>

#ifndef RELEASE
#define RELEASE 1
#endif

struct totals {
	unsigned long sum;
	unsigned long rounds;
};

static volatile struct totals totals;

__attribute__((used)) static void padding(void)
{
#pragma GCC unroll 64
	for (int at = 0; at < 16 * RELEASE; at++)
		totals.rounds = RELEASE;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	for (unsigned long at = 0; at < 1000000; at++)
		totals.sum += at;
}

__attribute__((noinline)) static void callee(void)
{
	while (clock() < CLOCKS_PER_SEC / 8)
		inlined();
}

__attribute__((noinline)) static void caller(void)
{
	callee();
	totals.rounds++;
}

int main(void)
{
	caller();
	return totals.rounds != 1;
}
