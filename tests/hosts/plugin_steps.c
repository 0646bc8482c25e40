/* plugin_steps STEP...: takes the steps with builds of plugin.c. A flush comes before each step, so
 * that the profiler has seen the last one.
 *
 *   start | load PATH | isolate PATH | run | unload | delete PATH | move FROM TO | churn PATH */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <tickprof.h>

static void *plugins[16]; /* a stack: `run` and `unload` are for the last */
static size_t count;

static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
		for (volatile int turn = 0; turn < 100000; turn++) {
		}
	}
}

static bool churn(const char *path)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
		void *plugin = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);

		if (!plugin || dlclose(plugin) != 0)
			return false;
	}
	return true;
}

/* Moves `*words` to the step's last word. */
__attribute__((noinline)) static bool take_step(char ***words)
{
	const char *verb = **words;
	const char *path;

	if (strcmp(verb, "start") == 0)
		return tickprof_start(NULL) == 0;
	if (strcmp(verb, "unload") == 0)
		return dlclose(plugins[--count]) == 0;
	if (strcmp(verb, "run") == 0) {
		((void (*)(void (*)(void)))dlsym(plugins[count - 1], "plugin_run"))(work);
		return true;
	}
	path = *++*words;
	if (strcmp(verb, "load") == 0)
		return (plugins[count++] = dlopen(path, RTLD_NOW)) != NULL;
	if (strcmp(verb, "isolate") == 0)
		return (plugins[count++] = dlmopen(LM_ID_NEWLM, path, RTLD_NOW)) != NULL;
	if (strcmp(verb, "churn") == 0)
		return churn(path);
	if (strcmp(verb, "delete") == 0)
		return remove(path) == 0;
	return strcmp(verb, "move") == 0 && rename(path, *++*words) == 0;
}

int main(int argc, char **argv)
{
	for (char **words = argv + 1; words < argv + argc; words++) {
		tickprof_flush();
		if (!take_step(&words))
			return 1;
	}
	return tickprof_stop() != 0;
}
