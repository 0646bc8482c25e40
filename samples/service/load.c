/* Load for the sample service: a few connections to loopback, each asking as fast as it is
 * answered. It prints the count of requests and their latency as JSON.
 *
 *   notes-load PORT SECONDS */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define CLIENTS 2
#define LATENCY_MAX_US 100000

static const char *const targets[] = { "/add", "/notes", "/search?q=timer", "/notes", "/stats" };

struct client {
	pthread_t thread;
	bool failed;
	double finished_s;
	unsigned long by_latency[LATENCY_MAX_US + 1];
};

static uint16_t port;
static double end_s;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool ask(int fd, const char *target)
{
	char text[32768];
	int length =
		snprintf(text, sizeof text, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", target);
	size_t filled = 0;

	if (send(fd, text, (size_t)length, MSG_NOSIGNAL) != length)
		return false;
	for (;;) {
		ssize_t size = recv(fd, text + filled, sizeof text - 1 - filled, 0);
		const char *field;
		const char *body;

		if (size <= 0)
			return false;
		filled += (size_t)size;
		text[filled] = '\0';
		field = strstr(text, "Content-Length:");
		body = strstr(text, "\r\n\r\n");
		if (field && body && strlen(body + 4) >= strtoul(strchr(field, ':') + 1, NULL, 10))
			return strncmp(text, "HTTP/1.1 200", strlen("HTTP/1.1 200")) == 0;
	}
}

static void *keep_asking(void *argument)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct client *client = argument;
	double start_s;

	client->failed = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0;
	for (size_t turn = 0; !client->failed && (start_s = now_s()) < end_s; turn++) {
		double latency_us;

		client->failed = !ask(fd, targets[turn % (sizeof targets / sizeof *targets)]);
		latency_us = (now_s() - start_s) * 1e6;
		client->by_latency[latency_us < LATENCY_MAX_US ? (size_t)latency_us
							       : LATENCY_MAX_US]++;
	}
	client->finished_s = now_s();
	if (fd >= 0)
		close(fd);
	return NULL;
}

static int percentile(const unsigned long *by_latency, unsigned long requests, double fraction)
{
	unsigned long seen = 0;
	int us = 0;

	while (us < LATENCY_MAX_US &&
	       (double)(seen += by_latency[us]) < fraction * (double)requests)
		us++;
	return us;
}

int main(int argc, char **argv)
{
	static struct client clients[CLIENTS];
	static unsigned long by_latency[LATENCY_MAX_US + 1];
	unsigned long requests = 0;
	double seconds = 0;
	double start_s;

	if (argc != 3) {
		fputs("usage: notes-load PORT SECONDS\n", stderr);
		return 2;
	}
	port = (uint16_t)strtoul(argv[1], NULL, 10);
	start_s = now_s();
	end_s = start_s + strtod(argv[2], NULL);
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		if (pthread_create(&client->thread, NULL, keep_asking, client) != 0)
			return 1;
	}
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		pthread_join(client->thread, NULL);
		if (client->failed) {
			fputs("notes-load: a request failed\n", stderr);
			return 1;
		}
		seconds += (client->finished_s - start_s) / CLIENTS;
		for (int us = 0; us <= LATENCY_MAX_US; us++) {
			by_latency[us] += client->by_latency[us];
			requests += client->by_latency[us];
		}
	}
	printf("{\"requests\": %lu, \"seconds\": %.6f, \"p50_us\": %d, \"p99_us\": %d}\n", requests,
	       seconds, percentile(by_latency, requests, 0.5),
	       percentile(by_latency, requests, 0.99));
	return 0;
}
