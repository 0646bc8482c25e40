/* Finds and reads the source files that debug information names. */
#ifndef TOOL_MODEL_SOURCE_FILE_H
#define TOOL_MODEL_SOURCE_FILE_H

#include <stdio.h>

#include "common/containers.h"

struct source_file {
	FILE *stream;
	char *path; /* where it was found */
	uint64_t changed_ns;
	uint32_t lines_read;
	char *line;
	size_t line_size;
};

/* Tries ever shorter ends of `path` under each of `directories`, then the path itself. */
bool source_file_open(struct source_file *file, const char *path, const struct words *directories);
/* A line without its end, counted from 1; NULL past the last. Numbers must not go down. */
const char *source_file_line(struct source_file *file, uint32_t number);
void source_file_close(struct source_file *file);

#endif
