/* For heap.py: for each line of input, that many pairs of malloc and free, of 16 to 128 bytes. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	char line[32];

	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
		for (size_t left = strtoul(line, NULL, 10); left > 0; left--) {
			void *block = malloc(16 + left % 8 * 16);

			__asm__ volatile("" : "+r"(block));
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the asm keeps it */
			free(block);
		}
	}
	return 0;
}
