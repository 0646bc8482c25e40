#include "settings/address.h"

#include <stdlib.h>

#include "util/util.h"

#define TCP_PREFIX "tcp:"
#define LOOPBACK "127.0.0.1"

/* Returns the text after the prefix and an optional "//", or NULL if the prefix is not there. */
static const char *after(const char *prefix, const char *text)
{
	if (strncmp(text, prefix, strlen(prefix)) != 0)
		return NULL;
	text += strlen(prefix);
	return strncmp(text, "//", 2) == 0 ? text + 2 : text;
}

bool tkp_is_address(const char *text)
{
	return after(TKP_UNIX_PREFIX, text) || after(TCP_PREFIX, text);
}

static bool parse_tcp(const char *host, struct tkp_address *address)
{
	const char *colon = strrchr(host, ':');
	const char *port = colon ? colon + 1 : host;
	size_t length = colon ? (size_t)(colon - host) : 0;
	size_t digits = strspn(port, "0123456789");

	if (length >= 2 && host[0] == '[' && host[length - 1] == ']') {
		host++;
		length -= 2;
	}
	if (digits == 0 || port[digits] || digits >= sizeof address->port ||
	    strtoul(port, NULL, 10) > UINT16_MAX || length >= sizeof address->host)
		return false;
	memcpy(address->port, port, digits);
	if (length > 0)
		memcpy(address->host, host, length);
	else
		memcpy(address->host, LOOPBACK, sizeof LOOPBACK);
	return true;
}

bool tkp_parse_address(const char *text, struct tkp_address *address)
{
	const char *path = after(TKP_UNIX_PREFIX, text);
	const char *host = after(TCP_PREFIX, text);

	memset(address, 0, sizeof *address);
	if (host)
		return parse_tcp(host, address);
	if (!path || !*path || strlen(path) >= sizeof address->local.sun_path)
		return false;
	address->local.sun_family = AF_UNIX;
	memcpy(address->local.sun_path, path, strlen(path));
	return true;
}
