#include "view/frames.h"

#include <stdio.h>

#include "common/terminal.h"

#define FRAMES_SHOWN 8

/* The place comes first, since a long name is cut at the end of the line. */
char *describe_frame(const struct frame *frame)
{
	return frame->line ? format_text("%s:%u  %s", basename(string_text(frame->file)),
					 frame->line, string_text(frame->name))
			   : format_text("%s", string_text(frame->name));
}

void print_frames(const struct profile *profile, uint32_t stack, bool shows_all)
{
	size_t hidden = 0;

	for (size_t shown = 0; stack; stack = profile->stacks.nodes.items[stack].parent) {
		char *line;

		if (shown++ >= FRAMES_SHOWN && !shows_all) {
			hidden++;
			continue;
		}
		line = describe_frame(stack_frame(profile, stack));
		print_line_end(line, printf("    "));
		free(line);
	}
	if (hidden)
		printf("    (%s; --limit 0 shows all)\n",
		       say_number_of(hidden, "more caller", "more callers").text);
}
