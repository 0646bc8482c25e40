/* Prunes DIRECTORY down to BYTES while every mmap fails, and prints how many did. It is linked with
 * the library's sources and --wrap=mmap. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sink/files.h"
#include "sink/prune.h"

static unsigned refusals;

void *refuse_mmap(void) __asm__("__wrap_mmap");

void *refuse_mmap(void)
{
	refusals++;
	errno = ENOMEM;
	return MAP_FAILED;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	tkp_prune(tkp_directory_open(argv[1]), NULL, strtoull(argv[2], NULL, 10));
	printf("%u\n", refusals);
	return 0;
}
