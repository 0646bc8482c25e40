#include "unwind/direct_call.h"

#if defined(__x86_64__)

static uint64_t read_callee(const struct tkp_image *memory, uint64_t return_address)
{
	uint8_t call[5] = { 0 };
	int32_t distance;

	if (!TKP_IMAGE_READ(memory, return_address - sizeof call, &call) || call[0] != 0xe8)
		return 0;
	memcpy(&distance, call + 1, sizeof distance);
	return return_address + (uint64_t)(int64_t)distance;
}

/* A jump through the GOT, perhaps after endbr64, mold's load of r11d, or the prefix bnd. */
static bool is_stub(const struct tkp_image *memory, uint64_t function)
{
	uint8_t code[16] = { 0 };
	const uint8_t *at = code;

	if (!TKP_IMAGE_READ(memory, function, &code))
		return true;
	at += memcmp(at, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	at += memcmp(at, "\x41\xbb", 2) == 0 ? 6 : 0;
	at += *at == 0xf2;
	return memcmp(at, "\xff\x25", 2) == 0;
}

#else

static uint64_t read_callee(const struct tkp_image *memory, uint64_t return_address)
{
	uint32_t call = 0;

	if (!TKP_IMAGE_READ(memory, return_address - sizeof call, &call) || call >> 26 != 0x25)
		return 0;
	return return_address - sizeof call + (uint64_t)((int64_t)(int32_t)(call << 6) / 16);
}

/* An adrp of x16, perhaps after bti c. */
static bool is_stub(const struct tkp_image *memory, uint64_t function)
{
	uint32_t code[2] = { 0 };

	return !TKP_IMAGE_READ(memory, function, &code) ||
	       (code[code[0] == 0xd503245f] & 0x9f00001f) == 0x90000010;
}

#endif

uint64_t tkp_direct_callee(struct tkp_call_cache *cache, const struct tkp_module *module,
			   uint64_t return_address)
{
	struct tkp_known_call *known =
		&cache->calls[tkp_mix(return_address) % TKP_COUNT(cache->calls)];
	uint64_t callee;

	if (known->return_address == return_address && known->module_serial == module->serial)
		return known->callee;
	callee = read_callee(module->memory, return_address);
	if (callee < module->facts.code_start || callee >= module->facts.code_end ||
	    is_stub(module->memory, callee))
		callee = 0;
	*known = (struct tkp_known_call){ return_address, callee, module->serial };
	return callee;
}
