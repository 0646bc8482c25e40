/* A multi-threaded HTTP service on loopback that runs Lua handlers and stores in SQLite.
 *
 *   notes HANDLERS.lua DATABASE [PORT]
 *
 * It prints its port, and ends on SIGTERM or SIGINT. Each worker serves one connection at a time.
 * With NOTES_FLAWS set, it has a slow path, a contended lock and a leak.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lualib.h>
#include <tickprof.h>

#include "flaws.h"
#include "http.h"
#include "lua_frames.h"
#include "store.h"

#define WORKERS 4

struct worker {
	pthread_t thread;
	sqlite3 *database;
	lua_State *lua;
	int listener;
	atomic_int client; /* stored by the worker; main shuts it down at the end */
};

static atomic_bool ending;
static bool has_flaws;

/* Clients choose the path, so only known ones become names and label values. */
static const char *route_of(lua_State *lua, const char *path)
{
	bool known = lua_getglobal(lua, "ROUTES") == LUA_TTABLE &&
		     lua_getfield(lua, -1, path) != LUA_TNIL;

	lua_settop(lua, 0);
	return known ? path : "other";
}

static bool handle_request(lua_State *lua, const struct http_connection *connection,
			   const struct http_request *request)
{
	const char *route = route_of(lua, request->path);
	TICKPROF_REQUEST(route);
	TICKPROF_FUNCTION();
	const char *body;
	int status = 500;
	size_t size = 0;
	bool sent;

	tickprof_label_set("route", route);
	if (has_flaws)
		flaws_on_request();
	lua_getglobal(lua, "handle");
	lua_pushstring(lua, request->path);
	lua_pushstring(lua, request->query);
	if (lua_frames_pcall(lua, 2, 2) == LUA_OK)
		status = (int)lua_tointeger(lua, -2);
	body = lua_tolstring(lua, -1, &size);
	sent = http_respond(connection, status, body, size);
	lua_settop(lua, 0);
	tickprof_label_set("route", NULL);
	return sent;
}

static int accept_client(const struct worker *worker)
{
	TICKPROF_FUNCTION();

	return accept4(worker->listener, NULL, NULL, SOCK_CLOEXEC);
}

static void *serve(void *argument)
{
	TICKPROF_FUNCTION();
	struct worker *worker = argument;

	pthread_setname_np(pthread_self(), "worker");
	while (!ending) {
		struct http_connection connection = { .fd = accept_client(worker) };
		struct http_request request;

		if (connection.fd < 0)
			continue;
		worker->client = connection.fd;
		while (!ending && http_read(&connection, &request) &&
		       handle_request(worker->lua, &connection, &request))
			continue;
		/* Whoever takes the descriptor from `client` is the last to use it. */
		if (atomic_exchange(&worker->client, -1) >= 0)
			close(connection.fd);
	}
	return NULL;
}

static bool prepare(struct worker *worker, const char *handlers, const char *database)
{
	worker->database = store_open(database);
	worker->lua = luaL_newstate();
	if (!worker->database || !worker->lua)
		return false;
	luaL_openlibs(worker->lua);
	store_expose(worker->lua, worker->database);
	if (luaL_dofile(worker->lua, handlers) == LUA_OK)
		return true;
	fprintf(stderr, "%s\n", lua_tostring(worker->lua, -1));
	return false;
}

static void finish(struct worker *worker)
{
	int client = atomic_exchange(&worker->client, -1);

	if (client >= 0)
		shutdown(client, SHUT_RDWR);
	pthread_join(worker->thread, NULL);
	if (client >= 0)
		close(client);
	lua_close(worker->lua);
	sqlite3_close(worker->database);
}

int main(int argc, char **argv)
{
	static struct worker workers[WORKERS];
	unsigned port = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 0;
	sigset_t signals;
	int listener;
	int caught;

	if (argc < 3) {
		fputs("usage: notes HANDLERS.lua DATABASE [PORT]\n", stderr);
		return 2;
	}
	has_flaws = getenv("NOTES_FLAWS") != NULL;
	listener = http_listen(&port);
	if (listener < 0) {
		perror("cannot listen");
		return 1;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
		worker->listener = listener;
		worker->client = -1;
		if (!prepare(worker, argv[1], argv[2]) ||
		    pthread_create(&worker->thread, NULL, serve, worker) != 0)
			return 1;
	}
	printf("%u\n", port);
	fflush(stdout);
	sigwait(&signals, &caught);
	ending = true;
	shutdown(listener, SHUT_RDWR);
	for (struct worker *worker = workers; worker < workers + WORKERS; worker++)
		finish(worker);
	return 0;
}
