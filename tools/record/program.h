/* Whether the library can be preloaded into a program, and where it is to be found. */
#ifndef TOOL_RECORD_PROGRAM_H
#define TOOL_RECORD_PROGRAM_H

enum recording_way {
	RECORD_INSIDE,
	RECORD_FROM_OUTSIDE,
	RECORD_NOT_AT_ALL,
};

struct approach {
	enum recording_way way;
	const char *reason; /* a sentence about the command, unless it is recorded inside */
};

struct approach approach_to(const char *command);

/* Ends the command if there is none that LD_PRELOAD can name. The caller frees it. */
char *preload_library(void);

#endif
