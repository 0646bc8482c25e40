/* Secrets come from the environment or from files, never from the command line. */
#ifndef TOOL_UPLOAD_CREDENTIALS_H
#define TOOL_UPLOAD_CREDENTIALS_H

#include "common/options.h"

#define SECRET_MAX 16384

extern const struct flag credential_flags[];

struct credentials {
	const char *user; /* NULL without basic authentication */
	char password[SECRET_MAX];
	char token[SECRET_MAX];
};

/* Ends the command if they cannot be read, or do not go together. */
void credentials_check(void);
/* Files are read afresh, since secrets are replaced while we run. One that cannot be read just now
 * keeps its last value. */
const struct credentials *credentials_read(void);

bool fits_in_header(const char *text);

#endif
