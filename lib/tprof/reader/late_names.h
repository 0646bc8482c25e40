/* A site in generated code may be named in any later chunk of its run, even in another file. So the
 * first stack that has a site makes the reader search all definitions for such names. */
#ifndef TKP_TPROF_READER_LATE_NAMES_H
#define TKP_TPROF_READER_LATE_NAMES_H

#include <pthread.h>
#include <stdbool.h>

#include <tickprof/reader.h>

struct tkp_catalog;
struct tkp_named_site;

struct tkp_late_names {
	pthread_mutex_t lock; /* over the rest, since streams may be read by several threads */
	bool has_searched;
	struct tkp_named_site *slots; /* a hash table with linear probing */
	size_t capacity;
	size_t count;
	size_t memory;
};

/* Sets `*name`, to NULL if the site has none. It lasts as long as the catalog. Returns 0 or
 * -ENOMEM.
 */
int tkp_late_name_find(struct tkp_catalog *catalog, const struct tickprof_process *process,
		       uint32_t site, const char **name);
void tkp_late_names_free(struct tkp_late_names *names);

#endif
