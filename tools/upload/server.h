/* Pyroscope's push endpoint, over libcurl. */
#ifndef TOOL_UPLOAD_SERVER_H
#define TOOL_UPLOAD_SERVER_H

#include <signal.h>

#include "common/options.h"
#include "export/protobuf.h"

extern const struct flag server_flags[];

enum verdict {
	ACCEPTED,
	TRY_AGAIN,
	BAD_DATA,  /* the server will never accept this request */
	BAD_SETUP, /* the URL or the credentials are wrong */
};

/* Pyroscope quotes the labels that it refuses, which may take 60 KiB. */
#define REASON_MAX (64 * TKP_KIB)

struct reply {
	enum verdict verdict;
	uint64_t retry_after_ns; /* 0 if the server does not say */
	char reason[REASON_MAX + 64];
};

/* Checks the flags, and returns a name for the destination that holds no secret. A request under
 * way is given up once `*interrupted` is set. */
const char *server_open(const volatile sig_atomic_t *interrupted);
struct reply server_post(const struct message *body);
void server_close(void);

#endif
