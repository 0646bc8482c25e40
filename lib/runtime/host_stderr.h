/* The host's standard error. Descriptor 2 counts as that only while it is the file that it was when
 * the library was loaded: a daemon closes it, and the next file that it opens gets the number. */
#ifndef TKP_RUNTIME_HOST_STDERR_H
#define TKP_RUNTIME_HOST_STDERR_H

#include "util/util.h"

/* At load. */
void tkp_stderr_identify(void);
/* False if this thread cannot reach the host's descriptors, so that a host thread should write the
 * line. */
bool tkp_stderr_write(const char *line, size_t length);

/* Writes to any descriptor without waiting for room, and without raising a signal. */
bool tkp_write_line(int fd, const char *line, size_t length);

#endif
