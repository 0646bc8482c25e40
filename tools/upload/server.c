#include "upload/server.h"

#include <stdio.h>

#include "common/fail.h"
#include "config.h"
#include "upload/credentials.h"

static const char *url;
static const char *tenant;
static const char *authorities;
static const char *timeout_word = "30s";

const struct flag server_flags[] = {
	{ "url", 0, "URL", "the server, such as http://pyroscope:4040", .value = &url },
	{ "tenant", 0, "ID", "for the X-Scope-OrgID header", .value = &tenant },
	{ "cacert", 0, "FILE", "trust these authorities, not the system's", .value = &authorities },
	{ "timeout", 0, "TIME", "for one request (default: 30s)", .value = &timeout_word },
	{ 0 },
};

#ifndef HAVE_CURL

const char *server_open(const volatile sig_atomic_t *interrupted)
{
	(void)interrupted;
	fail("push needs libcurl, which this tickprof was built without (Debian: libcurl4-openssl-dev)");
}

struct reply server_post(const struct message *body)
{
	(void)body;
	return (struct reply){ .verdict = BAD_SETUP };
}

void server_close(void)
{
}

#else

#include <curl/curl.h>

#include <tickprof/common.h>

#define ENDPOINT "/push.v1.PusherService/Push"

static struct {
	CURL *easy;
	CURLU *address;
	char *name;
	char error[CURL_ERROR_SIZE];
	char body[REASON_MAX]; /* the start of the last reply */
} server;

static size_t keep_start(char *data, size_t size, size_t count, void *unused)
{
	(void)unused;
	strncat(server.body, data,
		tkp_min(size * count, sizeof server.body - 1 - strlen(server.body)));
	return size * count;
}

static int check_interruption(void *interrupted, curl_off_t to_receive, curl_off_t received,
			      curl_off_t to_send, curl_off_t sent)
{
	(void)to_receive;
	(void)received;
	(void)to_send;
	(void)sent;
	return *(const volatile sig_atomic_t *)interrupted;
}

static char *url_part(CURLUPart part, unsigned flags)
{
	char *found = NULL;
	char *copy;

	curl_url_get(server.address, part, &found, flags);
	copy = format_text("%s", found ? found : "");
	curl_free(found);
	return copy;
}

/* The URL may hold a password, and so is never printed as it is. */
static void parse_url(void)
{
	char *parts[5];
	const char *user = credentials_read()->user;
	char *password = NULL;
	char *path;
	size_t length;

	if (!url)
		fail_usage("push needs --url, such as --url http://pyroscope:4040");
	server.address = curl_url();
	if ((strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0) ||
	    curl_url_set(server.address, CURLUPART_URL, url, 0) != CURLUE_OK)
		fail_usage("--url takes an address such as https://pyroscope.example:4040");
	parts[0] = url_part(CURLUPART_SCHEME, 0);
	parts[1] = url_part(CURLUPART_HOST, 0);
	parts[2] = url_part(CURLUPART_PORT, CURLU_DEFAULT_PORT);
	path = parts[3] = url_part(CURLUPART_PATH, 0);
	if (strstr(path, ENDPOINT))
		*strstr(path, ENDPOINT) = '\0';
	for (length = strlen(path); length > 0 && path[length - 1] == '/';)
		path[--length] = '\0';
	parts[4] = url_part(CURLUPART_USER, CURLU_URLDECODE);
	/* A name without a password in a URL is often a token. */
	if (!user && *parts[4] &&
	    curl_url_get(server.address, CURLUPART_PASSWORD, &password, 0) == CURLUE_OK)
		user = parts[4];
	curl_free(password);
	server.name = format_text("%s://%s%s%s:%s%s%s%s", parts[0], user ? user : "",
				  user ? "@" : "", parts[1], parts[2], path,
				  tenant ? ", tenant " : "", tenant ? tenant : "");
	path = format_text("%s" ENDPOINT, path);
	curl_url_set(server.address, CURLUPART_PATH, path, 0);
	free(path);
	for (size_t at = 0; at < TKP_COUNT(parts); at++)
		free(parts[at]);
}

const char *server_open(const volatile sig_atomic_t *interrupted)
{
	uint64_t timeout_ns = parse_duration("--timeout", timeout_word);

	if (tenant && !fits_in_header(tenant))
		fail_usage("--tenant takes printable ASCII characters only");
	credentials_check();
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		server.easy = curl_easy_init();
	if (!server.easy)
		fail("libcurl cannot start");
	parse_url();
	curl_easy_setopt(server.easy, CURLOPT_CURLU, server.address);
	curl_easy_setopt(server.easy, CURLOPT_USERAGENT, "tickprof/" TICKPROF_VERSION);
	curl_easy_setopt(server.easy, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / TKP_MS));
	curl_easy_setopt(server.easy, CURLOPT_ERRORBUFFER, server.error);
	curl_easy_setopt(server.easy, CURLOPT_WRITEFUNCTION, keep_start);
	curl_easy_setopt(server.easy, CURLOPT_XFERINFOFUNCTION, check_interruption);
	curl_easy_setopt(server.easy, CURLOPT_XFERINFODATA, interrupted);
	curl_easy_setopt(server.easy, CURLOPT_NOPROGRESS, 0L);
	if (authorities) {
		curl_easy_setopt(server.easy, CURLOPT_CAINFO, authorities);
		curl_easy_setopt(server.easy, CURLOPT_CAPATH, NULL);
	}
	return server.name;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
				     const char *value)
{
	char *line = format_text("%s%s", start, value);

	headers = curl_slist_append(headers, line);
	free(line);
	if (!headers)
		fail("out of memory");
	return headers;
}

static struct curl_slist *make_headers(void)
{
	const struct credentials *credentials = credentials_read();
	struct curl_slist *headers = add_header(NULL, "Content-Type: ", "application/proto");

	/* An empty Expect header keeps libcurl from waiting for "100 Continue". */
	headers = add_header(headers, "Expect:", "");
	if (tenant)
		headers = add_header(headers, "X-Scope-OrgID: ", tenant);
	if (*credentials->token)
		headers = add_header(headers, "Authorization: Bearer ", credentials->token);
	if (credentials->user) {
		curl_easy_setopt(server.easy, CURLOPT_USERNAME, credentials->user);
		curl_easy_setopt(server.easy, CURLOPT_PASSWORD, credentials->password);
	}
	return headers;
}

static enum verdict judge_status(long status)
{
	if (status / 100 == 2)
		return ACCEPTED;
	if (status == 408 || status == 429 || status >= 500)
		return TRY_AGAIN;
	if (status < 400 || status == 401 || status == 403 || status == 404 || status == 405 ||
	    status == 407)
		return BAD_SETUP;
	return BAD_DATA;
}

static void join_lines(char *text)
{
	char *end = text;

	for (char *rest, *line = strtok_r(text, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		size_t length = strlen(line);

		if (end > text)
			*end++ = ' ';
		end = (char *)memmove(end, line, length) + length;
	}
	*end = '\0';
}

struct reply server_post(const struct message *body)
{
	struct curl_slist *headers = make_headers();
	struct reply reply = { .verdict = TRY_AGAIN };
	curl_off_t retry_after_s = 0;
	long status = 0;
	CURLcode code;

	server.body[0] = server.error[0] = '\0';
	curl_easy_setopt(server.easy, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(server.easy, CURLOPT_POSTFIELDSIZE, (long)body->count);
	curl_easy_setopt(server.easy, CURLOPT_POSTFIELDS, body->items);
	code = curl_easy_perform(server.easy);
	curl_slist_free_all(headers);
	if (code != CURLE_OK) {
		if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
			reply.verdict = BAD_SETUP;
		snprintf(reply.reason, sizeof reply.reason, "%s",
			 *server.error ? server.error : curl_easy_strerror(code));
		return reply;
	}
	curl_easy_getinfo(server.easy, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(server.easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	reply.verdict = judge_status(status);
	if (retry_after_s > 0 && reply.verdict == TRY_AGAIN)
		reply.retry_after_ns = tkp_min((uint64_t)retry_after_s, UINT32_MAX) * TKP_SECOND;
	join_lines(server.body);
	snprintf(reply.reason, sizeof reply.reason, "HTTP %ld%s%s", status, *server.body ? " " : "",
		 server.body);
	return reply;
}

void server_close(void)
{
	curl_easy_cleanup(server.easy);
	curl_url_cleanup(server.address);
	curl_global_cleanup();
	free(server.name);
}

#endif
