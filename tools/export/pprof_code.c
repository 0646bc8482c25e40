/* The part of a pprof profile that describes code: locations, functions and mappings. */
#include "export/pprof_code.h"

#include "model/debug_info.h"

#define PAGE_MASK (~(uint64_t)0xfff)

/* Where a module's code lay in the first process that had it. All processes share that place. */
struct placement {
	bool is_used;
	bool has_lines;
	bool is_program;
	struct mapping mapping; /* zero if it is not known */
	uint64_t bias;		/* from an address in the file to one in memory */
	bool has_bias;
};

uint32_t pprof_next_location(struct pprof_writer *writer, uint32_t *stack)
{
	const struct node *nodes = writer->profile->stacks.nodes.items;
	bool is_inlined;

	writer->inlined.count = 0;
	do {
		is_inlined = stack_frame(writer->profile, *stack)->inlined;
		ARRAY_PUSH(&writer->inlined) = nodes[*stack].key;
		*stack = nodes[*stack].parent;
	} while (is_inlined && *stack);
	return 1 + intern(&writer->locations, writer->inlined.items,
			  writer->inlined.count * sizeof(uint32_t));
}

/* Without the file: a program that is not relocated has its own addresses, and for the rest GNU ld
 * makes them equal to the offsets. */
static uint64_t find_bias(const struct profile *profile, const struct mapping *mapping,
			  uint64_t address)
{
	const struct module *module = profile_module(profile, mapping->module);
	struct debug_info *info =
		debug_info_for(profile->query->symbolizer, string_text(module->path),
			       string_text(module->build_id));
	uint64_t code_start;

	if (info && debug_info_code_start(info, &code_start))
		return (mapping->start & PAGE_MASK) - (code_start & PAGE_MASK);
	return address >= mapping->start && address < mapping->end
		       ? 0
		       : mapping->start - mapping->file_offset;
}

/* The pprof of older releases of Go takes every address for the file's own, so the program is moved
 * there. Each library stays where it was, or they would all overlap. */
static void place(const struct profile *profile, struct placement *placement, uint64_t address)
{
	struct mapping *mapping = &placement->mapping;

	placement->bias = find_bias(profile, mapping, address);
	placement->has_bias = true;
	mapping->start &= PAGE_MASK;
	mapping->file_offset &= PAGE_MASK;
	if (!placement->is_program)
		return;
	mapping->start -= placement->bias;
	mapping->end -= placement->bias;
	placement->bias = 0;
}

/* 0 if it is not known. */
static uint64_t address_of(const struct profile *profile, struct placement *placement,
			   const struct frame *frame)
{
	if (!frame->address || !placement->mapping.end)
		return 0;
	if (!placement->has_bias)
		place(profile, placement, frame->address);
	return frame->address + placement->bias;
}

static uint32_t put_function(struct pprof_writer *writer, struct map *functions,
			     const struct frame *frame)
{
	uint32_t *id = map_at(functions, pair_key(frame->name, frame->file));
	struct message message = { 0 };

	if (*id)
		return *id;
	*id = (uint32_t)functions->count;
	put_number(&message, 1, *id);
	pprof_put_text(writer, &message, 2, string_text(frame->name));
	pprof_put_text(writer, &message, 4, string_text(frame->file));
	put_message(&writer->out, PPROF_FUNCTION, &message);
	return *id;
}

static void put_location(struct pprof_writer *writer, struct map *functions,
			 struct placement *placements, uint32_t number)
{
	const uint32_t *frames = interned(&writer->locations, number);
	size_t count = writer->locations.values.items[number].size / sizeof *frames;
	const struct frame *first = profile_frame(writer->profile, frames[0]);
	struct placement *placement = &placements[first->module];
	struct message message = { 0 };

	placement->is_used = true;
	placement->has_lines |= first->has_debug_info;
	put_number(&message, 1, number + 1);
	put_number(&message, 2, first->module);
	put_number(&message, 3, address_of(writer->profile, placement, first));
	for (size_t at = 0; at < count; at++) {
		const struct frame *frame = profile_frame(writer->profile, frames[at]);
		struct message line = { 0 };

		put_number(&line, 1, put_function(writer, functions, frame));
		put_number(&line, 2, frame->line);
		put_message(&message, 4, &line);
	}
	put_message(&writer->out, PPROF_LOCATION, &message);
}

/* It is marked as having functions, so that pprof does not name them again. */
static void put_mapping(struct pprof_writer *writer, uint32_t id, const struct module *module,
			const struct placement *placement)
{
	struct message message = { 0 };

	put_number(&message, 1, id);
	put_number(&message, 2, placement->mapping.start);
	put_number(&message, 3, placement->mapping.end);
	put_number(&message, 4, placement->mapping.file_offset);
	pprof_put_text(writer, &message, 5, string_text(module->path));
	pprof_put_text(writer, &message, 6, string_text(module->build_id));
	put_number(&message, 7, true);
	put_number(&message, 8, placement->has_lines);
	put_number(&message, 9, placement->has_lines);
	put_number(&message, 10,
		   placement->has_lines && !writer->profile->query->symbolizer->no_inline);
	put_message(&writer->out, PPROF_MAPPING, &message);
}

/* The ID of its mapping, which is one past the modules' if it is not among them. */
static uint32_t find_program(const struct profile *profile, const struct process *process)
{
	for (size_t at = 0; at < process->mappings.count; at++) {
		uint32_t module = process->mappings.items[at].module;

		if (profile_module(profile, module)->path == process->program)
			return module + 1;
	}
	return (uint32_t)profile->modules.values.count + 1;
}

void pprof_put_code(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	size_t modules = profile->modules.values.count;
	struct placement *placements = allocate(modules + 2, sizeof *placements);
	uint32_t program = find_program(profile, writer->process);
	struct module path_alone = { .path = writer->process->program };
	struct map functions = { 0 };

	for (size_t at = 0; at < profile->first_mappings.count; at++)
		placements[at + 1].mapping = profile->first_mappings.items[at];
	placements[program].is_program = true;
	for (uint32_t at = 0; at < writer->locations.values.count; at++)
		put_location(writer, &functions, placements, at);
	/* pprof takes the first mapping for the program. */
	if (writer->process->program)
		put_mapping(writer, program,
			    program <= modules ? profile_module(profile, program - 1) : &path_alone,
			    &placements[program]);
	for (uint32_t id = 1; id <= modules; id++) {
		if (placements[id].is_used && id != program)
			put_mapping(writer, id, profile_module(profile, id - 1), &placements[id]);
	}
	free(placements);
	map_free(&functions);
}
