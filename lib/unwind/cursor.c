#include "unwind/cursor.h"

#define LEB_BYTES_MAX 16 /* ten hold any number, but an assembler may pad one */

void tkp_blocks_forget(struct tkp_block_cache *cache, uint32_t key)
{
	for (struct tkp_block *block = cache->blocks; block < cache->blocks + TKP_BLOCKS; block++) {
		if (block->key && (!key || block->key == key))
			*block = (struct tkp_block){ 0 };
	}
}

/* Makes `last` the block at `start`, in place of the least recently used one if need be. */
static void find_block(const struct tkp_tables *tables, uint64_t start)
{
	struct tkp_block_cache *cache = tables->cache;
	struct tkp_block *block;
	unsigned oldest = 0;

	for (unsigned at = 0; at < TKP_BLOCKS; at++) {
		if (cache->blocks[at].start == start && cache->blocks[at].key == tables->key) {
			cache->blocks[at].used = ++cache->lookups;
			cache->last = at;
			return;
		}
	}
	for (unsigned at = 1; at < TKP_BLOCKS && cache->blocks[oldest].used; at++) {
		if (cache->blocks[at].used < cache->blocks[oldest].used)
			oldest = at;
	}
	block = &cache->blocks[oldest];
	block->start = start;
	block->used = ++cache->lookups;
	block->size = (uint32_t)tkp_image_read(tables->image, cache->bytes[oldest], start,
					       TKP_BLOCK_SIZE);
	/* A failure may pass, so it is not cached. */
	block->key = block->size ? tables->key : 0;
	cache->last = oldest;
	cache->reads++;
}

static uint8_t fail(struct tkp_cursor *cursor)
{
	cursor->failed = true;
	return 0;
}

uint8_t tkp_read_byte(struct tkp_cursor *cursor)
{
	const struct tkp_block_cache *cache = cursor->tables->cache;
	const struct tkp_block *last = &cache->blocks[cache->last];
	uint64_t offset = cursor->at % TKP_BLOCK_SIZE;

	if (!tkp_cursor_has_more(cursor))
		return fail(cursor);
	if (last->start != cursor->at - offset || last->key != cursor->tables->key)
		find_block(cursor->tables, cursor->at - offset);
	if (offset >= cache->blocks[cache->last].size)
		return fail(cursor);
	cursor->at++;
	return cache->bytes[cache->last][offset];
}

struct tkp_cursor tkp_cursor_take(struct tkp_cursor *cursor, uint64_t size)
{
	struct tkp_cursor part = tkp_cursor_at(cursor->tables, cursor->at, size);

	if (size > tkp_sat_sub(cursor->end, cursor->at))
		fail(cursor);
	else
		cursor->at += size;
	part.failed = cursor->failed;
	return part;
}

uint64_t tkp_read_unsigned(struct tkp_cursor *cursor, unsigned size)
{
	uint64_t value = 0;

	for (unsigned at = 0; at < size; at++)
		value |= (uint64_t)tkp_read_byte(cursor) << 8 * at;
	return cursor->failed ? 0 : value;
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
	return bits > 0 && bits < 64 && value >> (bits - 1) & 1 ? value | UINT64_MAX << bits
								: value;
}

uint64_t tkp_read_signed(struct tkp_cursor *cursor, unsigned size)
{
	return extend_sign(tkp_read_unsigned(cursor, size), 8 * size);
}

static uint64_t read_leb(struct tkp_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 7 * LEB_BYTES_MAX; shift += 7) {
		uint8_t byte = tkp_read_byte(cursor);

		if (cursor->failed)
			break;
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed ? extend_sign(value, shift + 7) : value;
	}
	return fail(cursor);
}

uint64_t tkp_read_uleb(struct tkp_cursor *cursor)
{
	return read_leb(cursor, false);
}

uint64_t tkp_read_sleb(struct tkp_cursor *cursor)
{
	return read_leb(cursor, true);
}

static unsigned unsigned_format(uint8_t encoding)
{
	return encoding & TKP_EH_PE_FORMAT & ~DW_EH_PE_signed;
}

unsigned tkp_pointer_size(uint8_t encoding)
{
	static const uint8_t sizes[DW_EH_PE_signed] = { [DW_EH_PE_absptr] = 8,
							[DW_EH_PE_udata2] = 2,
							[DW_EH_PE_udata4] = 4,
							[DW_EH_PE_udata8] = 8 };

	return sizes[unsigned_format(encoding)];
}

uint64_t tkp_read_pointer(struct tkp_cursor *cursor, uint8_t encoding, uint64_t data,
			  uint64_t function)
{
	unsigned size = tkp_pointer_size(encoding);
	uint64_t value = 0;

	switch (encoding & TKP_EH_PE_BASE) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_textrel: /* neither processor's ABI has a base for text */
		break;
	case DW_EH_PE_pcrel:
		value = cursor->at;
		break;
	case DW_EH_PE_datarel:
		value = data;
		break;
	case DW_EH_PE_funcrel:
		value = function;
		break;
	case DW_EH_PE_aligned:
		tkp_cursor_take(cursor, -cursor->at % sizeof value);
		break;
	default:
		return fail(cursor);
	}
	if (unsigned_format(encoding) == DW_EH_PE_uleb128)
		value += read_leb(cursor, encoding & DW_EH_PE_signed);
	else if (!size)
		return fail(cursor);
	else if (encoding & DW_EH_PE_signed)
		value += tkp_read_signed(cursor, size);
	else
		value += tkp_read_unsigned(cursor, size);
	if (encoding & DW_EH_PE_indirect && !cursor->failed) {
		struct tkp_cursor target = tkp_cursor_at(cursor->tables, value, sizeof value);

		value = tkp_read_unsigned(&target, sizeof value);
		cursor->failed = target.failed;
	}
	return cursor->failed ? 0 : value;
}
