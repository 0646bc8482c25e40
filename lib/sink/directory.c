/* The directory sink. Each first chunk starts a file, so that every file decodes alone. The
 * directory stays open, which keeps it within reach after a chroot. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/sys.h"
#include "sink/files.h"
#include "sink/sink.h"

/* Where the kernel gave us no table of our own, the host may close a descriptor and use its number
 * again, so each is recognised before every use. */
struct handle {
	int fd;
	dev_t device;
	ino_t inode;
};

struct directory_sink {
	struct tkp_sink sink;
	const struct tkp_settings *settings;
	struct handle directory;
	struct handle file;
	struct tkp_file_name name;
	uint64_t file_size;
	unsigned serial;
	int reported_error;
};

static int hold(struct handle *handle, int fd)
{
	struct stat status = { 0 };
	int error = fd < 0 ? fd : (int)TKP_SYS(SYS_fstat, fd, &status);

	if (error)
		tkp_close(fd);
	*handle = (struct handle){ error ? -1 : fd, status.st_dev, status.st_ino };
	return error;
}

static bool is_ours(const struct handle *handle, struct stat *status)
{
	return handle->fd >= 0 && TKP_SYS(SYS_fstat, handle->fd, status) == 0 &&
	       status->st_dev == handle->device && status->st_ino == handle->inode;
}

static void let_go(struct handle *handle)
{
	struct stat status = { 0 };

	if (is_ours(handle, &status))
		tkp_close(handle->fd);
	handle->fd = -1;
}

/* Lets go of what has been deleted or taken over. */
static bool is_usable(struct handle *handle)
{
	struct stat status = { 0 };

	if (is_ours(handle, &status) && status.st_nlink > 0)
		return true;
	let_go(handle);
	return false;
}

static int start_file(struct directory_sink *self)
{
	const struct tkp_settings *settings = self->settings;
	struct tkp_file_name name;
	int fd;

	if (!is_usable(&self->directory)) {
		int error = hold(&self->directory, tkp_directory_open(settings->out));

		if (error)
			return error;
	}
	tkp_files_prune(self->directory.fd, settings->service,
			settings->opts.disk_bytes - tkp_rotation_size(settings));
	fd = tkp_file_create(self->directory.fd, settings->service, tkp_getpid(), &self->serial,
			     &name);
	if (fd < 0)
		return fd;
	let_go(&self->file);
	self->name = name;
	self->file_size = 0;
	return hold(&self->file, fd);
}

static int append(struct directory_sink *self, const void *chunk, size_t size)
{
	int error = tkp_write_all(self->file.fd, chunk, size);

	if (!error) {
		self->file_size += size;
		return 0;
	}
	if (self->file_size > 0)
		TKP_SYS(SYS_ftruncate, self->file.fd, self->file_size);
	else if (is_usable(&self->directory))
		TKP_SYS(SYS_unlinkat, self->directory.fd, self->name.text, 0);
	let_go(&self->file);
	return error;
}

static void report(struct directory_sink *self, int error, const char *consequence)
{
	if (error && error != self->reported_error)
		tkp_log("cannot write a file in %s: %s; %s", self->settings->out,
			tkp_error_text(error), consequence);
	self->reported_error = error;
}

static int write_chunk(struct tkp_sink *sink, const void *chunk, size_t size, bool first)
{
	struct directory_sink *self = (struct directory_sink *)sink;
	int error;

	if (!first)
		return is_usable(&self->file) && append(self, chunk, size) == 0 ? 0
										: TKP_SINK_RESTART;
	error = start_file(self);
	/* A host that has dropped its privileges can still write to the file that it has open. */
	if (error && is_usable(&self->file) &&
	    self->file_size + tkp_rotation_size(self->settings) <=
		    self->settings->opts.disk_bytes) {
		report(self, error, "the current file goes on, up to TICKPROF_DISK");
		return append(self, chunk, size);
	}
	if (!error)
		error = append(self, chunk, size);
	report(self, error, "samples are dropped until that is mended (see TICKPROF_OUT)");
	return error;
}

static void close_sink(struct tkp_sink *sink)
{
	struct directory_sink *self = (struct directory_sink *)sink;

	let_go(&self->file);
	let_go(&self->directory);
}

struct tkp_sink *tkp_directory_sink(struct tkp_arena *arena, const struct tkp_settings *settings)
{
	struct directory_sink *self = tkp_arena_take(arena, 1, sizeof *self);

	if (!self)
		return NULL;
	self->sink = (struct tkp_sink){ write_chunk, close_sink };
	self->settings = settings;
	self->directory.fd = -1;
	self->file.fd = -1;
	return &self->sink;
}
