/* Small profiles whose every figure is known. They are encoded from docs/format.md alone. */
#ifndef TESTS_MODEL_INPUT_H
#define TESTS_MODEL_INPUT_H

#include "unit.h"

/* A run of samples, one for each millisecond, that starts where the previous run ended. */
struct run {
	uint32_t tid;
	const char *thread;
	const char *stack; /* "root;...;leaf"; function number N of the file is defined on line N */
	uint64_t wall_ms;
	uint64_t cpu_ms;
	const char *route; /* the value of the label "route", or NULL */
};

struct input_process {
	uint32_t pid;
	const char *service;
	const char *version;	/* the value of the process's label "version" */
	const struct run *runs; /* up to one with a NULL stack */
	bool as_single_samples; /* each millisecond is a record of its own */
};

/* Every process starts at 1700000000 s after the epoch. Returns a path for input_remove(). */
char *input_write(const struct input_process *processes, size_t count);
void input_remove(char *path);

#endif
