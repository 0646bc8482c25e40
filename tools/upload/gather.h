/* Turns the chunks that the outbox has not seen into requests. */
#ifndef TOOL_UPLOAD_GATHER_H
#define TOOL_UPLOAD_GATHER_H

#include "model/query.h"
#include "upload/id_labels.h"
#include "upload/outbox.h"

/* Adds what is older than `oldest_ns` to `too_old` instead. With `wait_for_paths`, a path that is
 * not there yet is no failure. Each warning about the files is given once. False if one of them
 * could not be opened. */
bool gather(struct outbox *outbox, const struct query *given, struct id_labels *ids,
	    uint64_t oldest_ns, bool wait_for_paths, struct weights *too_old);

#endif
