/* Parses "unix:PATH" and "tcp:HOST:PORT", for the socket sink and the collector. */
#ifndef TKP_SETTINGS_ADDRESS_H
#define TKP_SETTINGS_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TKP_UNIX_PREFIX "unix:"

struct tkp_address {
	struct sockaddr_un local; /* its family is 0 for TCP */
	char host[256];		  /* loopback if it was left out */
	char port[6];
};

/* Whether the text is meant as an address, and not as a directory. */
bool tkp_is_address(const char *text);
bool tkp_parse_address(const char *text, struct tkp_address *address);

#endif
