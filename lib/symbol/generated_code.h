/* Code that is in no module: where it is, what it is called, and its bytes. No file is looked for
 * until a stack leads outside the modules. The flusher's alone, but for tkp_generated_code_init().
 */
#ifndef TKP_SYMBOL_GENERATED_CODE_H
#define TKP_SYMBOL_GENERATED_CODE_H

#include "symbol/code_mappings.h"
#include "symbol/map_file.h"
#include "symbol/sites.h"

/* In the order in which they are asked. */
enum tkp_map_source {
	TKP_JITDUMP,
	TKP_PERF_MAP,
	TKP_INHERITED_PERF_MAP, /* the parent's, as it was at the fork */
	TKP_MAP_SOURCES
};

/* Zeroed memory is a new one. */
struct tkp_generated_code {
	struct tkp_other_process
		other; /* set before the first look, in place of the call to init */
	bool has_looked;
	bool has_found;
	uint32_t generation; /* what was read in an earlier one may have changed since */
	uint32_t mappings_generation;
	uint64_t mappings_due_ns;
	struct tkp_code_mappings mappings;
	struct tkp_map_file files[TKP_MAP_SOURCES];
	struct tkp_sites sites;
};

/* A function's code as a jitdump file has it, read by its addresses in memory. */
struct tkp_dumped_code {
	struct tkp_image image;
	uint64_t start;
	uint32_t size; /* 0 if there is none */
	uint32_t offset;
};

struct tkp_generated_function {
	tickprof_method_id method; /* 0 if it has no name */
	struct tkp_interval holds;
	struct tkp_dumped_code code;
};

/* For the thread that starts a run, which in a forked child is soon after the fork. */
void tkp_generated_code_init(struct tkp_generated_code *generated);
/* Starts a generation: reads what the files have gained, and names the sites that it can. Call it
 * after the samples that are about to be unwound were taken. */
void tkp_generated_code_update(struct tkp_generated_code *generated,
			       const struct tkp_image *memory);
/* For an address in no module. False if it is not code, as far as can be told. */
bool tkp_generated_code_find(struct tkp_generated_code *generated, uint64_t address,
			     uint64_t time_ns, struct tkp_generated_function *function);
/* The one function that stands for all code without a name. */
tickprof_method_id tkp_unnamed_code_method(void);
void tkp_generated_code_free(struct tkp_generated_code *generated);

#endif
