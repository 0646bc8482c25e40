#include "tprof/encoder.h"

#include "runtime/notices.h"

/* The room that a section must have left: for any one definition, and for one sample with the
 * records that close a chunk. */
#define DEFINITION_ROOM (32 * TKP_KIB)
#define EVENT_ROOM (TKP_KIB + TKP_NOTICES_MAX * (TKP_NOTICE_SIZE + 3 * TKP_NUMBER_MAX))
#define STACK_RUN_MAX 1024

_Static_assert(TKP_SYMBOL_MAX <= TKP_TEXT_MAX, "readers take any function's name");
_Static_assert(TKP_SYMBOL_MAX + TKP_NAME_MAX + TKP_KIB <= DEFINITION_ROOM, "a function fits");

/* The encoder's slot in the thread table. */
struct thread_encoding {
	struct tkp_file_id written;
	char name[TKP_THREAD_NAME_SIZE]; /* in that definition */
	uint32_t context_chunk;
	struct tkp_sample_context context; /* valid while that chunk is being made */
};

/* An epoch identifies a stream. Methods outlive runs and remember the epoch that defined them, so
 * none is reused. Only the current flusher changes this. */
static uint32_t last_epoch;

void tkp_encoder_layout(struct tkp_encoder *encoder, struct tkp_arena *arena,
			struct tkp_thread_table *threads)
{
	encoder->slot = tkp_thread_table_add_slot(threads, TKP_HELD_BY_FLUSHER,
						  sizeof(struct thread_encoding));
	for (int section = 0; section < TKP_SECTIONS; section++) {
		encoder->sections[section].bytes = tkp_arena_take(arena, TKP_SECTION_CAPACITY, 1);
		encoder->sections[section].capacity = TKP_SECTION_CAPACITY;
	}
}

bool tkp_encoder_exhausted(const struct tkp_encoder *encoder)
{
	return (encoder->defined.threads | encoder->defined.functions | encoder->defined.stacks |
		encoder->defined.labels) >= TKP_ID_MAX / 4;
}

void tkp_encoder_begin(struct tkp_encoder *encoder, const struct tkp_process *process,
		       const struct tkp_timing *timing)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];

	out->size = 0;
	encoder->sections[TKP_EVENTS].size = 0;
	encoder->chunk++;
	encoder->samples_record = 0;
	encoder->samples_in_requests = 0;
	encoder->thread = 0;
	encoder->first_ns = encoder->last_ns;
	if (process) {
		encoder->epoch = ++last_epoch;
		memset(&encoder->defined, 0, sizeof encoder->defined);
		encoder->module_changes = 0;
		encoder->notices = 0;
		encoder->late_names = 0;
		tkp_put_process_record(out, process);
	}
	if (process || memcmp(timing, &encoder->timing, sizeof *timing) != 0) {
		size_t record = tkp_record_begin(out, TKP_RECORD_TIMING);

		tkp_put_number(out, timing->period_ns);
		tkp_put_number(out, timing->median_ns);
		tkp_put_number(out, timing->cpu_method);
		tkp_put_number(out, timing->wall_period_ns);
		tkp_put_number(out, timing->budget_ppm);
		tkp_put_number(out, timing->cpu_stride);
		tkp_put_number(out, timing->wall_stride);
		tkp_put_number(out, timing->flush_ns);
		tkp_record_end(out, record);
		encoder->timing = *timing;
	}
}

static bool is_defined(const struct tkp_encoder *encoder, const struct tkp_file_id *written)
{
	return written->epoch == encoder->epoch;
}

/* Gives an object the next ID of its kind. False if the section has no room to define it. */
static bool assign_id(struct tkp_encoder *encoder, struct tkp_file_id *written, uint32_t *defined)
{
	if (tkp_output_room(&encoder->sections[TKP_DEFINITIONS]) < DEFINITION_ROOM)
		return false;
	*written = (struct tkp_file_id){ encoder->epoch, ++*defined };
	return true;
}

/* Opens a definition's record and writes its new ID. Returns 0 if the section is too full. */
static size_t begin_definition(struct tkp_encoder *encoder, enum tkp_record type,
			       struct tkp_file_id *written, uint32_t *defined)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t record;

	if (!assign_id(encoder, written, defined))
		return 0;
	record = tkp_record_begin(out, type);
	tkp_put_number(out, written->id);
	return record;
}

uint32_t tkp_encoder_define_thread_by_name(struct tkp_encoder *encoder, struct tkp_file_id *written,
					   pid_t tid, const char *name)
{
	if (is_defined(encoder, written))
		return written->id;
	if (!assign_id(encoder, written, &encoder->defined.threads))
		return 0;
	tkp_put_thread_record(&encoder->sections[TKP_DEFINITIONS], written->id, (uint32_t)tid,
			      tid ? name : "[other threads]");
	return written->id;
}

static uint32_t define_thread_as(struct tkp_encoder *encoder, const struct tkp_thread *thread,
				 const char *name)
{
	struct thread_encoding *encoding = tkp_slot_in(thread, encoder->slot);

	if (!is_defined(encoder, &encoding->written) || strcmp(encoding->name, name) != 0) {
		*encoding = (struct thread_encoding){ 0 };
		tkp_text_copy(encoding->name, sizeof encoding->name, name);
	}
	return tkp_encoder_define_thread_by_name(encoder, &encoding->written, thread->tid,
						 encoding->name);
}

uint32_t tkp_encoder_define_thread(struct tkp_encoder *encoder, const struct tkp_thread *thread)
{
	return define_thread_as(encoder, thread, thread->name);
}

bool tkp_encoder_define_labels(struct tkp_encoder *encoder, struct tkp_label_set *set)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t record;

	if (set->size == 0 || is_defined(encoder, &set->written))
		return true;
	record = begin_definition(encoder, TKP_RECORD_LABELS, &set->written,
				  &encoder->defined.labels);
	if (!record)
		return false;
	tkp_put_pairs(out, set->text, set->size);
	tkp_record_end(out, record);
	return true;
}

bool tkp_encoder_define_module(struct tkp_encoder *encoder, struct tkp_method *module)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t record;

	if (is_defined(encoder, &module->written))
		return true;
	record = begin_definition(encoder, TKP_RECORD_MODULE, &module->written,
				  &encoder->defined.modules);
	if (!record)
		return false;
	tkp_put_text(out, module->key.name);
	tkp_put_text(out, module->key.file);
	tkp_record_end(out, record);
	return true;
}

static bool is_mapped(const struct tkp_module *module)
{
	return module->serial && module->until_ns == UINT64_MAX &&
	       module->identity != TKP_MARKER_OVERFLOW;
}

static size_t number_size(uint64_t number)
{
	size_t size = 1;

	while (number >>= 7)
		size++;
	return size;
}

/* An upper bound on the encoded size of one mapping. */
static size_t mapping_size(const struct tkp_module_facts *facts)
{
	return number_size(TKP_ID_MAX) + number_size(facts->code_start) +
	       number_size(facts->code_end - facts->code_start) + number_size(facts->code_offset);
}

/* The list is one record, and is cut to what a new chunk is sure to have room for. A module that is
 * left out is still defined with its functions. */
bool tkp_encoder_add_mappings(struct tkp_encoder *encoder, const struct tkp_modules *modules)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t size = 3 * TKP_NUMBER_MAX;
	uint32_t omitted = 0;
	uint32_t count = 0;
	size_t record;

	if (encoder->module_changes == modules->changes)
		return true;
	for (uint32_t slot = 0; slot < modules->count; slot++) {
		const struct tkp_module *module = &modules->slots[slot];

		if (!is_mapped(module))
			continue;
		if (omitted ||
		    size + mapping_size(&module->facts) > TKP_SECTION_CAPACITY - DEFINITION_ROOM) {
			omitted++;
			continue;
		}
		if (!tkp_encoder_define_module(encoder, tkp_method_get(module->identity)))
			return false;
		size += mapping_size(&module->facts);
		count++;
	}
	if (tkp_output_room(out) < size)
		return false;
	record = tkp_record_begin(out, TKP_RECORD_MAPPINGS);
	tkp_put_number(out, count);
	for (const struct tkp_module *module = modules->slots; count > 0; module++) {
		if (!is_mapped(module))
			continue;
		tkp_put_number(out, tkp_method_get(module->identity)->written.id);
		tkp_put_number(out, module->facts.code_start);
		tkp_put_number(out, module->facts.code_end - module->facts.code_start);
		tkp_put_number(out, module->facts.code_offset);
		count--;
	}
	tkp_record_end(out, record);
	encoder->module_changes = modules->changes;
	tkp_count(TICKPROF_LOSS_MODULE, tkp_sat_sub(omitted, encoder->mappings_omitted));
	encoder->mappings_omitted = (uint32_t)tkp_max(omitted, encoder->mappings_omitted);
	return true;
}

bool tkp_encoder_add_late_names(struct tkp_encoder *encoder, const struct tkp_sites *sites)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];

	for (; encoder->late_names < sites->name_count; encoder->late_names++) {
		const struct tkp_late_name *name = tkp_late_name_at(sites, encoder->late_names);
		size_t record;

		if (tkp_output_room(out) < DEFINITION_ROOM)
			return false;
		record = tkp_record_begin(out, TKP_RECORD_LATE_NAME);
		tkp_put_number(out, name->site);
		tkp_put_text(out, tkp_method_get(name->method)->key.name);
		tkp_record_end(out, record);
	}
	return true;
}

static bool define_function(struct tkp_encoder *encoder, struct tkp_method *method)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t record;

	if (is_defined(encoder, &method->written))
		return true;
	if (method->key.module &&
	    !tkp_encoder_define_module(encoder, tkp_method_get(method->key.module)))
		return false;
	record = begin_definition(encoder, TKP_RECORD_FUNCTION, &method->written,
				  &encoder->defined.functions);
	if (!record)
		return false;
	tkp_put_number(out, method->key.kind);
	tkp_put_text(out, method->key.name);
	tkp_put_text(out, method->key.file);
	tkp_put_number(out, method->key.line);
	if (method->key.module) {
		tkp_put_number(out, tkp_method_get(method->key.module)->written.id);
		tkp_put_number(out, method->key.address);
	}
	tkp_record_end(out, record);
	return true;
}

/* The host can push any number as a method ID. One that names a module is written as the unknown
 * function. */
static struct tkp_method *function_of(const struct tkp_node *node)
{
	struct tkp_method *method = tkp_method_get(node->method);

	return method->key.kind == TKP_KIND_MODULE ? tkp_method_get(TKP_MARKER_UNKNOWN) : method;
}

/* `run` lists new nodes from a leaf up to the child of one that is defined. */
static bool define_run(struct tkp_encoder *encoder, struct tkp_node *nodes, const uint32_t *run,
		       size_t length)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	struct tkp_node *first = &nodes[run[length - 1]];
	size_t record;

	for (size_t at = length; at-- > 0;) {
		if (!define_function(encoder, function_of(&nodes[run[at]])))
			return false;
	}
	record = begin_definition(encoder, TKP_RECORD_STACK, &first->written,
				  &encoder->defined.stacks);
	if (!record)
		return false;
	tkp_put_number(out,
		       first->parent ? first->written.id - nodes[first->parent].written.id : 0);
	tkp_put_number(out, length);
	for (size_t at = length; at-- > 0;) {
		struct tkp_node *node = &nodes[run[at]];

		if (node != first)
			node->written =
				(struct tkp_file_id){ encoder->epoch, ++encoder->defined.stacks };
		tkp_put_number(out, 2 * function_of(node)->written.id + (node->offset != 0));
		if (node->offset)
			tkp_put_number(out, node->offset);
	}
	tkp_record_end(out, record);
	return true;
}

static bool define_stack(struct tkp_encoder *encoder, struct tkp_node *nodes, uint32_t stack)
{
	while (!is_defined(encoder, &nodes[stack].written)) {
		uint32_t run[STACK_RUN_MAX];
		size_t length = 0;
		uint32_t at = stack;

		/* Of a longer path, the part nearest the root goes first. */
		do {
			length %= STACK_RUN_MAX;
			run[length++] = at;
			at = nodes[at].parent;
		} while (at && !is_defined(encoder, &nodes[at].written));
		if (!define_run(encoder, nodes, run, length))
			return false;
	}
	return true;
}

static void put_field(struct tkp_output *out, size_t flags_at, enum tkp_sample_flag flag,
		      uint64_t value, uint64_t expected)
{
	if (value == expected)
		return;
	out->bytes[flags_at] |= (uint8_t)flag;
	tkp_put_number(out, value);
}

static void put_sample(struct tkp_encoder *encoder, struct thread_encoding *thread,
		       const struct tkp_sample *sample, uint32_t stack, uint32_t labels)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	struct tkp_sample_context *context = &thread->context;
	/* A sample that a preempted thread delivered late takes the previous sample's time, so that
	 * times never decrease. */
	uint64_t step_us = tkp_sat_sub(sample->time_ns, encoder->last_ns) / TKP_US;
	uint64_t wall_ns = sample->values[TKP_METRIC_WALL];
	uint64_t cpu_ns = sample->values[TKP_METRIC_CPU];
	size_t flags_at;

	encoder->last_ns += step_us * TKP_US;
	if (!encoder->samples_record) {
		encoder->samples_record = tkp_record_begin(out, TKP_RECORD_SAMPLES);
		encoder->first_ns = encoder->last_ns;
		step_us = 0;
	}
	if (thread->context_chunk != encoder->chunk) {
		thread->context_chunk = encoder->chunk;
		*context = (struct tkp_sample_context){ 0 };
	}
	flags_at = out->size;
	out->bytes[out->size++] = cpu_ns ? 0 : TKP_SAMPLE_IDLE;
	tkp_put_number(out, step_us);
	put_field(out, flags_at, TKP_SAMPLE_THREAD, thread->written.id, encoder->thread);
	put_field(out, flags_at, TKP_SAMPLE_STACK, stack, context->stack);
	put_field(out, flags_at, TKP_SAMPLE_LABELS, labels, context->labels);
	put_field(out, flags_at, TKP_SAMPLE_COUNT, sample->count, 1);
	put_field(out, flags_at, TKP_SAMPLE_WALL, wall_ns, sample->count * context->wall_each_ns);
	if (cpu_ns)
		put_field(out, flags_at, TKP_SAMPLE_CPU, cpu_ns,
			  sample->count * context->cpu_each_ns);
	encoder->thread = thread->written.id;
	context->stack = stack;
	context->labels = labels;
	tkp_sample_context_learn(context, sample->count, wall_ns, cpu_ns);
}

bool tkp_encoder_define_location(struct tkp_encoder *encoder, struct tkp_stack_table *table,
				 struct tkp_location location, struct tkp_location *ids)
{
	struct tkp_label_set *labels = tkp_stack_table_label_set(table, location.labels);

	if (!tkp_encoder_define_labels(encoder, labels) ||
	    !define_stack(encoder, table->nodes, location.stack))
		return false;
	*ids = (struct tkp_location){ table->nodes[location.stack].written.id, labels->written.id,
				      location.request };
	return true;
}

bool tkp_encoder_has_room(const struct tkp_encoder *encoder, size_t more)
{
	return tkp_output_room(&encoder->sections[TKP_EVENTS]) >= EVENT_ROOM + more;
}

bool tkp_encoder_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
		     const struct tkp_sample *sample)
{
	const struct tkp_thread *thread = tkp_thread_at(estimator->threads, sample->thread);
	struct tkp_location ids;

	if (!tkp_encoder_has_room(encoder, 2 * TKP_NUMBER_MAX * encoder->samples_in_requests) ||
	    !define_thread_as(encoder, thread,
			      *sample->thread_name ? sample->thread_name : thread->name) ||
	    !tkp_encoder_define_location(encoder, &estimator->tables,
					 (struct tkp_location){ sample->stack, sample->labels, 0 },
					 &ids))
		return false;
	if (!encoder->samples_record)
		encoder->first_sample = sample;
	encoder->samples_in_requests += sample->request != 0;
	put_sample(encoder, tkp_slot_in(thread, encoder->slot), sample, ids.stack, ids.labels);
	return true;
}

static void put_requests_of_samples(struct tkp_encoder *encoder)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	size_t record = tkp_record_begin(out, TKP_RECORD_SAMPLE_REQUESTS);
	uint64_t distance = 0;

	for (const struct tkp_sample *sample = encoder->first_sample;
	     encoder->samples_in_requests > 0; sample++) {
		distance++;
		if (!sample->request)
			continue;
		tkp_put_number(out, distance);
		tkp_put_number(out, sample->request);
		distance = 0;
		encoder->samples_in_requests--;
	}
	tkp_record_end(out, record);
}

void tkp_encoder_end_samples(struct tkp_encoder *encoder, uint64_t last_ns)
{
	if (encoder->samples_record)
		tkp_record_end(&encoder->sections[TKP_EVENTS], encoder->samples_record);
	if (encoder->samples_in_requests)
		put_requests_of_samples(encoder);
	encoder->samples_record = 0;
	encoder->last_ns = tkp_max(encoder->last_ns, last_ns);
}

static void put_new_notices(struct tkp_encoder *encoder)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	const struct tkp_notice_entry *entry;

	for (; (entry = tkp_notices_at(encoder->notices)); encoder->notices++) {
		size_t record = tkp_record_begin(out, TKP_RECORD_NOTICE);

		tkp_put_text(out, entry->text);
		tkp_record_end(out, record);
	}
}

void tkp_encoder_end(struct tkp_encoder *encoder, const uint64_t counts[TKP_COUNTERS])
{
	tkp_encoder_end_samples(encoder, 0);
	put_new_notices(encoder);
	tkp_put_counters_record(&encoder->sections[TKP_EVENTS], counts);
}
