/* A process that leaves one small profile, and costs little else. */
#include <errno.h>
#include <unistd.h>

#include <tickprof.h>

int main(void)
{
	TICKPROF_SCOPE("job");
	int error;

	usleep(50000);
	while ((error = tickprof_flush()) == -ETIMEDOUT)
		continue;
	return error != 0;
}
