/* The modules that are or lately were loaded, each with the time for which it is known to have
 * been. A sample from outside that time gets no name from it. The flusher's alone. */
#ifndef TKP_UNWIND_MODULES_H
#define TKP_UNWIND_MODULES_H

#include "capture/methods.h"
#include "native/loader.h"
#include "unwind/symbols.h"

#define TKP_MODULE_SLOTS ((size_t)2 * TKP_MODULES_MAX)
#define TKP_SYMBOL_BUDGET (32 * TKP_MIB)

struct tkp_module {
	struct tkp_module_facts facts;
	uint32_t serial; /* 0 in a free slot */
	uint64_t from_ns;
	uint64_t until_ns; /* UINT64_MAX while loaded */
	bool listed;
	tickprof_method_id identity; /* its path and build ID */
	int fd;			     /* of the very file that was loaded, or -1 */
	bool symbols_tried;
	struct tkp_symbols symbols;
	struct tkp_image image;
};

struct tkp_modules {
	uint32_t count;
	uint32_t last_serial;
	uint32_t changes;
	size_t symbol_bytes;
	struct tkp_module slots[TKP_MODULE_SLOTS];
};

void tkp_modules_update(struct tkp_modules *modules, const struct tkp_module_list *list,
			uint64_t time_ns);
/* Frees the modules that were gone before the time. */
void tkp_modules_forget(struct tkp_modules *modules, uint64_t before_ns);

static inline bool tkp_module_held(const struct tkp_module *module, uint64_t time_ns)
{
	return module->from_ns <= time_ns && time_ns < module->until_ns;
}

struct tkp_module *tkp_module_at(struct tkp_modules *modules, uint64_t address, uint64_t time_ns);
/* Whether what was just read from its memory can have been its own. */
bool tkp_module_still_there(const struct tkp_module *module);

/* The function that holds `address`. `*start` is its first address if the unwind tables know it,
 * else 0, and is updated. */
tickprof_method_id tkp_module_function(struct tkp_modules *modules, struct tkp_module *module,
				       uint64_t address, uint64_t *start);

#endif
