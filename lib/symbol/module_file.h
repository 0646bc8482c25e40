/* A module's file, and the names in it. The files of the first few modules are kept open, so that
 * an upgrade or a chroot cannot put them out of reach. The others are opened for each new address,
 * and once such a file has changed, the exported symbols in memory are used instead. The flusher's
 * alone. */
#ifndef TKP_SYMBOL_MODULE_FILE_H
#define TKP_SYMBOL_MODULE_FILE_H

#include "symbol/modules.h"

/* Finds the file of a new module, and sets its identity. */
void tkp_module_open(struct tkp_modules *modules, struct tkp_module *module);
void tkp_module_close(struct tkp_modules *modules, struct tkp_module *module);

/* A descriptor of the loaded file, or -1. It must be returned. */
int tkp_module_borrow_file(struct tkp_module *module);
void tkp_module_return_file(const struct tkp_module *module, int fd);
/* A file can be overwritten in place, so this must hold after reading from it. */
bool tkp_module_file_unchanged(const struct tkp_module *module, int fd);

/* Whether the module is still mapped, so that what was just read from its memory is valid. */
bool tkp_module_still_there(const struct tkp_module *module);

/* The function that holds `address`. `*start` is its first address if the unwind tables know it,
 * else 0, and is updated. */
tickprof_method_id tkp_module_function(struct tkp_modules *modules, struct tkp_module *module,
				       uint64_t address, uint64_t *start);

#endif
