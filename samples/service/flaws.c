#include "flaws.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tickprof.h>

#define SESSION_SIZE 1024

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;
static void *_Atomic last_session;

static void rebuild_index(void)
{
	TICKPROF_FUNCTION();

	for (volatile unsigned step = 0, hash = 1; step < 8000000; step++)
		hash = hash * 31 + step;
}

/* It stands for reading a file while holding the lock that every request needs. */
static void reload_settings(void)
{
	TICKPROF_FUNCTION();

	pthread_mutex_lock(&settings_lock);
	usleep(15000);
	pthread_mutex_unlock(&settings_lock);
}

static void read_settings(void)
{
	TICKPROF_FUNCTION();

	pthread_mutex_lock(&settings_lock);
	pthread_mutex_unlock(&settings_lock);
}

/* The one before is never freed. */
static void remember_session(void)
{
	TICKPROF_FUNCTION();
	void *session = malloc(SESSION_SIZE);

	last_session = session ? memset(session, 1, SESSION_SIZE) : NULL;
}

void flaws_on_request(void)
{
	static atomic_uint requests;
	unsigned number = requests++;

	read_settings();
	remember_session();
	if (number % 1000 == 500)
		rebuild_index();
	if (number % 1000 == 999)
		reload_settings();
}
