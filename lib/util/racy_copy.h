/* Reading memory that its owner may be changing, or that sanitizers have fenced off, such as a
 * stack. The caller has its own way of telling whether the copy is good. */
#ifndef TKP_UTIL_RACY_COPY_H
#define TKP_UTIL_RACY_COPY_H

#include "util/util.h"

#define TKP_UNCHECKED __attribute__((no_sanitize("address", "thread"), noinline, unused)) static

TKP_UNCHECKED void tkp_racy_copy(void *to, const volatile void *from, size_t size)
{
	for (size_t at = 0; at < size; at++)
		((char *)to)[at] = ((const volatile char *)from)[at];
}

TKP_UNCHECKED void tkp_racy_copy_words(uint64_t *to, const volatile uint64_t *from, size_t count)
{
	for (size_t at = 0; at < count; at++)
		to[at] = from[at];
}

/* For many words, to memory that is not in the cache. memcpy() may be a sanitizer's. */
static inline void tkp_racy_copy_block(uint64_t *to, const volatile uint64_t *from, size_t count)
{
#if defined(__x86_64__)
	/* This writes whole cache lines without reading them first. */
	__asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
#else
	tkp_racy_copy_words(to, from, count);
#endif
}

TKP_UNCHECKED size_t tkp_racy_length(const volatile char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit && text[length])
		length++;
	return length;
}

#endif
