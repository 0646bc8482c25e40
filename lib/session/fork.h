/* The handlers that carry the library across fork(). */
#ifndef TKP_SESSION_FORK_H
#define TKP_SESSION_FORK_H

#include <stdbool.h>

/* At load. False without memory. */
bool tkp_fork_handlers_install(void);

#endif
