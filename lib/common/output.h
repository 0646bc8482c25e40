/* Where a subcommand's result goes. */
#ifndef COMMON_OUTPUT_H
#define COMMON_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Standard output for NULL or "-". A file appears only once it is complete, so a failure leaves
 * an earlier one as it was. There is one output at a time. */
FILE *output_open(const char *path);
/* Ends the command if output_open() would, and leaves the path as it is. */
void output_check(const char *path);
/* Ends the command if anything could not be written. */
void output_close(FILE *out);

#endif
