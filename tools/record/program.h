/* Whether the library can be preloaded into a program, and where it is to be found. */
#ifndef TOOL_RECORD_PROGRAM_H
#define TOOL_RECORD_PROGRAM_H

/* Why the command will run unprofiled, as a sentence about it; NULL if nothing is in the way. */
const char *preload_obstacle(const char *command);

/* Ends the command if there is none that LD_PRELOAD can name. The caller frees it. */
char *preload_library(void);

#endif
