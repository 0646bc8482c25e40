/* The modules that are loaded or recently were, each with the interval in which it is known to have
 * been loaded. A sample from outside that interval gets no name from it. The flusher's alone. */
#ifndef TKP_SYMBOL_MODULES_H
#define TKP_SYMBOL_MODULES_H

#include "os/buffer.h"
#include "symbol/loader.h"
#include "symbol/methods.h"
#include "symbol/symbols.h"

#define TKP_SYMBOL_BUDGET (32 * TKP_MIB)
#define TKP_INDEX_BUDGET (32 * TKP_MIB)

/* A section of unwind tables that has no search table of its own; see unwind/module_index.h. */
struct tkp_section_index {
	struct tkp_image image;	    /* reads `copy`; it must come first */
	struct tkp_buffer_map copy; /* of a section that is not loaded */
	struct tkp_buffer_map entries;
	uint64_t start;
	uint32_t size;
	uint32_t count;
	bool tried;
};

struct tkp_module {
	struct tkp_module_facts facts;
	struct tkp_modules *table;
	const struct tkp_image *memory; /* of the process that it is loaded in */
	uint32_t serial;		/* 0 in a free slot */
	uint64_t from_ns;
	uint64_t until_ns;  /* UINT64_MAX while loaded */
	uint32_t next_free; /* plus one */
	enum {
		TKP_MODULE_UNLISTED, /* not yet seen in the list that is being read */
		TKP_MODULE_LISTED,
		TKP_MODULE_RELISTED, /* described again, so it may have been unloaded meanwhile */
	} listing;

	tickprof_method_id identity; /* its path and build ID */
	uint64_t file_stamp;	     /* identifies the loaded file; 0 if it cannot be opened */
	int fd;			     /* of that file if it is kept open, or -1 */
	bool file_lacks_symbols;     /* or they do not fit */
	bool symbols_tried;
	struct tkp_symbols symbols; /* from the file if it has a stamp and any, else from memory */
	struct tkp_section_index eh_frame;
	struct tkp_section_index debug_frame;
};

struct tkp_module_range {
	uint64_t start;
	uint64_t max_end; /* of this range and all that start lower */
	uint32_t slot;
};

/* Zeroed memory is an empty table. An update may move the slots. */
struct tkp_modules {
	const struct tkp_image *memory; /* set before the first update */
	/* Likewise, for another process: a new descriptor of the module's file, or -1. */
	int (*open_file)(const struct tkp_module *module);
	struct tkp_module *slots;
	/* One for each slot in use, highest first, since new mappings tend to be the lowest. Those
	 * of unloaded modules may overlap others. They share the slots' mapping. */
	struct tkp_module_range *ranges;
	uint32_t capacity;
	uint32_t count; /* of slots, the free ones too */
	uint32_t range_count;
	uint32_t first_free; /* plus one */
	bool max_ends_valid;
	bool in_list; /* its last piece is yet to come */
	uint32_t unloaded;
	uint32_t last_serial;
	uint32_t changes;

	uint32_t open_files;
	uint32_t open_files_max; /* 0 until it is known */
	size_t symbol_bytes;
	size_t index_bytes;
};

void tkp_modules_update(struct tkp_modules *modules, const struct tkp_module_list *list,
			uint64_t time_ns);
/* In place of those lists, for a caller that learns of each change in turn with the samples. */
void tkp_modules_load(struct tkp_modules *modules, const struct tkp_module_facts *facts);
void tkp_modules_unload(struct tkp_modules *modules, uint64_t code_start);
/* Frees the modules that were gone before the time. */
void tkp_modules_forget(struct tkp_modules *modules, uint64_t before_ns);
void tkp_modules_free(struct tkp_modules *modules);

void tkp_module_drop_index(struct tkp_module *module, struct tkp_section_index *index);

static inline bool tkp_module_held(const struct tkp_module *module, uint64_t time_ns)
{
	return module->from_ns <= time_ns && time_ns < module->until_ns;
}

struct tkp_module *tkp_module_at(struct tkp_modules *modules, uint64_t address, uint64_t time_ns);
/* The loaded one whose variables lie at the address, or NULL. */
struct tkp_module *tkp_module_with_data_at(struct tkp_modules *modules, uint64_t address);

#endif
