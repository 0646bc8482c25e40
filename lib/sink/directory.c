/* The directory sink. Each first chunk starts a file, so that every file decodes alone. The
 * directory stays open, which keeps it within reach after a chroot. */
#include <fcntl.h>

#include "os/handle.h"
#include "os/sys.h"
#include "runtime/log.h"
#include "sink/files.h"
#include "sink/prune.h"
#include "sink/sink.h"

struct directory_sink {
	struct tkp_sink sink;
	const struct tkp_settings *settings;
	pid_t pid; /* for the names of files; 0 for this process */
	struct tkp_handle directory;
	struct tkp_handle file;
	struct tkp_file_name name;
	uint64_t file_size;
	unsigned serial;
	int reported_error;
	bool reported_going_on;
};

_Static_assert(sizeof(struct directory_sink) <= TKP_SINK_MEMORY, "the arena has room");

static int start_file(struct directory_sink *self)
{
	const struct tkp_settings *settings = self->settings;
	struct tkp_file_name name;
	int error;
	int fd;

	if (!tkp_handle_is_usable(&self->directory)) {
		error = tkp_handle_hold(&self->directory, tkp_directory_open(settings->out));
		if (error)
			return error;
	}
	fd = tkp_file_create(self->directory.fd, settings->service,
			     self->pid ? self->pid : tkp_getpid(), &self->serial, &name);
	if (fd < 0)
		return fd;
	tkp_handle_close(&self->file);
	self->name = name;
	self->file_size = 0;
	error = tkp_handle_hold(&self->file, fd);
	if (error)
		TKP_SYS(SYS_unlinkat, self->directory.fd, name.text, 0);
	return error;
}

static void prune_if_due(struct directory_sink *self, size_t written)
{
	uint64_t cap = self->settings->opts.disk_bytes;

	if (tkp_prune_is_due(cap, tkp_disk_growth(self->file_size, written)) &&
	    tkp_handle_is_usable(&self->directory))
		tkp_prune(self->directory.fd, self->settings->service, tkp_prune_target(cap));
}

static int append(struct directory_sink *self, const struct tkp_chunk *chunk)
{
	int error = tkp_write_all(self->file.fd, chunk->bytes, chunk->size);

	if (!error) {
		prune_if_due(self, chunk->size);
		self->file_size += chunk->size;
		return 0;
	}
	if (self->file_size > 0)
		TKP_SYS(SYS_ftruncate, self->file.fd, self->file_size);
	else if (tkp_handle_is_usable(&self->directory))
		TKP_SYS(SYS_unlinkat, self->directory.fd, self->name.text, 0);
	tkp_handle_close(&self->file);
	return error;
}

static void report(struct directory_sink *self, int error, bool goes_on)
{
	bool is_new =
		error && (error != self->reported_error || goes_on != self->reported_going_on);

	if (is_new && goes_on)
		tkp_log("cannot write a new file in %.300s: %s; the current file goes on, up to TICKPROF_DISK",
			self->settings->out, tkp_error_text(error));
	else if (is_new)
		tkp_log_urgent(
			"cannot write a file in %.300s: %s; samples are dropped until that is mended (see TICKPROF_OUT)",
			self->settings->out, tkp_error_text(error));
	self->reported_error = error;
	self->reported_going_on = goes_on;
}

static int write_chunk(struct tkp_sink *sink, const struct tkp_chunk *chunk)
{
	struct directory_sink *self = (struct directory_sink *)sink;
	int error;

	if (!chunk->first)
		return tkp_handle_is_usable(&self->file) && append(self, chunk) == 0
			       ? 0
			       : TKP_SINK_RESTART;
	error = start_file(self);
	/* A host that has dropped its privileges can still write to the file that it has open. */
	if (error && tkp_handle_is_usable(&self->file) &&
	    self->file_size + tkp_rotation_size(self->settings) <=
		    self->settings->opts.disk_bytes) {
		report(self, error, true);
		return append(self, chunk);
	}
	if (!error)
		error = append(self, chunk);
	/* Pruning comes after the write, because an exiting process may not wait for the end of a
	 * long scan. */
	if (tkp_handle_is_usable(&self->directory))
		tkp_prune_for_new_file(self->directory.fd, self->settings->service,
				       self->settings->opts.disk_bytes,
				       tkp_rotation_size(self->settings));
	report(self, error, false);
	return error;
}

static int close_sink(struct tkp_sink *sink)
{
	struct directory_sink *self = (struct directory_sink *)sink;

	tkp_handle_close(&self->file);
	tkp_handle_close(&self->directory);
	return 0;
}

struct tkp_sink *tkp_directory_sink(struct tkp_arena *arena, const struct tkp_settings *settings,
				    pid_t pid)
{
	struct directory_sink *self = tkp_arena_take(arena, 1, sizeof *self);

	if (!self)
		return NULL;
	self->sink = (struct tkp_sink){ .write = write_chunk, .close = close_sink };
	self->settings = settings;
	self->pid = pid;
	self->directory.fd = -1;
	self->file.fd = -1;
	return &self->sink;
}
