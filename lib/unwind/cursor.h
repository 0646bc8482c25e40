/* Reads the numbers and pointers of unwind tables, which are untrusted and may be unmapped at any
 * moment. A safe read is a system call, so the tables are read in blocks, and those are cached. */
#ifndef TKP_UNWIND_CURSOR_H
#define TKP_UNWIND_CURSOR_H

#include "os/image.h"

#define TKP_BLOCK_SIZE 2048 /* it divides a page, so a block is mapped wholly or not at all */
#define TKP_BLOCKS 64

/* The pointer encodings of the Linux Standard Base: a format, a base, and a flag. */
enum {
	DW_EH_PE_absptr = 0x00,
	DW_EH_PE_uleb128 = 0x01,
	DW_EH_PE_udata2 = 0x02,
	DW_EH_PE_udata4 = 0x03,
	DW_EH_PE_udata8 = 0x04,
	DW_EH_PE_signed = 0x08,
	TKP_EH_PE_FORMAT = 0x0f,
	DW_EH_PE_pcrel = 0x10,
	DW_EH_PE_textrel = 0x20,
	DW_EH_PE_datarel = 0x30,
	DW_EH_PE_funcrel = 0x40,
	DW_EH_PE_aligned = 0x50,
	TKP_EH_PE_BASE = 0x70,
	DW_EH_PE_indirect = 0x80,
	DW_EH_PE_omit = 0xff,
};

/* Zeroed memory is an empty cache. */
struct tkp_block_cache {
	struct tkp_block {
		uint64_t start;
		uint64_t used; /* the value of `lookups` at its last use */
		uint32_t key;  /* 0 in a free block */
		uint32_t size;
	} blocks[TKP_BLOCKS];
	unsigned last; /* the block that was used last */
	uint64_t lookups;
	uint64_t reads; /* from an image */
	uint64_t work;	/* instructions and operators that were run, for callers to limit */
	uint8_t bytes[TKP_BLOCKS][TKP_BLOCK_SIZE];
};

/* Where a module's tables are read from. A position is an offset in the image. */
struct tkp_tables {
	struct tkp_block_cache *cache;
	const struct tkp_image *image;
	uint32_t key; /* not 0; stands for the image's contents in the cache */
};

/* A read that passes `end`, or that the image refuses, gives 0 and sets `failed` for good. */
struct tkp_cursor {
	const struct tkp_tables *tables;
	uint64_t at;
	uint64_t end;
	bool failed;
};

static inline struct tkp_cursor tkp_cursor_at(const struct tkp_tables *tables, uint64_t at,
					      uint64_t size)
{
	return (struct tkp_cursor){ .tables = tables,
				    .at = at,
				    .end = at + tkp_min(size, UINT64_MAX - at) };
}

static inline bool tkp_cursor_has_more(const struct tkp_cursor *cursor)
{
	return !cursor->failed && cursor->at < cursor->end;
}

/* Forgets the blocks with this key, or with 0 all of them. */
void tkp_blocks_forget(struct tkp_block_cache *cache, uint32_t key);

/* Returns a cursor for the next `size` bytes, and moves past them. */
struct tkp_cursor tkp_cursor_take(struct tkp_cursor *cursor, uint64_t size);

uint8_t tkp_read_byte(struct tkp_cursor *cursor);
/* `size` is 1 to 8. Signed numbers come in two's complement, so arithmetic on them may wrap. */
uint64_t tkp_read_unsigned(struct tkp_cursor *cursor, unsigned size);
uint64_t tkp_read_signed(struct tkp_cursor *cursor, unsigned size);
uint64_t tkp_read_uleb(struct tkp_cursor *cursor);
uint64_t tkp_read_sleb(struct tkp_cursor *cursor);

/* 0 if the size varies, or the format is unknown. */
unsigned tkp_pointer_size(uint8_t encoding);
/* `data` and `function` are the bases for DW_EH_PE_datarel and DW_EH_PE_funcrel. */
uint64_t tkp_read_pointer(struct tkp_cursor *cursor, uint8_t encoding, uint64_t data,
			  uint64_t function);

#endif
