/* Where a subcommand's result goes. */
#ifndef TOOL_COMMON_OUTPUT_H
#define TOOL_COMMON_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Standard output for NULL or "-". A file appears only once it is complete, so a failure leaves
 * an earlier one as it was. There is one output at a time. */
FILE *output_open(const char *path);
/* Ends the command if anything could not be written. */
void output_close(FILE *out);

#endif
