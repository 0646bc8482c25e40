/* The disk cap. Pruning scans the whole directory, so processes that share one take turns without
 * sharing any state: each scans with a probability in proportion to the space that it takes. A
 * directory within its cap then costs a constant number of stat calls for each block written. */
#ifndef TKP_SINK_PRUNE_H
#define TKP_SINK_PRUNE_H

#include "util/util.h"

/* A cap this large is treated as no cap. */
#define TKP_DISK_UNLIMITED (TKP_GIB * TKP_MIB)

/* The usual file system block, and the least that a file counts for, even an empty one. */
#define TKP_DISK_BLOCK (4 * TKP_KIB)

/* The space that a file of `size` bytes is expected to take when `added` more are written. */
static inline uint64_t tkp_disk_growth(uint64_t size, uint64_t added)
{
	return tkp_round_up(size + added, TKP_DISK_BLOCK) - tkp_round_up(size, TKP_DISK_BLOCK);
}

/* Removes this user's oldest finished files of the service (NULL: of any) until the blocks of the
 * rest take at most `keep_bytes`. */
void tkp_prune(int directory, const char *service, uint64_t keep_bytes);

/* Makes room for a file of `file_bytes`, if the directory is small or is far past the cap. */
void tkp_prune_for_new_file(int directory, const char *service, uint64_t cap, uint64_t file_bytes);

/* Decides at random whether to prune after writing `growth` more bytes of blocks. */
bool tkp_prune_is_due(uint64_t cap, uint64_t growth);

/* What to prune down to, which leaves room for what is written until the next scan. */
static inline uint64_t tkp_prune_target(uint64_t cap)
{
	return cap - cap / 16;
}

#endif
