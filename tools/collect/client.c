#include "collect/client.h"

#include <sys/socket.h>

#include "common/containers.h"
#include "common/fail.h"
#include "os/sys.h"
#include "sink/files.h"
#include "sink/prune.h"

/* Four times what the library sends. With the cap on connections it bounds the memory. */
#define CHUNK_MAX TKP_MIB
#define CHUNK_TIMEOUT_NS (30 * TKP_SECOND)
#define COMPLAINTS_IN_FULL 16

void store_complain(struct store *store, const char *problem, const char *cause)
{
	uint64_t count = ++store->troubles;

	if (count <= COMPLAINTS_IN_FULL || (count & (count - 1)) == 0)
		notice("%s: %s (trouble number %llu)", problem, cause, (unsigned long long)count);
}

static void expect(struct client *client, size_t size)
{
	uint8_t *chunk = allocate(size, 1);

	if (client->filled > 0)
		memcpy(chunk, client->chunk, client->filled);
	free(client->chunk);
	client->chunk = chunk;
	client->wanted = size;
}

struct client client_open(int fd, uint64_t now_ns)
{
	struct client client = { .fd = fd, .file = -1, .deadline_ns = now_ns + CHUNK_TIMEOUT_NS };

	expect(&client, TKP_HEADER_SIZE);
	return client;
}

static void close_file(struct client *client, struct store *store)
{
	tkp_close(client->file);
	store->open_bytes -= client->file_size;
	client->file = -1;
	client->file_size = 0;
}

void client_close(struct client *client, struct store *store)
{
	close_file(client, store);
	close(client->fd);
	free(client->chunk);
	*client = (struct client){ .fd = -1 };
}

void client_dismiss(struct client *client)
{
	shutdown(client->fd, SHUT_WR);
	client->dismissed = true;
}

/* These two return what is wrong, or NULL. */
static const char *take_header(struct client *client)
{
	struct tkp_chunk_header previous = client->header;
	struct tkp_chunk_header *header = &client->header;
	enum tkp_header_verdict verdict = tkp_header_decode(client->chunk, header);

	if (verdict == TKP_HEADER_NEWER)
		return "its format is newer than this tickprof";
	if (verdict != TKP_HEADER_GOOD || tkp_body_size(header) == 0)
		return "it does not send tickprof's chunks";
	if (TKP_HEADER_SIZE + tkp_body_size(header) > CHUNK_MAX)
		return "it sent a chunk of more than 1 MiB";
	if (header->sequence > 0 && (client->file < 0 || header->tables_id != previous.tables_id ||
				     header->sequence != previous.sequence + 1))
		return "its chunks are out of order";
	expect(client, TKP_HEADER_SIZE + tkp_body_size(header));
	return NULL;
}

static const char *take_chunk(struct client *client, struct store *store)
{
	struct tkp_file_name name;
	int error;

	if (tkp_crc(client->chunk + TKP_HEADER_SIZE, client->filled - TKP_HEADER_SIZE) !=
	    client->header.body_crc)
		return "a chunk fails its checksum";
	if (client->header.sequence == 0) {
		close_file(client, store);
		client->file = tkp_file_create(store->directory, COLLECTED_NAME, getpid(),
					       &store->serial, &name);
	}
	error = client->file < 0 ? client->file
				 : tkp_write_all(client->file, client->chunk, client->filled);
	if (error && client->file >= 0 && client->header.sequence == 0)
		unlinkat(store->directory, name.text, 0);
	if (error)
		return strerror(-error);
	store->block_bytes += tkp_disk_growth(client->file_size, client->filled);
	client->file_size += client->filled;
	store->open_bytes += client->filled;
	store->bytes += client->filled;
	store->chunks++;
	client->filled = 0;
	client->deadline_ns = 0;
	expect(client, TKP_HEADER_SIZE);
	return NULL;
}

enum reception client_receive(struct client *client, struct store *store, uint64_t now_ns)
{
	ssize_t size = recv(client->fd, client->chunk + client->filled,
			    client->wanted - client->filled, 0);
	const char *problem = NULL;

	if (size < 0 && errno == EAGAIN)
		return RECEIVED_NOTHING;
	if (size <= 0 && client->filled == 0)
		return RECEIVED_ALL;
	if (size <= 0)
		problem = "it ended in the middle of a chunk";
	else
		client->filled += (size_t)size;
	if (!client->deadline_ns)
		client->deadline_ns = now_ns + CHUNK_TIMEOUT_NS;
	if (!problem && client->filled == client->wanted)
		problem = client->wanted == TKP_HEADER_SIZE ? take_header(client)
							    : take_chunk(client, store);
	if (problem)
		store_complain(store, "dropped a connection", problem);
	return problem ? RECEIVED_ALL : RECEIVED_SOME;
}
