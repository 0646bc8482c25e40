/* A thread of ours can have a descriptor table of its own, where the host can neither see nor close
 * what it opens. */
#ifndef TKP_OS_DESCRIPTORS_H
#define TKP_OS_DESCRIPTORS_H

#include <stdbool.h>

#define TKP_NO_CLOSE_RANGE "close_range is not available (Linux 5.9 has it)"

/* Gives the calling thread an empty table of its own, if the kernel allows it. */
void tkp_leave_host_descriptors(void);
bool tkp_has_own_descriptors(void);
bool tkp_can_leave_host_descriptors(void);

#endif
