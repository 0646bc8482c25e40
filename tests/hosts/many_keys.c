/* A program that has made many thread keys before the library loads, and whose thread ends with
 * a collector attached. */
#include <errno.h>
#include <pthread.h>

#include <tickprof/spans.h>

static void make_keys(void)
{
	pthread_key_t key;

	for (int count = 0; count < 40; count++)
		pthread_key_create(&key, NULL);
}

__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = make_keys;

static void *end_while_attached(void *collector)
{
	return tickprof_collector_attach(collector) == 0 ? collector : NULL;
}

int main(void)
{
	struct tickprof_collector *collector;
	pthread_t thread;
	void *attached;

	if (tickprof_collector_create(NULL, &collector) != 0 ||
	    pthread_create(&thread, NULL, end_while_attached, collector) != 0 ||
	    pthread_join(thread, &attached) != 0 || !attached)
		return 2;
	return tickprof_collector_detach(collector) != -EALREADY;
}
