/* The smallest profiled program.
 *
 *   cc hello.c $(pkg-config --cflags --libs tickprof) -o hello
 *   TICKPROF=1 ./hello
 *   tickprof report
 */
#include <stdio.h>
#include <unistd.h>

#include <tickprof.h>

static unsigned compute(void)
{
	TICKPROF_FUNCTION();
	volatile unsigned sum = 0;

	for (unsigned i = 0; i < 10000000; i++)
		sum += i;
	return sum;
}

int main(void)
{
	TICKPROF_FUNCTION();
	unsigned total = 0;

	for (int round = 0; round < 100; round++) {
		total += compute();

		TICKPROF_SCOPE("rest");
		usleep(5000);
	}
	printf("%u\n", total);
	return 0;
}
