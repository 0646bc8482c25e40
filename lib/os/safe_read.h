/* Reads the host's memory without faulting, though it may be unmapped at any moment. */
#ifndef TKP_OS_SAFE_READ_H
#define TKP_OS_SAFE_READ_H

#include "os/image.h"

/* Allow process_vm_readv, which seccomp filters like to forbid. Without it, only a thread with
 * descriptors of its own can peek, through a pipe. */
void tkp_safe_read_allow_direct(bool allowed);

/* Returns how many bytes could be read. Async-signal-safe. */
size_t tkp_safe_read(void *to, uint64_t address, size_t size);

#endif
