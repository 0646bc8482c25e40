#include "model/source_file.h"

#include <sys/stat.h>

#include "common/text.h"

#define SOURCE_BYTES_MAX (256 * TKP_MIB)

/* Takes `path`, which is untrusted and may name a device or a pipe. */
static bool try_path(struct source_file *file, char *path)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
	    (uint64_t)status.st_size <= SOURCE_BYTES_MAX)
		file->stream = fopen(path, "re");
	if (!file->stream) {
		free(path);
		return false;
	}
	file->path = path;
	file->changed_ns =
		(uint64_t)status.st_mtim.tv_sec * TKP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
	return true;
}

bool source_file_open(struct source_file *file, const char *path, const struct words *directories)
{
	*file = (struct source_file){ 0 };
	for (const char *end = path; *end; end = strchrnul(end, '/')) {
		end += strspn(end, "/");
		for (size_t at = 0; at < directories->count; at++) {
			if (try_path(file, format_text("%s/%s", directories->items[at], end)))
				return true;
		}
	}
	return try_path(file, format_text("%s", path));
}

const char *source_file_line(struct source_file *file, uint32_t number)
{
	for (; file->lines_read < number; file->lines_read++) {
		if (getline(&file->line, &file->line_size, file->stream) < 0)
			return NULL;
	}
	file->line[strcspn(file->line, "\r\n")] = '\0';
	return file->line + (strncmp(file->line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0
				     ? strlen(BYTE_ORDER_MARK)
				     : 0);
}

void source_file_close(struct source_file *file)
{
	fclose(file->stream);
	free(file->path);
	free(file->line);
}
