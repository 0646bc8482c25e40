/* From a sample's labels to those that Pyroscope accepts. */
#ifndef TOOL_UPLOAD_SERIES_H
#define TOOL_UPLOAD_SERIES_H

#include "model/profile.h"
#include "upload/id_labels.h"

/* The server allows 30 labels. The request and the server itself add 12. */
#define USER_LABELS_MAX 18

/* Label sets of the profile. No name is in both. */
struct series {
	uint32_t shared;  /* for the request: the service, the host and the process's labels */
	uint32_t own;	  /* for the sample */
	uint32_t process; /* the caller sets it */
	bool is_cut;	  /* there were too many */
};

struct series series_of(struct profile *profile, struct id_labels *ids,
			const struct process *process, uint32_t labels);

#endif
