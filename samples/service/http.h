/* Just enough HTTP/1.1 for the sample: GET requests on connections that stay open. */
#ifndef SAMPLE_HTTP_H
#define SAMPLE_HTTP_H

#include <stdbool.h>
#include <stddef.h>

struct http_connection {
	int fd;
	size_t filled;
	size_t consumed;
	char buffer[4096];
};

/* The strings point into the connection, until its next request. */
struct http_request {
	const char *path;
	const char *query;
};

/* Listens on loopback. Port 0 takes any, and is replaced by it. Returns -1 on failure. */
int http_listen(unsigned *port);

/* False at the end of the connection, or on a malformed request. */
bool http_read(struct http_connection *connection, struct http_request *request);
bool http_respond(const struct http_connection *connection, int status, const char *body,
		  size_t size);

#endif
