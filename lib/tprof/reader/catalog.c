#include "tprof/reader/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

int tkp_array_grow(void *array_pointer, size_t count, size_t item_size)
{
	void *array;

	/* The capacity is the next power of two. */
	if (count & (count - 1))
		return 0;
	memcpy(&array, array_pointer, sizeof array);
	array = reallocarray(array, count ? 2 * count : 1, item_size);
	if (!array)
		return -ENOMEM;
	memcpy(array_pointer, &array, sizeof array);
	return 0;
}

__attribute__((format(printf, 3, 0))) static void
say(const struct tkp_catalog *catalog, bool is_error, const char *format, va_list arguments)
{
	char message[2 * PATH_MAX];

	if (!catalog->opts.log)
		return;
	vsnprintf(message, sizeof message, format, arguments);
	catalog->opts.log(catalog->opts.context, is_error, message);
}

void tkp_catalog_warn(struct tkp_catalog *catalog, const char *format, ...)
{
	va_list arguments;

	catalog->summary.warnings++;
	va_start(arguments, format);
	say(catalog, false, format, arguments);
	va_end(arguments);
}

int tkp_catalog_fail(struct tkp_catalog *catalog, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(catalog, true, format, arguments);
	va_end(arguments);
	return error;
}

void tkp_catalog_free(struct tkp_catalog *catalog)
{
	for (size_t at = 0; at < catalog->input_count; at++)
		free(catalog->inputs[at].name);
	free(catalog->inputs);
	free(catalog->extents);
	tkp_late_names_free(catalog->late_names);
	if (catalog->spool)
		fclose(catalog->spool);
}

int tkp_input_file_open(const struct tkp_catalog *catalog, const struct tkp_input_file *input)
{
	int fd = input->spooled ? fcntl(fileno(catalog->spool), F_DUPFD_CLOEXEC, 0)
				: open(input->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

bool tkp_input_file_read(const struct tkp_input_file *input, int fd, uint64_t offset, void *data,
			 size_t size)
{
	return offset + size <= input->size &&
	       pread(fd, data, size, (off_t)(input->base + offset)) == (ssize_t)size;
}
