/* The socket sink. It never waits for the other end, except briefly at the close. Each connection
 * begins with a first chunk, and so decodes alone. A full backlog refuses the newest chunks, since
 * later ones depend on the definitions in earlier ones. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>

#include "os/eventcount.h"
#include "os/handle.h"
#include "runtime/callback_thread.h"
#include "runtime/counters.h"
#include "runtime/log.h"
#include "settings/address.h"
#include "sink/backlog.h"

#define BACKOFF_MIN_NS (50 * TKP_MS)
#define BACKOFF_MAX_NS (5 * TKP_SECOND)
#define SEND_GAP_MIN_NS TKP_MS
#define SEND_GAP_MAX_NS (200 * TKP_MS)
#define CLOSE_TIMEOUT_NS (500 * TKP_MS)

struct socket_sink {
	struct tkp_sink sink;
	const char *name;
	struct tkp_address address;
	struct tkp_backlog backlog;
	struct tkp_handle connection;
	size_t sent;	   /* of the oldest chunk */
	bool has_begun;	   /* this connection has had a whole first chunk */
	unsigned attempts; /* also selects which of a name's addresses to try */
	uint64_t backoff_ns;
	uint64_t connect_ns;
	uint64_t progress_ns;
	bool complained;
	bool has_delivered; /* any chunk, on any connection */
};

_Static_assert(sizeof(struct socket_sink) <= TKP_SINK_MEMORY, "the arena has room");

struct lookup {
	const struct socket_sink *self;
	struct sockaddr_storage found;
	socklen_t size;
};

static void note_found(struct lookup *lookup, const void *address, socklen_t size)
{
	lookup->size = size;
	memcpy(&lookup->found, address, size);
}

/* The resolver keeps descriptors in global state, so they must be in the host's table. */
static void look_up_name(void *argument)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct lookup *lookup = argument;
	const struct addrinfo *chosen;
	struct addrinfo *all;

	if (getaddrinfo(lookup->self->address.host, lookup->self->address.port, &hints, &all) != 0)
		return;
	chosen = all;
	for (unsigned turn = lookup->self->attempts % 8; turn > 0; turn--)
		chosen = chosen->ai_next ? chosen->ai_next : all;
	note_found(lookup, chosen->ai_addr, chosen->ai_addrlen);
	freeaddrinfo(all);
}

/* An address that needs no resolver keeps our threads out of the host's allocator. */
static bool look_up_locally(struct lookup *lookup)
{
	const struct tkp_address *address = &lookup->self->address;
	in_port_t port = htons((uint16_t)strtoul(address->port, NULL, 10));
	struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = port };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = port };
	const char *host = address->host;

	if (strcmp(host, "localhost") == 0)
		host = lookup->self->attempts % 2 ? "::1" : "127.0.0.1";
	if (address->local.sun_family)
		note_found(lookup, &address->local, sizeof address->local);
	else if (inet_pton(AF_INET, host, &four.sin_addr) == 1)
		note_found(lookup, &four, sizeof four);
	else if (inet_pton(AF_INET6, host, &six.sin6_addr) == 1)
		note_found(lookup, &six, sizeof six);
	return lookup->size > 0;
}

/* Drops chunks up to the next first chunk, or all if `even_first`. Their samples were counted as
 * written when the backlog took them, and are now counted as lost. */
static void drop_oldest(struct socket_sink *self, bool even_first)
{
	struct tkp_chunk chunk;
	uint64_t samples = 0;

	while (tkp_backlog_oldest(&self->backlog, &chunk) && (even_first || !chunk.first)) {
		samples += chunk.samples;
		for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
			self->sink.dropped_counts[counter] += chunk.counts[counter];
		tkp_backlog_remove_oldest(&self->backlog);
	}
	tkp_count(TKP_SAMPLES, -samples);
	tkp_count(TICKPROF_LOSS_SINK, samples);
}

/* `error` is 0 if the other end has asked for a new connection. */
static void disconnect(struct socket_sink *self, long error)
{
	tkp_handle_close(&self->connection);
	self->sent = 0;
	self->has_begun = false;
	drop_oldest(self, false);
	if (!error)
		return;
	self->attempts++;
	self->backoff_ns = tkp_min(tkp_max(2 * self->backoff_ns, BACKOFF_MIN_NS), BACKOFF_MAX_NS);
	/* The delay is random, so that many clients do not all reconnect at once. */
	self->connect_ns =
		tkp_now_ns() + self->backoff_ns / 2 + tkp_random() % (self->backoff_ns / 2);
	if (!self->complained)
		(self->has_delivered ? tkp_log : tkp_log_urgent)(
			"cannot send to %s: %s; keeping a backlog and trying again", self->name,
			error == -ENXIO ? "the name is not known" : tkp_error_text(error));
	self->complained = true;
}

static long start_connecting(struct socket_sink *self)
{
	struct lookup lookup = { .self = self };
	long error;

	if (!look_up_locally(&lookup))
		tkp_run_on_callback_thread(look_up_name, &lookup);
	if (lookup.size == 0)
		return -ENXIO;
	error = tkp_handle_hold(&self->connection,
				(int)TKP_SYS(SYS_socket, lookup.found.ss_family,
					     SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC));
	if (!error)
		error = TKP_SYS(SYS_connect, self->connection.fd, &lookup.found, lookup.size);
	self->progress_ns = tkp_now_ns();
	return error == -EINPROGRESS ? 0 : error;
}

/* Checks for a closed connection before sending, because one send to a peer that has gone would
 * succeed and its chunk would be lost uncounted. */
static void notice_hang_up(struct socket_sink *self)
{
	char byte;

	if (self->has_begun &&
	    (!tkp_handle_is_usable(&self->connection) ||
	     TKP_SYS(SYS_recvfrom, self->connection.fd, &byte, 1, MSG_PEEK) != -EAGAIN))
		disconnect(self, 0);
}

static long send_some(struct socket_sink *self, const struct tkp_chunk *chunk)
{
	long size = !tkp_handle_is_usable(&self->connection)
			    ? -EBADF
			    : TKP_SYS(SYS_sendto, self->connection.fd,
				      (const char *)chunk->bytes + self->sent,
				      chunk->size - self->sent, MSG_NOSIGNAL);

	if (size < 0)
		return size;
	self->progress_ns = tkp_now_ns();
	self->sent += (size_t)size;
	if (self->sent < chunk->size)
		return 0;
	tkp_backlog_remove_oldest(&self->backlog);
	self->sent = 0;
	/* The backoff and the warning are reset only by a connection's second chunk, because a
	 * failing peer may accept one chunk each time and hang up. */
	if (self->has_begun) {
		self->backoff_ns = 0;
		self->complained = false;
	}
	self->has_begun = true;
	self->has_delivered = true;
	return 0;
}

static uint64_t poll_sink(struct tkp_sink *sink)
{
	struct socket_sink *self = (struct socket_sink *)sink;
	struct tkp_chunk chunk;

	while (tkp_backlog_oldest(&self->backlog, &chunk)) {
		uint64_t now_ns = tkp_now_ns();
		long error = 0;

		if (self->connection.fd < 0 && now_ns < self->connect_ns)
			return self->connect_ns;
		if (self->connection.fd < 0)
			error = start_connecting(self);
		if (!error && (error = send_some(self, &chunk)) == -EAGAIN)
			return now_ns + tkp_min(tkp_max(tkp_sat_sub(now_ns, self->progress_ns),
							SEND_GAP_MIN_NS),
						SEND_GAP_MAX_NS);
		if (error)
			disconnect(self, error);
	}
	return TKP_NEVER;
}

static int write_chunk(struct tkp_sink *sink, const struct tkp_chunk *chunk)
{
	struct socket_sink *self = (struct socket_sink *)sink;
	struct tkp_chunk oldest;

	notice_hang_up(self);
	poll_sink(sink);
	if (!chunk->first && !self->has_begun && !tkp_backlog_oldest(&self->backlog, &oldest))
		return TKP_SINK_RESTART;
	if (!tkp_backlog_add(&self->backlog, chunk))
		return -ENOBUFS;
	poll_sink(sink);
	return 0;
}

static int close_sink(struct tkp_sink *sink)
{
	struct socket_sink *self = (struct socket_sink *)sink;
	uint64_t deadline_ns = tkp_now_ns() + CLOSE_TIMEOUT_NS;
	uint64_t dropped = tkp_counter(TICKPROF_LOSS_SINK);

	self->connect_ns = 0;
	while (poll_sink(sink) != TKP_NEVER && self->connection.fd >= 0 &&
	       tkp_now_ns() < deadline_ns)
		tkp_sleep(SEND_GAP_MIN_NS);
	tkp_handle_close(&self->connection);
	drop_oldest(self, true);
	tkp_release(&self->backlog.memory);
	dropped = tkp_counter(TICKPROF_LOSS_SINK) - dropped;
	if (dropped == 0)
		return 0;
	tkp_log_urgent("%llu samples never reached %s", (unsigned long long)dropped, self->name);
	return -ENOTCONN;
}

struct tkp_sink *tkp_socket_sink(struct tkp_arena *arena, const struct tkp_settings *settings)
{
	struct socket_sink *self = tkp_arena_take(arena, 1, sizeof *self);

	if (!self)
		return NULL;
	self->sink =
		(struct tkp_sink){ .write = write_chunk, .poll = poll_sink, .close = close_sink };
	self->name = settings->out;
	tkp_parse_address(settings->out, &self->address);
	/* Even the smallest backlog has room for the largest chunk. */
	self->backlog.capacity = settings->opts.memory_bytes / 12;
	self->sink.needs_callback_thread = !look_up_locally(&(struct lookup){ .self = self });
	self->connection.fd = -1;
	return &self->sink;
}
