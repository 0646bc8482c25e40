/* One function's source with each line's share, or its hot addresses. */
#ifndef TOOL_VIEW_ANNOTATION_H
#define TOOL_VIEW_ANNOTATION_H

#include "model/annotation.h"

struct annotation_view {
	const struct profile *profile;
	struct annotation *annotation; /* its addresses get sorted */
	enum tkp_metric metric;
	struct words source_path;
	uint64_t context; /* lines around each that has a share */
	uint64_t limit;	  /* of addresses; 0 for all */
	bool wants_addresses;
};

void show_annotation(const struct annotation_view *view);

#endif
