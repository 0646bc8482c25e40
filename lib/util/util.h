/* Small arithmetic that every part uses. */
#ifndef TKP_UTIL_UTIL_H
#define TKP_UTIL_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TKP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TKP_US UINT64_C(1000)
#define TKP_MS UINT64_C(1000000)
#define TKP_SECOND UINT64_C(1000000000)
#define TKP_PPM 1000000 /* parts in a million */
#define TKP_KIB (UINT64_C(1) << 10)
#define TKP_MIB (UINT64_C(1) << 20)
#define TKP_GIB (UINT64_C(1) << 30)

static inline uint64_t tkp_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t tkp_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
static inline uint64_t tkp_sat_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* amount * part / whole, without overflow on the way. */
static inline uint64_t tkp_mul_div(uint64_t amount, uint64_t part, uint64_t whole)
{
	return (uint64_t)((unsigned __int128)amount * part / whole);
}

static inline size_t tkp_round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* The largest one that is not above `value`, which is not 0. */
static inline uint64_t tkp_power_of_two_in(uint64_t value)
{
	return UINT64_C(1) << (63 - __builtin_clzll(value));
}

/* Spreads every input bit over the result. */
static inline uint64_t tkp_mix(uint64_t value)
{
	for (int round = 0; round < 2; round++) {
		unsigned __int128 wide = (unsigned __int128)(value + 1) * 0x9e3779b97f4a7c15U;

		value = (uint64_t)wide ^ (uint64_t)(wide >> 64);
	}
	return value;
}

static inline uint64_t tkp_hash(uint64_t seed, const void *data, size_t size)
{
	const char *bytes = data;
	uint64_t word;

	for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
		memcpy(&word, bytes, sizeof word);
		seed = tkp_mix(seed ^ word);
	}
	for (word = size; size > 0; size--)
		word = word << 8 | (unsigned char)*bytes++;
	return tkp_mix(seed ^ word);
}

/* The length of the longest prefix of `text` within `limit` bytes that splits no character. */
static inline size_t tkp_text_fit(const char *text, size_t limit)
{
	size_t length = strnlen(text, limit + 1);

	if (length <= limit)
		return length;
	length = limit;
	while (length > 0 && limit - length < 3 && (text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

static inline void tkp_text_copy(char *to, size_t size, const char *text)
{
	size_t length = tkp_text_fit(text, size - 1);

	memcpy(to, text, length);
	to[length] = '\0';
}

/* Copies a caller's struct, which starts with its own size, into a zeroed one of this version.
 * Returns 0, -EINVAL, or -E2BIG if it sets a field that this version lacks. */
static inline int tkp_import_sized(void *ours, size_t our_size, const void *theirs)
{
	uint32_t their_size;

	memcpy(&their_size, theirs, sizeof their_size);
	if (their_size < sizeof their_size)
		return -EINVAL;
	for (size_t at = our_size; at < their_size; at++) {
		if (((const char *)theirs)[at])
			return -E2BIG;
	}
	memcpy(ours, theirs, tkp_min(their_size, our_size));
	return 0;
}

#endif
