/* Paths in a printed command, which the user may paste into a shell. */
#ifndef TOOL_VIEW_SHELL_WORD_H
#define TOOL_VIEW_SHELL_WORD_H

#include <stdio.h>

void print_shell_word(FILE *out, const char *word);

#endif
