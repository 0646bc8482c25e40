/* What push remembers across restarts, in a directory of its own: how far each stream has been
 * turned into requests, and the requests that no server has acknowledged yet. New requests count
 * only once outbox_commit() has saved the progress that they stand for, so no sample is ever in
 * two of them. Failures end the command. */
#ifndef TOOL_UPLOAD_OUTBOX_H
#define TOOL_UPLOAD_OUTBOX_H

#include "export/protobuf.h"
#include "model/tree.h"

struct request {
	uint64_t serial;
	uint64_t time_ns; /* of its profile */
	enum tkp_metric metric;
	uint64_t amount; /* in the metric's unit */
};

/* A saved count. It is forgotten once `time_ns` is too old for the server. */
struct mark {
	uint64_t key;
	uint64_t count;
	uint64_t time_ns;
	bool in_use; /* since the last commit */
};

struct marks {
	ARRAY(struct mark) all;
	struct map places;
};

struct outbox {
	char *path;
	int directory; /* locked */
	uint64_t uploader;
	uint64_t next_serial;
	struct marks streams; /* by ID: how many chunks are done */
	/* By start: how many timestamps are taken. Also, by a hash, whose live heap was sent. */
	struct marks windows;
	ARRAY(struct request) waiting;
	bool changed;
};

/* Each destination has a directory of its own below `base`, which may be NULL for the default. */
void outbox_open(struct outbox *outbox, const char *base, const char *destination);
void outbox_close(struct outbox *outbox);

/* The pointer holds until the next call. */
struct mark *mark_at(struct marks *marks, uint64_t key);

void outbox_add(struct outbox *outbox, struct request request, const struct message *body);
/* Forgets the marks that are not in use, and older than `oldest_ns`. */
void outbox_commit(struct outbox *outbox, uint64_t oldest_ns);

struct message outbox_read(const struct outbox *outbox, const struct request *request);
/* Removes its file; the caller takes it off the list. */
void outbox_remove(const struct outbox *outbox, const struct request *request);

#endif
