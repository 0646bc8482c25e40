/* Memory for the unwinder's tables. The flusher replaces them at any moment, so a forked child
 * could not tell which to unmap. It does not inherit them. */
#ifndef TKP_UNWIND_MEMORY_H
#define TKP_UNWIND_MEMORY_H

#include <sys/mman.h>

#include "base/sys.h"

/* As tkp_map(). */
static inline void *tkp_map_uninherited(size_t size)
{
	void *memory = tkp_map(size);

	if (memory)
		TKP_SYS(SYS_madvise, memory, size, MADV_DONTFORK);
	return memory;
}

#endif
