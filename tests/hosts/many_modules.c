/* many_modules COUNT [STEP...]: loads ./1.so to ./COUNT.so, copies of plugin.c, and takes the
 * steps. Each step is followed by a flush, so that the profiler has seen it before the next. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tickprof.h>

#define MODULES_MAX 10000

static void *plugins[MODULES_MAX];

static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
		for (volatile int turn = 0; turn < 100000; turn++) {
		}
	}
}

static bool take_step(const char *verb, long number)
{
	char path[32];

	snprintf(path, sizeof path, "./%ld.so", number);
	if (strcmp(verb, "load") == 0)
		return (plugins[number] = dlopen(path, RTLD_NOW)) != NULL;
	if (strcmp(verb, "unload") == 0)
		return dlclose(plugins[number]) == 0;
	if (strcmp(verb, "upgrade") == 0)
		return rename("upgrade.so", path) == 0;
	if (strcmp(verb, "run") != 0)
		return false;
	((void (*)(void (*)(void)))dlsym(plugins[number], "plugin_run"))(work);
	return true;
}

int main(int argc, char **argv)
{
	for (long number = 1; number <= strtol(argv[1], NULL, 10); number++) {
		if (!take_step("load", number))
			return 1;
	}
	if (tickprof_start(NULL) != 0 && !getenv("TICKPROF"))
		return 2;
	for (int at = 2; at + 1 < argc; at += 2) {
		tickprof_flush();
		if (!take_step(argv[at], strtol(argv[at + 1], NULL, 10)))
			return 3;
	}
	return tickprof_stop() != 0;
}
