#include "unwind/module_index.h"

#include "runtime/log.h"
#include "symbol/module_file.h"
#include "symbol/sections.h"
#include "unwind/fde_scan.h"

#define DEBUG_FRAME_KEY (UINT32_C(1) << 31) /* above any module's serial number */

static const char *const section_names[] = {
	[TKP_EH_FRAME] = ".eh_frame",
	[TKP_DEBUG_FRAME] = ".debug_frame",
};

static size_t read_copy(const struct tkp_image *image, uint64_t offset, void *to, size_t size)
{
	const struct tkp_section_index *index = (const struct tkp_section_index *)image;

	size = tkp_min(size, tkp_sat_sub(index->size, offset));
	if (size > 0)
		memcpy(to, (const char *)index->copy.base + offset, size);
	return size;
}

struct tkp_tables tkp_module_tables(struct tkp_block_cache *cache, const struct tkp_module *module,
				    enum tkp_frame_format format)
{
	if (format == TKP_EH_FRAME)
		return (struct tkp_tables){ cache, module->memory, module->serial };
	return (struct tkp_tables){ cache, &module->debug_frame.image,
				    module->serial | DEBUG_FRAME_KEY };
}

static void say_unused(const struct tkp_module *module, enum tkp_frame_format format,
		       const char *reason)
{
	tkp_log("stacks may be cut short in %s, since its %s %s",
		tkp_method_get(module->identity)->key.name, section_names[format], reason);
}

static bool reserve(struct tkp_module *module, enum tkp_frame_format format,
		    struct tkp_buffer_map *buffer, uint64_t size)
{
	if (size > tkp_sat_sub(TKP_INDEX_BUDGET, module->table->index_bytes) ||
	    !tkp_reserve(buffer, size)) {
		say_unused(module, format, "does not fit in the memory for unwind tables");
		return false;
	}
	module->table->index_bytes += buffer->size;
	return true;
}

static bool locate_eh_frame(struct tkp_module *module, const Elf64_Shdr *section)
{
	module->eh_frame.start = section->sh_addr + module->facts.bias;
	module->eh_frame.size = (uint32_t)tkp_min(section->sh_size, UINT32_MAX);
	return section->sh_flags & SHF_ALLOC;
}

/* It is not loaded, and the file may go away. */
static bool copy_debug_frame(struct tkp_module *module, const struct tkp_image *file,
			     const Elf64_Shdr *section)
{
	struct tkp_section_index *index = &module->debug_frame;
	uint64_t size = tkp_section_size(file, section);

	if (size == 0 && section->sh_flags & SHF_COMPRESSED)
		say_unused(module, TKP_DEBUG_FRAME, "is compressed, and not with zlib");
	if (size == 0 || !reserve(module, TKP_DEBUG_FRAME, &index->copy, size))
		return false;
	index->image = (struct tkp_image){ read_copy, -1 };
	index->size = (uint32_t)size;
	return tkp_section_read(file, section, index->copy.base, size);
}

static bool open_section(struct tkp_module *module, enum tkp_frame_format format)
{
	int fd = tkp_module_borrow_file(module);
	struct tkp_image file = tkp_file_image(fd);
	Elf64_Shdr section;
	bool opened = fd >= 0 && tkp_section_find(&file, section_names[format], &section) &&
		      (format == TKP_EH_FRAME ? locate_eh_frame(module, &section)
					      : copy_debug_frame(module, &file, &section)) &&
		      tkp_module_file_unchanged(module, fd);

	tkp_module_return_file(module, fd);
	return opened;
}

bool tkp_module_index_find(struct tkp_module *module, const struct tkp_tables *tables,
			   enum tkp_frame_format format, uint64_t address, struct tkp_fde *fde)
{
	struct tkp_section_index *index =
		format == TKP_EH_FRAME ? &module->eh_frame : &module->debug_frame;
	bool is_new = !index->tried && open_section(module, format);
	uint64_t bias = tkp_section_bias(module, format);
	struct tkp_frame_section section = { .tables = tables,
					     .format = format,
					     .start = index->start,
					     .size = index->size,
					     .code_start = module->facts.code_start - bias,
					     .code_end = module->facts.code_end - bias };
	uint32_t capacity = is_new ? tkp_fde_count(&section) : 0;

	if (capacity &&
	    reserve(module, format, &index->entries, capacity * sizeof(struct tkp_fde_entry)))
		index->count = tkp_fde_scan(&section, index->entries.base, capacity);
	index->tried = true;
	if (index->count == 0)
		tkp_module_drop_index(module, index);
	return tkp_fde_search(&section, index->entries.base, index->count, address, fde);
}
