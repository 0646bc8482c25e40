/* A plugin. The tests build it under several names, with and without frames. */
#include <tickprof.h>

#ifndef INSIDE
#define INSIDE inside_plugin
#endif

void plugin_run(void (*work)(void));
int plugin_start(void);

__attribute__((noinline)) static void INSIDE(void (*work)(void))
{
	TICKPROF_SCOPE("plugin_frame");

	work();
	__asm__ volatile("");
}

void plugin_run(void (*work)(void))
{
	INSIDE(work);
	__asm__ volatile("");
}

int plugin_start(void)
{
	return tickprof_start(NULL);
}
