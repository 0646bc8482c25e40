/* A process that leaves one small profile, and costs little else. */
#include <unistd.h>

#include <tickprof.h>

int main(void)
{
	TICKPROF_SCOPE("job");

	usleep(50000);
	return tickprof_flush() != 0;
}
