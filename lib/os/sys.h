/* System calls. Raw calls are not cancellation points, and bypass whatever the host has interposed.
 * Failures are -errno. errno itself is clobbered, so every entry point of the library begins with
 * TKP_KEEP_ERRNO. */
#ifndef TKP_OS_SYS_H
#define TKP_OS_SYS_H

#include <errno.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#include "os/sanitizers.h"
#include "util/util.h"

static inline long tkp_sys_result(long result)
{
	return result == -1 ? -errno : result;
}

#define TKP_SYS_(number, a, b, c, d, e, f, ...)                                                    \
	tkp_sys_result(                                                                            \
		syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)))
#define TKP_SYS(...) TKP_SYS_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline int tkp_enter_library(void)
{
	tkp_msan_ignore(true);
	return errno;
}

static inline void tkp_leave_library(const int *saved)
{
	tkp_msan_ignore(false);
	errno = *saved;
}

#define TKP_KEEP_ERRNO()                                                                           \
	const int host_errno __attribute__((cleanup(tkp_leave_library), unused)) =                 \
		tkp_enter_library()

#define TKP_PROGRAM_LINK "/proc/thread-self/exe"

pid_t tkp_gettid(void);
pid_t tkp_getpid(void);
uint64_t tkp_random(void);

static inline struct timespec tkp_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / TKP_SECOND), (long)(ns % TKP_SECOND) };
}

/* The kernel's name for a thread's CPU clock. */
static inline clockid_t tkp_thread_clock(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | 6);
}

/* And for its profiling clock, which counts the kernel's ticks that found it on a CPU. */
static inline clockid_t tkp_thread_tick_clock(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | 4);
}

/* An address in the thread's struct pthread, which glibc puts at the top of its stack; or 0. */
uint64_t tkp_thread_tcb_addr(pid_t tid);

uint64_t tkp_now_ns(void);
uint64_t tkp_real_ns(void);
uint64_t tkp_process_cpu_ns(void);
/* The CPU clock of one of this process's threads (0: the caller). False once it has ended. */
bool tkp_thread_cpu_ns(pid_t tid, uint64_t *ns);
bool tkp_thread_tick_ns(pid_t tid, uint64_t *ns);

/* Zeroed pages that cost nothing until touched, or NULL. */
void *tkp_map(size_t size);
/* Like tkp_map(), but not inherited across fork. For memory that our threads may replace at any
 * moment, so that a child could not tell what to unmap. */
void *tkp_map_uninherited(size_t size);
void tkp_unmap(void *memory, size_t size);

/* Opens with O_CLOEXEC. Files are created private to their user. */
int tkp_open_at(int directory, const char *path, int flags);
void tkp_close(int fd);
int tkp_write_all(int fd, const void *data, size_t size);
/* Reads from the start of a small file and ends the text with a NUL. Returns its length. */
long tkp_read_text(int fd, char *text, size_t size);
/* The same, where `fd` may be the -errno of the call that opened it. */
long tkp_read_and_close(int fd, char *text, size_t size);
long tkp_read_file(const char *path, char *text, size_t size);
/* Calls `visit` with each line, without its end. Lines of over 8 KiB lose their beginning. */
void tkp_read_lines(int fd, void (*visit)(void *context, const char *line), void *context);
/* Calls `visit` with each name in an open directory. */
int tkp_list_directory(int fd, void (*visit)(void *context, const char *name), void *context);

#endif
