#include "os/sys.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>

pid_t tkp_gettid(void)
{
	return (pid_t)TKP_SYS(SYS_gettid);
}

pid_t tkp_getpid(void)
{
	return (pid_t)TKP_SYS(SYS_getpid);
}

/* Distinct across processes and machines; not for secrets. */
uint64_t tkp_random(void)
{
	uint64_t value = 0;

	TKP_SYS(SYS_getrandom, &value, sizeof value, GRND_NONBLOCK);
	return tkp_mix(tkp_mix(value ^ tkp_real_ns()) ^ (uint64_t)tkp_getpid());
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * TKP_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return nanoseconds(time);
}

uint64_t tkp_now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t tkp_real_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t tkp_process_cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static bool read_thread_clock(clockid_t clock, uint64_t *ns)
{
	struct timespec time;

	if (TKP_SYS(SYS_clock_gettime, clock, &time) < 0)
		return false;
	*ns = nanoseconds(time);
	return true;
}

bool tkp_thread_cpu_ns(pid_t tid, uint64_t *ns)
{
	return read_thread_clock(tkp_thread_clock(tid), ns);
}

bool tkp_thread_tick_ns(pid_t tid, uint64_t *ns)
{
	return read_thread_clock(tkp_thread_tick_clock(tid), ns);
}

uint64_t tkp_thread_tcb_addr(pid_t tid)
{
	uint64_t robust_list = 0;
	size_t size;

	TKP_SYS(SYS_get_robust_list, tid, &robust_list, &size);
	return robust_list;
}

/* A lone page is about to be used. Left to faults, a read before the first write would take two,
 * and the second interrupts the CPUs of the other threads. */
void *tkp_map(size_t size)
{
	bool is_one_page = size <= (size_t)getpagesize();
	void *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (is_one_page ? MAP_POPULATE : 0),
		     -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	/* One touched byte must not cost a huge page. */
	if (!is_one_page)
		TKP_SYS(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
	return memory;
}

void *tkp_map_uninherited(size_t size)
{
	void *memory = tkp_map(size);

	if (memory)
		TKP_SYS(SYS_madvise, memory, size, MADV_DONTFORK);
	return memory;
}

void tkp_unmap(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

int tkp_open_at(int directory, const char *path, int flags)
{
	return (int)TKP_SYS(SYS_openat, directory, path, flags | O_CLOEXEC, 0600);
}

void tkp_close(int fd)
{
	if (fd >= 0)
		TKP_SYS(SYS_close, fd);
}

int tkp_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		long written = TKP_SYS(SYS_write, fd, next, size);

		if (written == -EINTR)
			continue;
		if (written <= 0)
			return written ? (int)written : -EIO;
		next += written;
		size -= (size_t)written;
	}
	return 0;
}

long tkp_read_text(int fd, char *text, size_t size)
{
	long length = TKP_SYS(SYS_pread64, fd, text, size - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return length;
}

long tkp_read_and_close(int fd, char *text, size_t size)
{
	long length = fd < 0 ? fd : tkp_read_text(fd, text, size);

	if (fd < 0)
		text[0] = '\0';
	tkp_close(fd);
	return length;
}

long tkp_read_file(const char *path, char *text, size_t size)
{
	return tkp_read_and_close(tkp_open_at(AT_FDCWD, path, O_RDONLY), text, size);
}

int tkp_list_directory(int fd, void (*visit)(void *context, const char *name), void *context)
{
	_Alignas(struct dirent64) char entries[8192] = { 0 };
	long size;

	TKP_SYS(SYS_lseek, fd, 0, SEEK_SET);
	while ((size = TKP_SYS(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			visit(context, entry->d_name);
			at += entry->d_reclen;
		}
	}
	return (int)size;
}

void tkp_read_lines(int fd, void (*visit)(void *context, const char *line), void *context)
{
	char buffer[8 * TKP_KIB];
	size_t kept = 0;
	long got;

	while ((got = TKP_SYS(SYS_read, fd, buffer + kept, sizeof buffer - kept)) > 0) {
		char *end = buffer + kept + got;
		char *line = buffer;

		for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
		     line = newline + 1) {
			*newline = '\0';
			visit(context, line);
		}
		kept = (size_t)(end - line) % sizeof buffer;
		memmove(buffer, line, kept);
	}
}
