/* A library that allocates while it is loaded, and frees what its host allocated. */
#include <stdlib.h>

void plugin_free(void *block);

void *plugin_block;

__attribute__((constructor)) static void plugin_loads(void)
{
	plugin_block = malloc(65536);
}

void plugin_free(void *block)
{
	free(block);
}
