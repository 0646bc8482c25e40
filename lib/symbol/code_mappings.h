/* The process's executable mappings, from procfs. The flusher's alone. */
#ifndef TKP_SYMBOL_CODE_MAPPINGS_H
#define TKP_SYMBOL_CODE_MAPPINGS_H

#include <sys/types.h>

#include "os/buffer.h"

/* A process other than this one. Zeroed, it stands for this one. */
struct tkp_other_process {
	pid_t pid;
	pid_t own_pid; /* in its own PID namespace */
	uid_t user;
	uint64_t start_real_ns;
	char root[32]; /* what its paths begin with here; empty if it has our root */
};

/* Zeroed memory is an empty list. */
struct tkp_code_mappings {
	struct tkp_buffer_map ranges;
	size_t count;
};

/* A runtime maps its jitdump file so that profilers can find it. If there is one for this process
 * and `jitdump` is empty, it receives the path. */
void tkp_code_mappings_read(struct tkp_code_mappings *mappings,
			    const struct tkp_other_process *other, char *jitdump, size_t size);
bool tkp_code_mappings_hold(const struct tkp_code_mappings *mappings, uint64_t address);
/* Another address at which the same byte of the same file is mapped, or 0. */
uint64_t tkp_code_mappings_alias(const struct tkp_code_mappings *mappings, uint64_t address);

#endif
