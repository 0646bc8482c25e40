/* The names of the kernel's functions. No address of the kernel's leaves this file's callers: a
 * function is known by its name alone. For one thread. */
#ifndef TKP_SYMBOL_KALLSYMS_H
#define TKP_SYMBOL_KALLSYMS_H

#include "os/buffer.h"
#include "symbol/methods.h"

/* As perf_event_max_stack has it by default. */
#define TKP_KERNEL_FRAMES_MAX 127

#define TKP_KALLSYMS_CACHE_SIZE 2048

struct tkp_kernel_address {
	uint64_t address; /* or 0 if the entry is empty */
	tickprof_method_id method;
};

/* Zeroed memory knows no name. */
struct tkp_kallsyms {
	struct tkp_array symbols; /* by address */
	struct tkp_buffer_map names;
	size_t names_size;
	/* Most frames are the same few return addresses, and a search misses the CPU's caches. */
	struct tkp_kernel_address cache[TKP_KALLSYMS_CACHE_SIZE];
};

/* Reads lines as /proc/kallsyms has them. False if none gives an address, as without the privilege.
 */
bool tkp_kallsyms_read(struct tkp_kallsyms *kallsyms, int fd);
/* The function that holds the address, or the marker [kernel]. */
tickprof_method_id tkp_kallsyms_method(struct tkp_kallsyms *kallsyms, uint64_t address);
/* Without a compiler's suffix, such as ".isra.0". */
tickprof_method_id tkp_kernel_method(const char *name, size_t length);
void tkp_kallsyms_free(struct tkp_kallsyms *kallsyms);

#endif
