#include "common/terminal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/text.h"

#define TEXT_COLUMNS_MIN 12

const char *style(enum style style)
{
	static const char *const sequences[] = { "\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m",
						 "\x1b[32m" };
	static int colour = -1;

	if (colour < 0) {
		const char *refusal = getenv("NO_COLOR");
		const char *kind = getenv("TERM");

		colour = isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
			 !(kind && strcmp(kind, "dumb") == 0);
	}
	return colour ? sequences[style] : "";
}

int terminal_columns(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
									   : INT_MAX / 2;
}

int name_columns(int columns)
{
	return isatty(STDOUT_FILENO) ? columns : INT_MAX / 2;
}

void print_line_end(const char *text, int used)
{
	int room = terminal_columns() - used;

	print_text_within(stdout, text, room > TEXT_COLUMNS_MIN ? room : TEXT_COLUMNS_MIN);
	printf("%s\n", style(STYLE_PLAIN));
}
