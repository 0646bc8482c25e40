#include "upload/credentials.h"

#include <stdio.h>

#include "common/fail.h"
#include "common/text.h"

#define SPACE " \t\r\n"

static struct credentials credentials;
static const char *password_file;
static const char *token_file;

const struct flag credential_flags[] = {
	{ "user", 0, "NAME", "for basic authentication (or TICKPROF_PUSH_USER)",
	  .value = &credentials.user },
	{ "password-file", 0, "FILE", "holds its password (or TICKPROF_PUSH_PASSWORD)",
	  .value = &password_file },
	{ "token-file", 0, "FILE", "holds a bearer token (or TICKPROF_PUSH_TOKEN)",
	  .value = &token_file },
	{ 0 },
};

bool fits_in_header(const char *text)
{
	const char *at = text;

	while (*at >= ' ' && *at <= '~')
		at++;
	return at > text && !*at;
}

/* Returns what is wrong with it, or NULL. */
static const char *take_secret(const char *text, size_t length, char secret[static SECRET_MAX])
{
	const char *end = text + length;

	if (length >= SECRET_MAX)
		return "it is too long";
	if (strlen(text) < length)
		return "it is not UTF-8 text";
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	text += strspn(text, SPACE);
	while (end > text && strchr(SPACE, end[-1]))
		end--;
	length = (size_t)(end - text);
	if (length == 0)
		return "it is empty";
	if (strcspn(text, "\r\n") < length)
		return "it has more than one line";
	memcpy(secret, text, length);
	secret[length] = '\0';
	return NULL;
}

static const char *read_secret(const char *path, char secret[static SECRET_MAX])
{
	char text[SECRET_MAX + 1] = "";
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, SECRET_MAX, file) : 0;
	const char *problem = !file || ferror(file) ? strerror(errno) : NULL;

	if (file)
		fclose(file);
	return problem ? problem : take_secret(text, length, secret);
}

static void load_secret(const char *path, const char *variable, char secret[static SECRET_MAX])
{
	const char *value = getenv(variable);
	const char *problem = NULL;

	if (path)
		problem = read_secret(path, secret);
	else if (value && *value)
		problem = take_secret(value, strlen(value), secret);
	if (problem)
		fail("cannot take a secret from %s: %s", path ? path : variable, problem);
}

void credentials_check(void)
{
	if (!credentials.user)
		credentials.user = getenv("TICKPROF_PUSH_USER");
	if (credentials.user && !*credentials.user)
		credentials.user = NULL;
	load_secret(password_file, "TICKPROF_PUSH_PASSWORD", credentials.password);
	load_secret(token_file, "TICKPROF_PUSH_TOKEN", credentials.token);
	if (!credentials.user != !*credentials.password)
		fail_usage("basic authentication needs both a user and a password");
	if (credentials.user && *credentials.token)
		fail_usage("give a user and a password, or a token, but not both");
	if (*credentials.token && !fits_in_header(credentials.token))
		fail("the token has characters that are not printable ASCII");
}

const struct credentials *credentials_read(void)
{
	if (password_file)
		read_secret(password_file, credentials.password);
	if (token_file)
		read_secret(token_file, credentials.token);
	return &credentials;
}
