#include "upload/outbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "common/fail.h"
#include "os/sys.h"
#include "sink/files.h"
#include "tprof/format.h"
#include "tprof/wire.h"

#define PROGRESS "progress"
#define PROGRESS_DRAFT "progress.new"
#define PROGRESS_VERSION 1

struct name {
	char text[96];
};

static struct name name_of(const struct request *request)
{
	struct name name;

	snprintf(name.text, sizeof name.text, "%" PRIu64 ".%" PRIu64 ".%u.%" PRIu64 ".request",
		 request->serial, request->time_ns, request->metric, request->amount);
	return name;
}

static void write_file(const struct outbox *outbox, const char *name, const struct message *content)
{
	int fd = tkp_open_at(outbox->directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
	int error = fd < 0 ? fd : tkp_write_all(fd, content->items, content->count);

	if (!error && fdatasync(fd) != 0)
		error = -errno;
	if (error)
		fail("cannot write %s/%s: %s", outbox->path, name, strerror(-error));
	close(fd);
}

/* False if there is no such file. */
static bool read_file(const struct outbox *outbox, const char *name, struct message *content)
{
	int fd = tkp_open_at(outbox->directory, name, O_RDONLY);
	ssize_t size = -1;

	if (fd == -ENOENT)
		return false;
	do {
		ARRAY_RESERVE(content, content->count + BUFSIZ);
		size = fd < 0 ? -1 : read(fd, content->items + content->count, BUFSIZ);
		content->count += size > 0 ? (size_t)size : 0;
	} while (size > 0);
	if (size < 0)
		fail("cannot read %s/%s: %s", outbox->path, name, strerror(fd < 0 ? -fd : errno));
	close(fd);
	return true;
}

struct mark *mark_at(struct marks *marks, uint64_t key)
{
	uint32_t *place = map_at(&marks->places, key);

	if (!*place) {
		ARRAY_PUSH(&marks->all) = (struct mark){ .key = key };
		*place = (uint32_t)marks->all.count;
	}
	return &marks->all.items[*place - 1];
}

static void free_marks(struct marks *marks)
{
	free(marks->all.items);
	map_free(&marks->places);
}

static void get_marks(struct tkp_input *in, struct marks *marks)
{
	for (uint64_t count = tkp_get_number(in); count > 0 && !in->bad; count--) {
		struct mark *mark = mark_at(marks, tkp_get_number(in));

		mark->count = tkp_get_number(in);
		mark->time_ns = tkp_get_number(in);
	}
}

static void put_marks(struct message *out, struct marks *marks, uint64_t oldest_ns)
{
	struct marks kept = { 0 };

	for (size_t at = 0; at < marks->all.count; at++) {
		struct mark mark = marks->all.items[at];

		if (mark.in_use || mark.time_ns >= oldest_ns) {
			mark.in_use = false;
			*mark_at(&kept, mark.key) = mark;
		}
	}
	free_marks(marks);
	*marks = kept;
	put_varint(out, kept.all.count);
	for (size_t at = 0; at < kept.all.count; at++) {
		put_varint(out, kept.all.items[at].key);
		put_varint(out, kept.all.items[at].count);
		put_varint(out, kept.all.items[at].time_ns);
	}
}

/* The file is LEB128 numbers: the version, the two counters, both lists, and a checksum. */
static void load_progress(struct outbox *outbox)
{
	struct message content = { 0 };
	struct tkp_input in;
	uint64_t version;
	uint32_t checksum;

	if (!read_file(outbox, PROGRESS, &content)) {
		outbox->uploader = tkp_random();
		return;
	}
	in = (struct tkp_input){ content.items, content.items + content.count, false };
	version = tkp_get_number(&in);
	outbox->uploader = tkp_get_number(&in);
	outbox->next_serial = tkp_get_number(&in);
	get_marks(&in, &outbox->streams);
	get_marks(&in, &outbox->windows);
	checksum = tkp_crc(content.items, (size_t)(in.at - content.items));
	if (version != PROGRESS_VERSION || tkp_get_number(&in) != checksum || in.bad)
		fail("%s/" PROGRESS
		     " is damaged, or from a later tickprof; without that directory, what was sent is sent again",
		     outbox->path);
	free(content.items);
}

static void find_request(void *context, const char *name)
{
	struct outbox *outbox = context;
	struct request request = { 0 };
	char *at;

	request.serial = strtoull(name, &at, 10);
	request.time_ns = strtoull(at + (*at != '\0'), &at, 10);
	/* An unknown number changes here, and so fails the comparison of names below. */
	request.metric = (enum tkp_metric)(strtoull(at + (*at != '\0'), &at, 10) % TKP_METRICS);
	request.amount = strtoull(at + (*at != '\0'), &at, 10);
	if (strcmp(name, name_of(&request).text) != 0)
		return;
	if (request.serial < outbox->next_serial)
		ARRAY_PUSH(&outbox->waiting) = request;
	else
		outbox_remove(outbox, &request);
}

static int by_serial(const void *a, const void *b)
{
	return compare_descending(((const struct request *)b)->serial,
				  ((const struct request *)a)->serial);
}

static char *choose_path(const char *base, const char *destination)
{
	static const char *const homes[][2] = { { "STATE_DIRECTORY", "" },
						{ "XDG_STATE_HOME", "/tickprof" },
						{ "HOME", "/.local/state/tickprof" } };
	const char *below = "";

	for (size_t at = 0; (!base || !*base) && at < TKP_COUNT(homes); at++) {
		base = getenv(homes[at][0]);
		below = homes[at][1];
	}
	if (!base || !*base)
		fail_usage("push needs a directory to remember what it has sent: give --state DIR");
	return format_text("%s%s/push-%08" PRIx32, base, below,
			   tkp_crc(destination, strlen(destination)));
}

void outbox_open(struct outbox *outbox, const char *base, const char *destination)
{
	*outbox = (struct outbox){ .path = choose_path(base, destination) };
	outbox->directory = tkp_directory_open(outbox->path);
	if (outbox->directory < 0)
		fail("cannot keep state in %s: %s; choose another directory with --state",
		     outbox->path, strerror(-outbox->directory));
	if (flock(outbox->directory, LOCK_EX | LOCK_NB) != 0)
		fail("another tickprof push is using %s; give this one its own with --state",
		     outbox->path);
	load_progress(outbox);
	tkp_list_directory(outbox->directory, find_request, outbox);
	ARRAY_SORT(&outbox->waiting, by_serial);
}

void outbox_close(struct outbox *outbox)
{
	close(outbox->directory);
	free(outbox->path);
	free(outbox->waiting.items);
	free_marks(&outbox->streams);
	free_marks(&outbox->windows);
}

void outbox_add(struct outbox *outbox, struct request request, const struct message *body)
{
	request.serial = outbox->next_serial++;
	write_file(outbox, name_of(&request).text, body);
	ARRAY_PUSH(&outbox->waiting) = request;
}

void outbox_commit(struct outbox *outbox, uint64_t oldest_ns)
{
	struct message content = { 0 };

	put_varint(&content, PROGRESS_VERSION);
	put_varint(&content, outbox->uploader);
	put_varint(&content, outbox->next_serial);
	put_marks(&content, &outbox->streams, oldest_ns);
	put_marks(&content, &outbox->windows, oldest_ns);
	put_varint(&content, tkp_crc(content.items, content.count));
	if (outbox->changed) {
		write_file(outbox, PROGRESS_DRAFT, &content);
		if (fsync(outbox->directory) != 0 ||
		    renameat(outbox->directory, PROGRESS_DRAFT, outbox->directory, PROGRESS) != 0 ||
		    fsync(outbox->directory) != 0)
			fail("cannot write %s/" PROGRESS ": %s", outbox->path, strerror(errno));
	}
	outbox->changed = false;
	free(content.items);
}

struct message outbox_read(const struct outbox *outbox, const struct request *request)
{
	struct message body = { 0 };

	if (!read_file(outbox, name_of(request).text, &body))
		fail("%s/%s has been removed", outbox->path, name_of(request).text);
	return body;
}

void outbox_remove(const struct outbox *outbox, const struct request *request)
{
	if (unlinkat(outbox->directory, name_of(request).text, 0) != 0)
		fail("cannot remove %s/%s: %s", outbox->path, name_of(request).text,
		     strerror(errno));
}
