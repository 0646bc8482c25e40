/* A process may hold several copies of the library: one linked statically, say, and one in a
 * plugin. Only one may sample. They find each other through an ELF note, which needs neither
 * exported symbols nor procfs. */
#ifndef TKP_SESSION_COPIES_H
#define TKP_SESSION_COPIES_H

#include <stdbool.h>

/* False if another copy holds the claim. */
bool tkp_copy_claim(void);
void tkp_copy_release(void);

/* Whether the executable holds another copy that is not sampling. A preloaded copy defers to it:
 * that copy starts later, but it alone sees the explicit frames. */
bool tkp_program_has_idle_copy(void);

#endif
