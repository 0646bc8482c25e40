/* The tables that a stream's chunks build up. A number that was never defined, because its chunk
 * was damaged, gives a stand-in. */
#ifndef TKP_TPROF_READER_DEFINITIONS_H
#define TKP_TPROF_READER_DEFINITIONS_H

#include <tickprof/reader.h>

#include "tprof/format.h"
#include "tprof/wire.h"

#define TKP_PAGE_IDS 1024

enum tkp_table {
	TKP_THREADS,
	TKP_FUNCTIONS,
	TKP_STACKS,
	TKP_LABEL_SETS,
	TKP_MODULES,
	TKP_EVENT_KINDS,
	TKP_TABLES
};

struct tkp_thread_definition {
	struct tickprof_thread public;
	struct tkp_sample_context context; /* valid while context_record is the current one */
	uint64_t context_record;
	struct tickprof_stack *stack;
	struct tickprof_label_set *labels;
};

struct tkp_block;
struct tkp_catalog;

struct tkp_definitions {
	struct tkp_catalog *catalog;
	struct tickprof_process process;
	struct {
		void ***pages;
		size_t page_count;
	} tables[TKP_TABLES];
	struct tkp_thread_definition unknown_thread;
	struct tickprof_function unknown_function;
	struct tickprof_stack unknown_stack;
	struct tickprof_label_set no_labels;
	struct tickprof_module unknown_module;

	struct tkp_block *blocks;
	char *spare;
	size_t spare_size;
	size_t memory;
	int error;
};

void tkp_definitions_init(struct tkp_definitions *definitions, struct tkp_catalog *catalog);
/* Returns 0; -EBADMSG or -E2BIG, with the records before the bad one taken in; or -ENOMEM. */
int tkp_definitions_read(struct tkp_definitions *definitions, struct tkp_input section);
void tkp_definitions_free(struct tkp_definitions *definitions);

static inline void *tkp_defined(const struct tkp_definitions *definitions, enum tkp_table table,
				uint64_t id, void *stand_in)
{
	void **page = id / TKP_PAGE_IDS < definitions->tables[table].page_count
			      ? definitions->tables[table].pages[id / TKP_PAGE_IDS]
			      : NULL;

	return page && page[id % TKP_PAGE_IDS] ? page[id % TKP_PAGE_IDS] : stand_in;
}

#endif
