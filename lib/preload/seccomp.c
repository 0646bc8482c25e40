/* Tells the library that the host is about to filter its own system calls. Such a filter may kill
 * the process for those of our signal handler. */
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/wrapper.h"
#include "source/preload_hooks.h"

/* libseccomp installs its filter without libc, but gives up new privileges first. */
WRAPPER(int, prctl, (int option, ...))
{
	unsigned long words[4];
	va_list list;

	va_start(list, option);
	for (int at = 0; at < 4; at++)
		words[at] = va_arg(list, unsigned long);
	va_end(list);
	if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) {
		tickprof_preload_finish_start();
		tickprof_preload_before_filter();
	}
	/* An allocator may call this while it starts, when dlsym() cannot be called. */
	if (!next_prctl)
		return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
	return next_prctl(option, words[0], words[1], words[2], words[3]);
}
