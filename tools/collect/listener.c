#include "collect/listener.h"

#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/fail.h"
#include "settings/address.h"

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static struct tkp_address address;

/* A socket file that refuses connections was left behind by a killed collector. */
static void remove_stale_socket(void)
{
	int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
	struct stat status;

	if (probe < 0)
		return;
	if (lstat(address.local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    connect(probe, (struct sockaddr *)&address.local, sizeof address.local) != 0 &&
	    errno == ECONNREFUSED)
		unlink(address.local.sun_path);
	close(probe);
}

static int listen_at(const struct sockaddr *place, socklen_t size, const char *text)
{
	int fd = socket(place->sa_family, SOCKET_FLAGS, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(fd, place, size) != 0 || listen(fd, SOMAXCONN) != 0)
		fail("cannot listen on %s: %s", text, strerror(errno));
	return fd;
}

static int listen_on_tcp(const char *text)
{
	struct sockaddr_storage bound = { 0 };
	socklen_t size = sizeof bound;
	struct addrinfo *found;
	int error = getaddrinfo(address.host, address.port,
				&(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
	bool bracketed;
	int fd;

	if (error)
		fail("cannot listen on %s: %s", text, gai_strerror(error));
	fd = listen_at(found->ai_addr, found->ai_addrlen, text);
	freeaddrinfo(found);
	if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
		getnameinfo((struct sockaddr *)&bound, size, address.host, sizeof address.host,
			    address.port, sizeof address.port, NI_NUMERICHOST | NI_NUMERICSERV);
	bracketed = bound.ss_family == AF_INET6;
	notice("listening on tcp:%s%s%s:%s", bracketed ? "[" : "", address.host,
	       bracketed ? "]" : "", address.port);
	if (strncmp(address.host, "127.", 4) != 0 && strcmp(address.host, "::1") != 0)
		notice("warning: there is no authentication, and whoever can reach this address can send");
	return fd;
}

int listener_open(const char *text)
{
	char *whole = format_text("%s%s", tkp_is_address(text) ? "" : "tcp:", text);
	bool valid = tkp_parse_address(whole, &address);
	int fd;

	free(whole);
	if (!valid)
		fail_usage(
			"--listen takes unix:PATH (of up to 107 bytes), tcp:HOST:PORT or a port, not \"%s\"",
			text);
	if (!address.local.sun_family)
		return listen_on_tcp(text);
	remove_stale_socket();
	fd = listen_at((struct sockaddr *)&address.local, sizeof address.local, text);
	notice("listening on %s", text);
	return fd;
}

void listener_close(int fd)
{
	close(fd);
	if (address.local.sun_family)
		unlink(address.local.sun_path);
}
