/* Preloaded: sets the real-time clock back an hour while a file named "step" exists. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	if (clock == CLOCK_REALTIME && access("step", F_OK) == 0)
		time->tv_sec -= 3600;
	return result;
}
