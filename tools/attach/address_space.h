/* Another process's memory and modules. What a module's file has is read from there, which works
 * after the process has ended, and where Linux hides its memory. */
#ifndef TOOL_ATTACH_ADDRESS_SPACE_H
#define TOOL_ATTACH_ADDRESS_SPACE_H

#include "attach/object_file.h"
#include "symbol/modules.h"

#define SEGMENTS_MAX 12

struct loaded_module {
	struct tkp_module_facts facts;
	int fd; /* of its file, or -1 */
	uint64_t inode;
	uint64_t stamp;
	size_t segment_count;
	ElfW(Phdr) segments[SEGMENTS_MAX];
};

struct address_space {
	struct tkp_image image; /* it must come first */
	pid_t tid;		/* of any live thread, or 0 once the memory has gone */
	struct file_routes routes;
	struct tkp_modules *modules;
	ARRAY(struct loaded_module) loaded;
	size_t known; /* those from here on are not in `modules` yet */
};

/* `parent` may be NULL. */
void address_space_open(struct address_space *space, pid_t pid, struct tkp_modules *modules,
			const struct address_space *parent);
/* For a forked child. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);
void address_space_map(struct address_space *space, const struct tkp_code_mapping *mapping);
/* Adds the mappings that procfs lists. */
void address_space_list(struct address_space *space);
/* Before each use of `modules`. A process without a sample is so spared the work. */
void address_space_publish(struct address_space *space);
/* From the memory itself. Returns how many bytes it got, or -errno. */
long address_space_read(const struct address_space *space, void *to, uint64_t address, size_t size);
void address_space_close(struct address_space *space);

#endif
