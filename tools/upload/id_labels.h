/* Keeps IDs from becoming series. Pyroscope makes a series of each combination of labels, so a
 * label with a new value for each request would soon exhaust it. */
#ifndef TOOL_UPLOAD_ID_LABELS_H
#define TOOL_UPLOAD_ID_LABELS_H

#include "common/intern.h"

/* It holds no string_id, and so outlives the table of strings. */
struct id_labels {
	struct words kept; /* the keys that the user has vouched for */

	struct map value_counts; /* these three are by hashes of texts */
	struct map values;
	struct map warnings;
};

/* The value to send, which is 0 if the label is left out. `key` is as the server will see it. Each
 * cause of a change is told once. */
string_id value_to_send(struct id_labels *ids, string_id key, string_id value, bool is_of_process);
void id_labels_free(struct id_labels *ids);

#endif
