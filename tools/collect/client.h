/* One connection to the collector: whole, checked chunks go to its file, and nothing else does.
 * Every first chunk starts a file, whose name is the collector's choice alone. */
#ifndef TOOL_COLLECT_CLIENT_H
#define TOOL_COLLECT_CLIENT_H

#include "tprof/format.h"

#define COLLECTED_NAME "collected"

struct store {
	int directory;
	unsigned serial;
	uint64_t block_bytes; /* `bytes`, with each file rounded up to whole blocks */
	uint64_t chunks;
	uint64_t bytes;
	uint64_t open_bytes; /* in the files that are being written */
	uint64_t troubles;
};

struct client {
	int fd;
	int file; /* or -1 */
	uint64_t file_size;
	uint64_t deadline_ns; /* for the next chunk, if one is due; else 0 */
	bool dismissed;	      /* it has been asked to connect anew */
	struct tkp_chunk_header header;
	uint8_t *chunk;
	size_t filled;
	size_t wanted;
};

enum reception {
	RECEIVED_NOTHING,
	RECEIVED_SOME,
	RECEIVED_ALL, /* the client must be closed */
};

struct client client_open(int fd, uint64_t now_ns);
/* Reads once, without blocking. */
enum reception client_receive(struct client *client, struct store *store, uint64_t now_ns);
/* Has the client end this connection, and so its file, at its next chunk, without losing any. */
void client_dismiss(struct client *client);
void client_close(struct client *client, struct store *store);
/* Prints a problem. Later ones are printed less and less often. */
void store_complain(struct store *store, const char *problem, const char *cause);

#endif
