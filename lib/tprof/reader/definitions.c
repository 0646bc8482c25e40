#include "tprof/reader/definitions.h"

#include <errno.h>
#include <stdlib.h>

#include "tprof/reader/late_names.h"

#define BLOCK_SIZE (64 * TKP_KIB)
#define MEMORY_MAX (512 * TKP_MIB)
#define LABELS_MAX 256
#define MAPPINGS_MAX 65536

struct tkp_block {
	struct tkp_block *next;
	uint64_t bytes[];
};

void tkp_definitions_init(struct tkp_definitions *definitions, struct tkp_catalog *catalog)
{
	*definitions = (struct tkp_definitions){
		.catalog = catalog,
		.process = { .service = "", .host = "", .program = "", .version = "" },
		.unknown_thread.public.name = "[unknown]",
		.unknown_function = { .name = "[unknown]",
				      .file = "",
				      .kind = TICKPROF_FUNCTION_MARKER },
		.unknown_stack = { .function = &definitions->unknown_function, .depth = 1 },
		.unknown_module = { .path = "", .build_id = "" },
	};
}

void tkp_definitions_free(struct tkp_definitions *definitions)
{
	while (definitions->blocks) {
		struct tkp_block *block = definitions->blocks;

		definitions->blocks = block->next;
		free(block);
	}
}

static void *refuse(struct tkp_definitions *definitions, int error)
{
	if (!definitions->error)
		definitions->error = error;
	return NULL;
}

static bool add_block(struct tkp_definitions *definitions, size_t size)
{
	struct tkp_block *block;

	if (definitions->memory + size > MEMORY_MAX)
		return refuse(definitions, -E2BIG);
	block = malloc(sizeof *block + size);
	if (!block)
		return refuse(definitions, -ENOMEM);
	block->next = definitions->blocks;
	definitions->blocks = block;
	definitions->memory += size;
	definitions->spare = (char *)block->bytes;
	definitions->spare_size = size;
	return true;
}

/* Returns memory that is freed with the tables. */
static inline void *reserve(struct tkp_definitions *definitions, size_t size)
{
	size = tkp_round_up(size + !size, sizeof(uint64_t));
	if (size > definitions->spare_size && !add_block(definitions, tkp_max(size, BLOCK_SIZE)))
		return NULL;
	definitions->spare += size;
	definitions->spare_size -= size;
	return definitions->spare - size;
}

/* The same, zeroed. */
static void *allocate(struct tkp_definitions *definitions, size_t size)
{
	void *memory = reserve(definitions, size);

	return memory ? memset(memory, 0, size) : NULL;
}

static void **add_page(struct tkp_definitions *definitions, enum tkp_table table, size_t page)
{
	__typeof__(definitions->tables[0]) *slots = &definitions->tables[table];

	if (page >= slots->page_count) {
		void ***pages = allocate(definitions, 2 * (page + 1) * sizeof *pages);

		if (!pages)
			return NULL;
		if (slots->pages)
			memcpy(pages, slots->pages, slots->page_count * sizeof *pages);
		slots->pages = pages;
		slots->page_count = 2 * (page + 1);
	}
	return slots->pages[page] = allocate(definitions, TKP_PAGE_IDS * sizeof(void *));
}

/* Copies the object in under its number. Returns the copy. It is inlined so that the size is known,
 * since most of a file is its stacks. */
static inline __attribute__((always_inline)) void *define(struct tkp_definitions *definitions,
							  enum tkp_table table, uint64_t id,
							  const struct tkp_input *in,
							  const void *object, size_t size)
{
	size_t number = id / TKP_PAGE_IDS;
	void **page = number < definitions->tables[table].page_count
			      ? definitions->tables[table].pages[number]
			      : NULL;
	void *copy;

	if (in->bad || id == 0 || definitions->error)
		return refuse(definitions, -EBADMSG);
	if (id >= TKP_ID_MAX)
		return refuse(definitions, -E2BIG);
	page = page ? page : add_page(definitions, table, number);
	copy = page ? reserve(definitions, size) : NULL;
	if (copy)
		page[id % TKP_PAGE_IDS] = memcpy(copy, object, size);
	return copy;
}

static const char *get_text(struct tkp_definitions *definitions, struct tkp_input *in)
{
	struct tkp_input span = tkp_get_span(in);
	size_t length = (size_t)(span.end - span.at);
	char *text;

	if (length == 0)
		return "";
	text = length > TKP_TEXT_MAX ? refuse(definitions, -E2BIG)
				     : allocate(definitions, length + 1);
	return text ? memcpy(text, span.at, length) : "";
}

static struct tickprof_label_set get_labels(struct tkp_definitions *definitions,
					    struct tkp_input *in)
{
	uint64_t count = tkp_get_number(in);
	struct tickprof_label *labels = count > LABELS_MAX
						? refuse(definitions, -E2BIG)
						: allocate(definitions, count * sizeof *labels);

	if (!labels)
		return (struct tickprof_label_set){ 0 };
	for (size_t at = 0; at < count; at++) {
		labels[at].key = get_text(definitions, in);
		labels[at].value = get_text(definitions, in);
	}
	return (struct tickprof_label_set){ .count = count, .labels = labels };
}

static void read_process(struct tkp_definitions *definitions, struct tkp_input *in)
{
	struct tickprof_process *process = &definitions->process;

	process->user = 0;
	process->pid = (uint32_t)tkp_get_number(in);
	process->parent_pid = (uint32_t)tkp_get_number(in);
	process->start_monotonic_ns = tkp_get_number(in);
	process->max_depth = (uint32_t)tkp_get_number(in);
	process->service = get_text(definitions, in);
	process->host = get_text(definitions, in);
	process->program = get_text(definitions, in);
	process->version = get_text(definitions, in);
	process->labels = get_labels(definitions, in);
}

static uint32_t get_stride(struct tkp_input *in)
{
	return (uint32_t)tkp_min(tkp_max(tkp_get_number_or(in, 1), 1), UINT32_MAX);
}

static void read_timing(struct tkp_definitions *definitions, struct tkp_input *in)
{
	definitions->process.period_ns = tkp_get_number(in);
	definitions->process.median_interval_ns = tkp_get_number(in);
	definitions->process.cpu_method = (uint32_t)tkp_get_number(in);
	definitions->process.wall_period_ns = tkp_get_number_or(in, 0);
	definitions->process.budget_ppm = tkp_get_number_or(in, 0);
	definitions->process.cpu_stride = get_stride(in);
	definitions->process.wall_stride = get_stride(in);
	definitions->process.flush_ns = tkp_get_number_or(in, 0);
	if (!definitions->process.wall_period_ns)
		definitions->process.wall_period_ns = definitions->process.period_ns;
}

static void read_thread(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	struct tkp_thread_definition thread = { 0 };

	thread.public.tid = (uint32_t)tkp_get_number(in);
	thread.public.name = get_text(definitions, in);
	define(definitions, TKP_THREADS, id, in, &thread, sizeof thread);
}

static void read_module(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	struct tickprof_module module = { 0 };

	module.path = get_text(definitions, in);
	module.build_id = get_text(definitions, in);
	define(definitions, TKP_MODULES, id, in, &module, sizeof module);
}

static struct tickprof_module *get_module(struct tkp_definitions *definitions, struct tkp_input *in)
{
	return tkp_defined(definitions, TKP_MODULES, tkp_get_number(in),
			   &definitions->unknown_module);
}

static void read_mappings(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t count = tkp_get_number(in);
	struct tickprof_mapping *mappings =
		count > MAPPINGS_MAX ? refuse(definitions, -E2BIG)
				     : allocate(definitions, count * sizeof *mappings);

	if (!mappings)
		return;
	for (size_t at = 0; at < count; at++) {
		mappings[at].module = get_module(definitions, in);
		mappings[at].start = tkp_get_number(in);
		mappings[at].end = mappings[at].start + tkp_get_number(in);
		mappings[at].file_offset = tkp_get_number(in);
	}
	definitions->process.mapping_count = count;
	definitions->process.mappings = mappings;
}

static void read_function(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	struct tickprof_function function = { 0 };

	function.kind = (uint32_t)tkp_get_number(in);
	function.name = get_text(definitions, in);
	function.file = get_text(definitions, in);
	function.line = (uint32_t)tkp_get_number(in);
	if (function.kind == TICKPROF_FUNCTION_NATIVE ||
	    function.kind == TICKPROF_FUNCTION_UNNAMED) {
		function.module = get_module(definitions, in);
		function.address = tkp_get_number(in);
	}
	define(definitions, TKP_FUNCTIONS, id, in, &function, sizeof function);
}

/* Replaces the function of a frame whose site was named later. */
static void resolve_site(struct tkp_definitions *definitions, struct tickprof_stack *stack)
{
	struct tickprof_function *function;
	const char *name;
	int error = tkp_late_name_find(definitions->catalog, &definitions->process, stack->offset,
				       &name);

	stack->offset = 0;
	if (error)
		refuse(definitions, error);
	function = name ? allocate(definitions, sizeof *function) : NULL;
	if (!function)
		return;
	*function = (struct tickprof_function){ .name = name,
						.file = "",
						.kind = TICKPROF_FUNCTION_GENERATED };
	stack->function = function;
}

static void read_stacks(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	uint64_t distance = tkp_get_number(in);
	uint64_t count = tkp_get_number(in);
	struct tickprof_stack *caller =
		distance ? tkp_defined(definitions, TKP_STACKS, id - distance,
				       &definitions->unknown_stack)
			 : NULL;

	for (; count > 0 && !definitions->error; count--) {
		uint64_t function = tkp_get_number(in);
		struct tickprof_stack stack = {
			.caller = caller,
			.function = tkp_defined(definitions, TKP_FUNCTIONS, function / 2,
						&definitions->unknown_function),
			.depth = caller ? caller->depth + 1 : 1,
			.offset = function % 2 ? (uint32_t)tkp_get_number(in) : 0,
		};

		if (stack.offset && stack.function->kind == TICKPROF_FUNCTION_GENERATED)
			resolve_site(definitions, &stack);
		if (stack.depth > TKP_STACK_DEPTH_MAX)
			refuse(definitions, -E2BIG);
		caller = define(definitions, TKP_STACKS, id++, in, &stack, sizeof stack);
	}
}

static void read_label_set(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	struct tickprof_label_set set = get_labels(definitions, in);

	define(definitions, TKP_LABEL_SETS, id, in, &set, sizeof set);
}

static void read_event_kind(struct tkp_definitions *definitions, struct tkp_input *in)
{
	uint64_t id = tkp_get_number(in);
	struct tickprof_event_kind kind = { 0 };
	struct tickprof_field *fields;

	kind.system = get_text(definitions, in);
	kind.name = get_text(definitions, in);
	kind.field_count = tkp_get_number(in);
	kind.fields = fields = kind.field_count > TKP_EVENT_FIELDS_MAX
				       ? refuse(definitions, -E2BIG)
				       : allocate(definitions, kind.field_count * sizeof *fields);
	for (size_t at = 0; fields && at < kind.field_count; at++) {
		fields[at].name = get_text(definitions, in);
		fields[at].type = (uint32_t)tkp_min(tkp_get_number(in), TICKPROF_FIELD_TEXT);
	}
	define(definitions, TKP_EVENT_KINDS, id, in, &kind, sizeof kind);
}

int tkp_definitions_read(struct tkp_definitions *definitions, struct tkp_input section)
{
	static void (*const readers[])(struct tkp_definitions *, struct tkp_input *) = {
		[TKP_RECORD_PROCESS] = read_process,	   [TKP_RECORD_TIMING] = read_timing,
		[TKP_RECORD_THREAD] = read_thread,	   [TKP_RECORD_FUNCTION] = read_function,
		[TKP_RECORD_STACK] = read_stacks,	   [TKP_RECORD_LABELS] = read_label_set,
		[TKP_RECORD_MODULE] = read_module,	   [TKP_RECORD_MAPPINGS] = read_mappings,
		[TKP_RECORD_EVENT_KIND] = read_event_kind,
	};

	definitions->error = 0;
	while (tkp_input_more(&section) && !definitions->error) {
		uint64_t type = tkp_get_number(&section);
		struct tkp_input payload = tkp_get_span(&section);

		if (!payload.bad && type < TKP_COUNT(readers) && readers[type])
			readers[type](definitions, &payload);
		if (payload.bad)
			refuse(definitions, -EBADMSG);
	}
	return definitions->error;
}
