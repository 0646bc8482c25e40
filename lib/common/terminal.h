/* Standard output, if it is a terminal. */
#ifndef COMMON_TERMINAL_H
#define COMMON_TERMINAL_H

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_RED,
	STYLE_GREEN,
};

/* The escape sequence, or nothing where colour is out of place. */
const char *style(enum style style);
/* Very many, if it is no terminal. */
int terminal_columns(void);
/* The room for a name within a line: `columns` on a terminal, and otherwise all that it needs. */
int name_columns(int columns);
/* Prints the text in what is left of the line after `used` columns, and ends the line. */
void print_line_end(const char *text, int used);

#endif
