/* One stack, a frame a line, innermost first. */
#ifndef TOOL_VIEW_FRAMES_H
#define TOOL_VIEW_FRAMES_H

#include "model/profile.h"

/* Such as "cache.cc:34  refresh". The caller frees it, and must escape it. */
char *describe_frame(const struct frame *frame);
/* Without `shows_all`, only the innermost few. */
void print_frames(const struct profile *profile, uint32_t stack, bool shows_all);

#endif
