#include "http.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <tickprof.h>

int http_listen(unsigned *port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)*port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
		close(fd);
		return -1;
	}
	*port = ntohs(address.sin_port);
	return fd;
}

static bool receive(struct http_connection *connection)
{
	TICKPROF_FUNCTION();
	ssize_t size = recv(connection->fd, connection->buffer + connection->filled,
			    sizeof connection->buffer - connection->filled, 0);

	connection->filled += size > 0 ? (size_t)size : 0;
	return size > 0;
}

bool http_read(struct http_connection *connection, struct http_request *request)
{
	TICKPROF_FUNCTION();
	char *buffer = connection->buffer;
	char *target = buffer + strlen("GET ");
	char *query;
	char *end;

	connection->filled -= connection->consumed;
	memmove(buffer, buffer + connection->consumed, connection->filled);
	while (!(end = memmem(buffer, connection->filled, "\r\n\r\n", 4))) {
		if (!receive(connection))
			return false;
	}
	connection->consumed = (size_t)(end - buffer) + 4;
	*end = '\0';
	if (strncmp(buffer, "GET /", strlen("GET /")) != 0)
		return false;
	target[strcspn(target, " \r")] = '\0';
	query = strchrnul(target, '?');
	if (*query)
		*query++ = '\0';
	*request = (struct http_request){ target, query };
	return true;
}

bool http_respond(const struct http_connection *connection, int status, const char *body,
		  size_t size)
{
	TICKPROF_FUNCTION();
	char head[128];
	int length = snprintf(
		head, sizeof head,
		"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n\r\n", status,
		status == 200 ? "OK" : "Error", size);
	struct iovec parts[] = { { head, (size_t)length }, { (void *)body, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };

	return sendmsg(connection->fd, &message, MSG_NOSIGNAL) == (ssize_t)((size_t)length + size);
}
