/* tickprof collect: receives the streams of socket sinks into files. */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "cmd/commands.h"
#include "collect/client.h"
#include "collect/listener.h"
#include "common/fail.h"
#include "common/units.h"
#include "model/query.h"
#include "os/sys.h"
#include "settings/parse.h"
#include "sink/files.h"
#include "sink/prune.h"

#define SPARE_DESCRIPTORS 16
#define LAST_READS_MAX 4096

enum {
	SIGNALS,
	LISTENER,
	FIRST_CLIENT
};

static const char *listen_word;
static const char *directory = DEFAULT_DIRECTORY;
static const char *disk_word = "1G";
static const char *connections_word = "500";

static const struct flag flags[] = {
	{ "listen", 0, "ADDRESS", "unix:PATH, tcp:HOST:PORT, or a port on loopback",
	  .value = &listen_word },
	{ "output", 'o', "DIR", "where files go (default: tickprof-data)", .value = &directory },
	{ "disk", 0, "SIZE", "past this the oldest files are removed (default: 1G)",
	  .value = &disk_word },
	{ "connections", 0, "N", "more must wait their turn (default: 500)",
	  .value = &connections_word },
	{ 0 },
};

struct collector {
	struct store store;
	uint64_t disk_bytes;
	uint64_t pruned_at_bytes;
	size_t limit;
	size_t count;
	struct client *clients;
	struct pollfd *polled;
};

static void admit(struct collector *collector)
{
	while (collector->count < collector->limit) {
		int fd = accept4(collector->polled[LISTENER].fd, NULL, NULL,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			return;
		collector->clients[collector->count++] = client_open(fd, tkp_now_ns());
	}
}

static struct client *largest(struct collector *collector, bool dismissed_too)
{
	struct client *found = NULL;

	for (struct client *client = collector->clients;
	     client < collector->clients + collector->count; client++) {
		if ((dismissed_too || !client->dismissed) &&
		    client->file_size > (found ? found->file_size : 0))
			found = client;
	}
	return found;
}

/* Open files cannot be removed, so together they get half of the space: past a quarter their
 * clients are asked to start new ones, and past the half they are cut off. */
static void keep_within_disk(struct collector *collector)
{
	struct store *store = &collector->store;
	uint64_t step = collector->disk_bytes / 16;
	struct client *client;

	if (store->open_bytes > collector->disk_bytes / 2 && (client = largest(collector, true))) {
		store_complain(store, "dropped a connection",
			       "the open files are too large for --disk");
		client_close(client, store);
	} else if (store->open_bytes > collector->disk_bytes / 4 &&
		   (client = largest(collector, false)) &&
		   client->file_size >= store->open_bytes / collector->count) {
		client_dismiss(client);
	}
	if (store->block_bytes - collector->pruned_at_bytes >= step) {
		collector->pruned_at_bytes = store->block_bytes;
		tkp_prune(store->directory, COLLECTED_NAME, collector->disk_bytes - step);
	}
}

static void serve(struct collector *collector, struct client *client, bool readable)
{
	uint64_t chunks = collector->store.chunks;
	uint64_t now_ns = tkp_now_ns();

	if (readable && client_receive(client, &collector->store, now_ns) == RECEIVED_ALL) {
		client_close(client, &collector->store);
	} else if (client->deadline_ns && now_ns > client->deadline_ns) {
		store_complain(&collector->store, "dropped a connection",
			       "it took 30 s over a chunk");
		client_close(client, &collector->store);
	} else if (collector->store.chunks != chunks) {
		keep_within_disk(collector);
	}
}

/* Each client gets one read a round, so none can hold up another. False when it is time to end. */
static bool do_round(struct collector *collector)
{
	struct pollfd *polled = collector->polled;
	size_t kept = 0;

	polled[LISTENER].events = collector->count < collector->limit ? POLLIN : 0;
	for (size_t at = 0; at < collector->count; at++)
		polled[FIRST_CLIENT + at] = (struct pollfd){ collector->clients[at].fd, POLLIN, 0 };
	if (poll(polled, FIRST_CLIENT + collector->count, collector->count ? 1000 : -1) < 0 &&
	    errno != EINTR)
		fail("poll: %s", strerror(errno));
	for (size_t at = 0; at < collector->count; at++) {
		if (collector->clients[at].fd >= 0)
			serve(collector, &collector->clients[at],
			      polled[FIRST_CLIENT + at].revents);
	}
	for (size_t at = 0; at < collector->count; at++) {
		if (collector->clients[at].fd >= 0)
			collector->clients[kept++] = collector->clients[at];
	}
	collector->count = kept;
	if (polled[LISTENER].revents || polled[SIGNALS].revents)
		admit(collector);
	return !polled[SIGNALS].revents;
}

/* Clients are told first, so that what they send next waits in their backlogs. */
static void finish(struct collector *collector)
{
	struct store *store = &collector->store;

	listener_close(collector->polled[LISTENER].fd);
	for (size_t at = 0; at < collector->count; at++)
		client_dismiss(&collector->clients[at]);
	for (struct client *client = collector->clients;
	     client < collector->clients + collector->count; client++) {
		for (int reads = 0;
		     reads < LAST_READS_MAX && client_receive(client, store, 0) == RECEIVED_SOME;
		     reads++)
			continue;
		client_close(client, store);
	}
	tkp_prune(store->directory, COLLECTED_NAME, collector->disk_bytes);
	notice("collected %s in %s; %s", say_size(store->bytes).text,
	       say_number_of(store->chunks, "chunk", "chunks").text,
	       say_number_of(store->troubles, "connection dropped", "connections dropped").text);
}

/* Each connection takes a socket and a file. */
static size_t connection_limit(void)
{
	uint64_t wanted = parse_count("--connections", connections_word);
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	if (wanted == 0 || wanted > tkp_sat_sub(files.rlim_max, SPARE_DESCRIPTORS) / 2)
		fail_usage("--connections takes 1 to %llu with this limit on open files",
			   (unsigned long long)tkp_sat_sub(files.rlim_max, SPARE_DESCRIPTORS) / 2);
	return wanted;
}

static int watch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		fail("signalfd: %s", strerror(errno));
	return fd;
}

static int run(const struct words *operands)
{
	struct collector collector = { .limit = connection_limit() };

	if (!listen_word || operands->count > 0)
		fail_usage("collect takes --listen ADDRESS, and its directory with -o");
	if (!tkp_parse_size(disk_word, &collector.disk_bytes) ||
	    collector.disk_bytes < 64 * TKP_KIB)
		fail_usage("--disk takes a size of 64K or more, not \"%s\"", disk_word);
	collector.store.directory = tkp_directory_open(directory);
	if (collector.store.directory < 0 || access(directory, W_OK) != 0)
		fail("cannot write in %s: %s", directory,
		     strerror(collector.store.directory < 0 ? -collector.store.directory : errno));
	tkp_prune(collector.store.directory, COLLECTED_NAME, collector.disk_bytes / 16 * 15);
	collector.clients = allocate(collector.limit, sizeof *collector.clients);
	collector.polled = allocate(FIRST_CLIENT + collector.limit, sizeof *collector.polled);
	collector.polled[SIGNALS] = (struct pollfd){ watch_signals(), POLLIN, 0 };
	collector.polled[LISTENER].fd = listener_open(listen_word);
	while (do_round(&collector))
		continue;
	finish(&collector);
	free(collector.clients);
	free(collector.polled);
	return STATUS_OK;
}

const struct command collect_command = {
	.name = "collect",
	.arguments = "--listen ADDRESS [OPTION...]",
	.summary = "receive the streams of many processes into files",
	.details =
		"Receives from processes whose TICKPROF_OUT is ADDRESS, until SIGTERM or SIGINT.\n"
		"There is no authentication: it binds to loopback unless ADDRESS names another host.",
	.flags = { flags },
	.run = run,
};
