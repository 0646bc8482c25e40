/* A program that is not linked with tickprof: it loads each plugin, runs it on a thread, and
 * unloads it before that thread ends. It prints what starting the plugin's profiler gave. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static char **paths;

static void work(void)
{
	usleep(150000);
}

static void *run_plugins(void *failed)
{
	void *plugins[4] = { 0 };

	for (int at = 0; paths[at]; at++) {
		plugins[at] = dlopen(paths[at], RTLD_NOW);
		if (!plugins[at])
			return failed;
		printf("%d\n", ((int (*)(void))dlsym(plugins[at], "plugin_start"))());
		((void (*)(void (*)(void)))dlsym(plugins[at], "plugin_run"))(work);
	}
	for (int at = 0; plugins[at]; at++)
		dlclose(plugins[at]);
	work();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	void *failed;

	paths = argv + 1;
	return argc > 4 || pthread_create(&thread, NULL, run_plugins, argv) != 0 ||
	       pthread_join(thread, &failed) != 0 || failed;
}
