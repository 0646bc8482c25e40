/* What the code itself says of an address, for frames without tables. Generated code comes and goes
 * unannounced, so an entry is checked against the code once in each generation. The flusher's
 * alone. */
#ifndef TKP_UNWIND_CODE_CACHE_H
#define TKP_UNWIND_CODE_CACHE_H

#include "symbol/generated_code.h"
#include "symbol/modules.h"
#include "unwind/code_scan.h"

struct tkp_code_facts {
	uint64_t pc;
	bool in_call; /* `pc` is a return address */
	bool follows_call;
	bool has_layout;
	bool is_complete; /* with the layout and the name */
	uint32_t generation;
	struct tkp_interval holds;
	uint64_t code_hash;
	struct tkp_frame_layout layout;
	/* Outside the modules: the same code's address in one, or else its name and site. */
	uint64_t alias;
	tickprof_method_id method;
	uint32_t site;
};

/* Zeroed memory is an empty cache. */
struct tkp_code_cache {
	struct tkp_buffer_map entries;
	unsigned misses;
	struct tkp_generated_code generated;
};

struct tkp_code_query {
	uint64_t pc;
	uint64_t time_ns;
	bool in_call;
	uint64_t *work; /* as for tkp_code_scan(); NULL if the layout and the name are not wanted */
};

/* NULL if the address is not known to have been code at the time. Valid until the next call. */
const struct tkp_code_facts *tkp_code_facts_at(struct tkp_code_cache *cache,
					       struct tkp_modules *modules,
					       const struct tkp_code_query *query);
void tkp_code_cache_free(struct tkp_code_cache *cache);

#endif
