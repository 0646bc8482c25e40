/* Each pass over the directory adds up the files' blocks and selects the oldest in a bounded heap.
 * The first heap is on the stack. Later ones are mapped, each at least four times the last, so
 * memory is in proportion to the files that have to go. */
#include "sink/prune.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/sys.h"
#include "sink/files.h"
#include "tprof/format.h"
#include "util/sort.h"

#define STACK_CANDIDATES 32
/* If the heap cannot grow, each pass removes few files. After this many passes the rest are left
 * for the next scan. */
#define PASSES_MAX 16
/* Longer than any name that tkp_file_create() makes. */
#define NAME_SIZE 128
/* An empty file may be one that its writer has yet to lock, until it is this old. */
#define UNLOCKED_GRACE_NS (60 * TKP_SECOND)

/* The expected number of scans while the cap's worth of blocks is written. The chance of no scan
 * within the sixteenth that tkp_prune_target() leaves free is e^-8. */
#define SCANS_PER_CAP 128
/* A directory whose own size is at most this is cheap to scan: it holds up to some 70 of our names
 * on ext4, or 200 on tmpfs. */
#define SMALL_DIRECTORY (4 * TKP_KIB)
#define DIRECTORY_ENTRY_MAX 256

struct candidate {
	uint64_t modified_ns;
	uint64_t disk_bytes;
	bool empty;
	char name[NAME_SIZE];
};

struct scan {
	int directory;
	uid_t user;
	char stem[TKP_STEM_SIZE];
	uint64_t files;
	uint64_t disk_bytes;
	struct candidate last_tried;
	/* The oldest files after last_tried. Once it is full, a heap with the newest on top. */
	struct candidate *oldest;
	size_t count;
	size_t capacity;
};

static bool is_older(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;

	return a->modified_ns != b->modified_ns ? a->modified_ns < b->modified_ns
						: strverscmp(a->name, b->name) < 0;
}

static void sift(struct scan *scan, size_t count, size_t hole, struct candidate file)
{
	tkp_sift((char *)scan->oldest, count, sizeof file, is_older, hole, &file);
}

static void make_heap(struct scan *scan)
{
	for (size_t at = scan->count / 2; at-- > 0;)
		sift(scan, scan->count, at, scan->oldest[at]);
}

/* The candidates are too large for tkp_sort(). */
static void sort_oldest_first(struct scan *scan)
{
	make_heap(scan);
	for (size_t count = scan->count; count-- > 1;) {
		struct candidate displaced = scan->oldest[count];

		scan->oldest[count] = scan->oldest[0];
		sift(scan, count, 0, displaced);
	}
}

static void scan_file(void *context, const char *name)
{
	struct scan *scan = context;
	struct candidate file;
	struct stat status;

	if (strlen(name) >= NAME_SIZE || !tkp_file_name_matches(name, scan->stem) ||
	    TKP_SYS(SYS_newfstatat, scan->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || status.st_uid != scan->user)
		return;
	tkp_text_copy(file.name, sizeof file.name, name);
	file.modified_ns =
		(uint64_t)status.st_mtim.tv_sec * TKP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
	file.disk_bytes = tkp_max((uint64_t)status.st_blocks * S_BLKSIZE, TKP_DISK_BLOCK);
	file.empty = status.st_size == 0;
	scan->files++;
	scan->disk_bytes += file.disk_bytes;
	if (!is_older(&scan->last_tried, &file))
		return;
	if (scan->count < scan->capacity) {
		scan->oldest[scan->count++] = file;
		if (scan->count == scan->capacity)
			make_heap(scan);
	} else if (is_older(&file, &scan->oldest[0])) {
		sift(scan, scan->count, 0, file);
	}
}

static bool starts_with_marker(int fd)
{
	char start[TKP_MARKER_SIZE + 1];

	return tkp_read_text(fd, start, sizeof start) == TKP_MARKER_SIZE &&
	       memcmp(start, TKP_MARKER, TKP_MARKER_SIZE) == 0;
}

/* True if the file is gone. Another process may be pruning the same files. */
static bool remove_if_finished(int directory, const struct candidate *file)
{
	long result = -EBUSY;
	int fd;

	if (file->empty && tkp_sat_sub(tkp_real_ns(), file->modified_ns) < UNLOCKED_GRACE_NS)
		return false;
	fd = tkp_open_at(directory, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return fd == -ENOENT;
	if ((file->empty || starts_with_marker(fd)) &&
	    TKP_SYS(SYS_flock, fd, LOCK_SH | LOCK_NB) != -EWOULDBLOCK)
		result = TKP_SYS(SYS_unlinkat, directory, file->name, 0);
	tkp_close(fd);
	return result == 0 || result == -ENOENT;
}

/* True if another pass is needed, and could remove more. */
static bool prune_once(struct scan *scan, uint64_t keep_bytes)
{
	scan->files = scan->disk_bytes = scan->count = 0;
	tkp_list_directory(scan->directory, scan_file, scan);
	sort_oldest_first(scan);
	for (size_t at = 0; at < scan->count && scan->disk_bytes > keep_bytes; at++) {
		scan->last_tried = scan->oldest[at];
		if (remove_if_finished(scan->directory, &scan->last_tried))
			scan->disk_bytes -= scan->last_tried.disk_bytes;
	}
	return scan->disk_bytes > keep_bytes && scan->count == scan->capacity;
}

static void release_heap(struct scan *scan)
{
	if (scan->capacity > STACK_CANDIDATES)
		tkp_unmap(scan->oldest, scan->capacity * sizeof *scan->oldest);
}

/* Grows the heap to twice the number of average files that must be removed. Without memory, a
 * smaller heap is used. */
static void grow_heap(struct scan *scan, uint64_t keep_bytes)
{
	uint64_t surplus =
		tkp_mul_div(scan->files, scan->disk_bytes - keep_bytes, scan->disk_bytes);
	size_t capacity = tkp_min(tkp_max(2 * surplus, 4 * scan->capacity), scan->files);

	for (; capacity > scan->capacity; capacity /= 2) {
		struct candidate *larger = tkp_map(capacity * sizeof *larger);

		if (larger) {
			release_heap(scan);
			scan->oldest = larger;
			scan->capacity = capacity;
			return;
		}
	}
}

void tkp_prune(int directory, const char *service, uint64_t keep_bytes)
{
	struct candidate on_stack[STACK_CANDIDATES];
	struct scan scan = {
		.directory = directory,
		.user = (uid_t)TKP_SYS(SYS_geteuid),
		.oldest = on_stack,
		.capacity = STACK_CANDIDATES,
	};

	if (service)
		tkp_file_stem(service, scan.stem);
	for (unsigned pass = 1; prune_once(&scan, keep_bytes) && pass < PASSES_MAX; pass++)
		grow_heap(&scan, keep_bytes);
	release_heap(&scan);
}

void tkp_prune_for_new_file(int directory, const char *service, uint64_t cap, uint64_t file_bytes)
{
	struct stat status = { 0 };
	uint64_t size;

	if (cap >= TKP_DISK_UNLIMITED)
		return;
	TKP_SYS(SYS_fstat, directory, &status);
	size = (uint64_t)status.st_size;
	if (size <= SMALL_DIRECTORY || size / DIRECTORY_ENTRY_MAX > cap / TKP_DISK_BLOCK)
		tkp_prune(directory, service, tkp_min(cap - file_bytes, tkp_prune_target(cap)));
}

bool tkp_prune_is_due(uint64_t cap, uint64_t growth)
{
	return growth > 0 && cap < TKP_DISK_UNLIMITED &&
	       tkp_random() % cap < growth * SCANS_PER_CAP;
}
