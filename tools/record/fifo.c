/* Any user may write to the FIFO, since programs drop their privileges. What keeps strangers out
 * is its random name, in a directory that they cannot list. */
#include "record/fifo.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/brief_file.h"

#define PREFIX "tickprof: "
/* The library's lines are shorter. The rest of a longer one is dropped. */
#define LINE_BYTES_MAX 1024

_Static_assert(TKP_BRIEF_LINE_MAX <= LINE_BYTES_MAX, "no note is cut");

static struct {
	int fd;
	char *directory;
	char *path;
	struct notices *notices;
	char line[LINE_BYTES_MAX + 1];
	size_t length;
} fifo = { .fd = -1 };

static void remove_fifo(void)
{
	if (fifo.path)
		unlink(fifo.path);
	if (fifo.directory)
		rmdir(fifo.directory);
	free(fifo.path);
	free(fifo.directory);
	fifo.path = fifo.directory = NULL;
}

static char *make_directory(const char *parent)
{
	char *absolute = realpath(parent, NULL);
	char *directory = absolute ? format_text("%s/.tickprof-XXXXXX", absolute) : NULL;

	free(absolute);
	if (directory && mkdtemp(directory))
		return directory;
	free(directory);
	return NULL;
}

/* We are a writer too, so that poll() reports no hang-up while no process has it open. The
 * descriptor stays clear of a closed standard error, where our own messages go. */
static int open_both_ends(const char *path)
{
	int first = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	int fd = first >= 0 ? fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (first >= 0)
		close(first);
	return fd;
}

static bool make_fifo(const char *parent)
{
	uint64_t name[2];

	fifo.directory = make_directory(parent);
	if (fifo.directory && getrandom(name, sizeof name, 0) == sizeof name) {
		fifo.path = format_text("%s/%016" PRIx64 "%016" PRIx64, fifo.directory, name[0],
					name[1]);
		if (mkfifo(fifo.path, 0600) == 0 && chmod(fifo.path, 0622) == 0 &&
		    chmod(fifo.directory, 0711) == 0)
			fifo.fd = open_both_ends(fifo.path);
	}
	if (fifo.fd < 0)
		remove_fifo();
	return fifo.fd >= 0;
}

int fifo_open(const char *fallback, struct notices *notices)
{
	const char *temporary = getenv("TMPDIR");

	fifo.notices = notices;
	atexit(remove_fifo);
	if (!make_fifo(temporary && *temporary ? temporary : "/tmp") && fallback)
		make_fifo(fallback);
	setenv("TICKPROF_RECORDER", fifo.path ? fifo.path : "/dev/null", 1);
	return fifo.fd;
}

/* Splits "SERVICE[PID]: TEXT" in place, and returns the text. Any other line is all text. */
static char *split_origin(char *line, struct notice_origin *origin)
{
	for (char *bracket = line; (bracket = strchr(bracket, '[')); bracket++) {
		char *end;
		unsigned long pid = strtoul(bracket + 1, &end, 10);

		if (isdigit((unsigned char)bracket[1]) && pid > 0 && pid <= UINT32_MAX &&
		    strncmp(end, "]: ", 3) == 0) {
			*bracket = '\0';
			origin->service = line;
			origin->pid = (uint32_t)pid;
			return end + 3;
		}
	}
	return line;
}

static void end_line(void)
{
	struct notice_origin origin = { .host = "" };
	char *text = fifo.line;
	struct tkp_brief_note note;

	fifo.line[fifo.length] = '\0';
	fifo.length = 0;
	if (tkp_brief_decode(text, &note) && brief_file_add(&note))
		return;
	if (strncmp(text, PREFIX, strlen(PREFIX)) == 0)
		text = split_origin(text + strlen(PREFIX), &origin);
	notices_add(fifo.notices, text, origin);
}

static void take_bytes(const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		if (bytes[at] == '\n')
			end_line();
		else if (fifo.length < LINE_BYTES_MAX)
			fifo.line[fifo.length++] = (char)(bytes[at] ? bytes[at] : '?');
	}
}

/* Only what is there now is read, so that a writer that never stops cannot hold us. */
bool fifo_drain(void)
{
	char bytes[16384];
	int waiting = 0;
	bool is_little;
	ssize_t size;

	ioctl(fifo.fd, FIONREAD, &waiting);
	is_little = waiting > 0 && waiting < (int)sizeof bytes;
	for (; waiting > 0 && (size = read(fifo.fd, bytes, sizeof bytes)) > 0; waiting -= (int)size)
		take_bytes(bytes, (size_t)size);
	return is_little;
}

void fifo_close(void)
{
	if (fifo.fd < 0)
		return;
	remove_fifo();
	fifo_drain();
	end_line();
	close(fifo.fd);
	fifo.fd = -1;
}
