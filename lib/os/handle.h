/* Where the kernel gave us no table of our own, the host may close a descriptor and use its number
 * again, so each is recognised before every use. */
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
/* Closes one that has been deleted, and forgets one that has been taken over. */
bool tkp_handle_is_usable(struct tkp_handle *handle);

#endif
