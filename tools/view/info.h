/* What tickprof info prints. */
#ifndef TOOL_VIEW_INFO_H
#define TOOL_VIEW_INFO_H

#include "model/profile.h"

void show_info(const struct profile *profile);
void show_info_json(const struct profile *profile);

#endif
