#include "os/handle.h"

#include <sys/stat.h>

#include "os/sys.h"

int tkp_handle_hold(struct tkp_handle *handle, int fd)
{
	struct stat status = { 0 };
	int error = fd < 0 ? fd : (int)TKP_SYS(SYS_fstat, fd, &status);

	if (error)
		tkp_close(fd);
	*handle = (struct tkp_handle){ error ? -1 : fd, status.st_dev, status.st_ino };
	return error;
}

static bool is_ours(const struct tkp_handle *handle, struct stat *status)
{
	return handle->fd >= 0 && TKP_SYS(SYS_fstat, handle->fd, status) == 0 &&
	       status->st_dev == handle->device && status->st_ino == handle->inode;
}

void tkp_handle_close(struct tkp_handle *handle)
{
	struct stat status = { 0 };

	if (is_ours(handle, &status))
		tkp_close(handle->fd);
	handle->fd = -1;
}

bool tkp_handle_is_usable(struct tkp_handle *handle)
{
	struct stat status = { 0 };

	if (is_ours(handle, &status) && status.st_nlink > 0)
		return true;
	tkp_handle_close(handle);
	return false;
}
