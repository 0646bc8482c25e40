/* Reads the host's memory without faulting, though it may be unmapped at any moment. */
#ifndef TKP_OS_SAFE_READ_H
#define TKP_OS_SAFE_READ_H

#include "os/image.h"

/* Allows process_vm_readv, which seccomp filters often forbid. Without it, reads go through a pipe,
 * and work only on a thread with a private descriptor table. */
void tkp_safe_read_allow_direct(bool allowed);

/* Returns how many bytes could be read. Async-signal-safe. */
size_t tkp_safe_read(void *to, uint64_t address, size_t size);

#endif
