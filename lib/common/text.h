/* Names come from files and may hold anything. These escape them for terminals and JSON. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define REPLACEMENT_CHARACTER 0xfffdU
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Steps over one character. An invalid byte reads as REPLACEMENT_CHARACTER. */
uint32_t next_character(const char **text);
/* Characters that move a terminal's cursor, break a line or reorder the text around them. */
bool is_control(uint32_t character);

/* A copy with each invalid byte replaced, or NULL if there is none. */
char *mend_utf8(const char *text);

/* For a terminal: control characters appear as escapes such as \x1b. */
void print_text(FILE *out, const char *text);
/* The same in at most `columns`, with an ellipsis where it is cut. Returns the columns used. */
int print_text_within(FILE *out, const char *text, int columns);
int text_columns(const char *text);

/* With its quotes. It is also safe inside an HTML script element. */
void print_json_string(FILE *out, const char *text);

#endif
