/* A descriptor with its file's identity. Without a private descriptor table, the host may close our
 * descriptor and reuse its number, so the identity is checked before every use. */
#ifndef TKP_OS_HANDLE_H
#define TKP_OS_HANDLE_H

#include <stdbool.h>
#include <sys/types.h>

struct tkp_handle {
	int fd; /* -1 if there is none */
	dev_t device;
	ino_t inode;
};

/* Takes over `fd`, which may be a -errno; that is then returned. */
int tkp_handle_hold(struct tkp_handle *handle, int fd);
void tkp_handle_close(struct tkp_handle *handle);
/* False if the file has been deleted, in which case it is closed, or if the host has reused the
 * number, in which case it is left open. */
bool tkp_handle_is_usable(struct tkp_handle *handle);

#endif
