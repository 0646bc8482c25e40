#include "config.h"

#ifdef HAVE_DW

#include "model/dwarf_index.h"

#include <dwarf.h>
#include <stdio.h>

#include "model/demangle.h"

/* Bounds every recursion, since references between entries may form a cycle. */
#define NESTING_MAX 64
#define GCC_LAMBDA "<lambda("

struct code_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die function;
};

struct indexed_unit {
	ARRAY(struct code_range) ranges;
	ARRAY(Dwarf_Die) unnamed_types;
};

struct indexed_entry {
	Dwarf_Die scope; /* zeroed at the top of the unit */
	uint64_t code;	 /* the address of a copy of the function that is not inlined, or 0 */
};

/* The pointer holds until the next call. */
static struct indexed_entry *entry_of(struct dwarf_index *index, const Dwarf_Die *die)
{
	uint32_t *number = map_at(&index->entry_numbers, (uintptr_t)die->addr);

	if (!*number)
		*number = (uint32_t)index->entries.count + 1;
	return &ARRAY_AT(&index->entries, *number - 1);
}

static bool follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &target))
		return false;
	*die = target;
	return true;
}

/* The entry that stands in the scope where the source declares it. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int step = 0; step < NESTING_MAX; step++) {
		if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification) &&
		    !follow(&die, DW_AT_signature))
			break;
	}
	return die;
}

static bool is_class(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void add_ranges(struct dwarf_index *index, struct indexed_unit *unit, Dwarf_Die *function)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;) {
		Dwarf_Die declaration = declaration_of(*function);

		/* The linker leaves the functions that it discards at address 0. */
		if (start == 0)
			continue;
		ARRAY_PUSH(&unit->ranges) = (struct code_range){ start, end, *function };
		entry_of(index, &declaration)->code = start;
	}
}

static void add_children(struct dwarf_index *index, struct indexed_unit *unit, Dwarf_Die *parent,
			 Dwarf_Die scope, int depth)
{
	Dwarf_Die child;

	if (depth > NESTING_MAX)
		return;
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_lexical_block)
			add_children(index, unit, &child, scope, depth + 1);
		if (tag != DW_TAG_subprogram && tag != DW_TAG_namespace && tag != DW_TAG_module &&
		    tag != DW_TAG_enumeration_type && !is_class(tag))
			continue;
		if (scope.addr)
			entry_of(index, &child)->scope = scope;
		if (tag == DW_TAG_subprogram)
			add_ranges(index, unit, &child);
		else if (is_class(tag) && !dwarf_diename(&child))
			ARRAY_PUSH(&unit->unnamed_types) = child;
		add_children(index, unit, &child, declaration_of(child), depth + 1);
	}
}

/* The unit that holds the entry. The pointer holds until another unit is indexed. */
static const struct indexed_unit *unit_of(struct dwarf_index *index, Dwarf_Die *die)
{
	uint32_t *number = map_at(&index->unit_numbers, (uintptr_t)die->cu);
	struct indexed_unit unit = { 0 };
	Dwarf_Die top;

	if (!*number) {
		if (dwarf_diecu(die, &top, NULL, NULL))
			add_children(index, &unit, &top, (Dwarf_Die){ 0 }, 0);
		ARRAY_PUSH(&index->units) = unit;
		*number = (uint32_t)index->units.count;
	}
	return &index->units.items[*number - 1];
}

bool dwarf_index_function(struct dwarf_index *index, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *function)
{
	const struct indexed_unit *indexed = unit_of(index, unit);

	for (size_t at = 0; at < indexed->ranges.count; at++) {
		const struct code_range *range = &indexed->ranges.items[at];

		if (range->start <= address && address < range->end) {
			*function = range->function;
			return true;
		}
	}
	return false;
}

static Dwarf_Die scope_of(struct dwarf_index *index, Dwarf_Die *declaration)
{
	unit_of(index, declaration);
	return entry_of(index, declaration)->scope;
}

/* Its linkage name, or else the symbol of a copy that is not inlined; NULL unless it is mangled. */
static const char *mangled_name(struct dwarf_index *index, Dwarf_Die *function)
{
	Dwarf_Die declaration = declaration_of(*function);
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	GElf_Off offset = 0;
	GElf_Sym symbol;
	uint64_t code;

	if (!name)
		name = dwarf_formstring(
			dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
	if (!name) {
		unit_of(index, &declaration);
		code = entry_of(index, &declaration)->code;
		name = code ? dwfl_module_addrinfo(index->module, code, &offset, &symbol, NULL,
						   NULL, NULL)
			    : NULL;
	}
	return name && offset == 0 && is_mangled(name) ? name : NULL;
}

static void write_name(struct dwarf_index *index, Dwarf_Die *die, int depth, char **text);

/* gcc's name for a built-in type, as the demangler spells it. */
static const char *base_type_name(const char *name)
{
	static const char *const spellings[][2] = {
		{ "short int", "short" },
		{ "short unsigned int", "unsigned short" },
		{ "long int", "long" },
		{ "long unsigned int", "unsigned long" },
		{ "long long int", "long long" },
		{ "long long unsigned int", "unsigned long long" },
	};

	for (size_t at = 0; name && at < TKP_COUNT(spellings); at++) {
		if (strcmp(name, spellings[at][0]) == 0)
			return spellings[at][1];
	}
	return name ? name : "?";
}

/* Writes the type that `die` has. A parameter's own qualifiers are no part of a signature. */
static void write_type(struct dwarf_index *index, Dwarf_Die die, bool is_outermost, int depth,
		       char **text)
{
	Dwarf_Attribute attribute;
	const char *suffix = "";
	Dwarf_Die type;

	if (depth > NESTING_MAX ||
	    !dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type)) {
		extend_text(text, "", "void");
		return;
	}
	switch (dwarf_tag(&type)) {
	case DW_TAG_typedef:
		break;
	case DW_TAG_const_type:
		suffix = is_outermost ? "" : " const";
		break;
	case DW_TAG_volatile_type:
		suffix = is_outermost ? "" : " volatile";
		break;
	case DW_TAG_pointer_type:
		suffix = "*";
		break;
	case DW_TAG_reference_type:
		suffix = "&";
		break;
	case DW_TAG_rvalue_reference_type:
		suffix = "&&";
		break;
	case DW_TAG_base_type:
		extend_text(text, "", base_type_name(dwarf_diename(&type)));
		return;
	default:
		/* So deep that a lambda in this name is written without its own parameters. */
		write_name(index, &type, depth + NESTING_MAX / 2, text);
		return;
	}
	write_type(index, type, is_outermost && !*suffix, depth + 1, text);
	extend_text(text, "", suffix);
}

static void write_parameters(struct dwarf_index *index, Dwarf_Die *function, int depth, char **text)
{
	const char *joint = "";
	Dwarf_Die child;

	extend_text(text, "", "(");
	for (int end = dwarf_child(function, &child); !end && depth < NESTING_MAX / 2;
	     end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    dwarf_hasattr_integrate(&child, DW_AT_artificial))
			continue;
		extend_text(text, "", joint);
		write_type(index, child, true, depth, text);
		joint = ", ";
	}
	extend_text(text, "", ")");
}

/* An unnamed class with a call operator is a lambda's. */
static bool find_call_operator(Dwarf_Die *type, Dwarf_Die *call)
{
	for (int end = dwarf_child(type, call); !end; end = dwarf_siblingof(call, call)) {
		const char *name = dwarf_diename(call);

		if (name && strncmp(name, "operator()", strlen("operator()")) == 0)
			return true;
	}
	return false;
}

static bool is_declared_before(Dwarf_Die *a, Dwarf_Die *b)
{
	int lines[2] = { 0 };
	int columns[2] = { 0 };

	dwarf_decl_line(a, &lines[0]);
	dwarf_decl_line(b, &lines[1]);
	dwarf_decl_column(a, &columns[0]);
	dwarf_decl_column(b, &columns[1]);
	if (lines[0] != lines[1])
		return lines[0] < lines[1];
	if (columns[0] != columns[1])
		return columns[0] < columns[1];
	return dwarf_dieoffset(a) < dwarf_dieoffset(b);
}

/* It is numbered within its scope. A line number would change with each edit above it, and then
 * diff could not match it. */
static unsigned number_in_scope(struct dwarf_index *index, Dwarf_Die *type)
{
	const void *scope = scope_of(index, type).addr;
	const struct indexed_unit *unit = unit_of(index, type);
	Dwarf_Die call;
	bool is_lambda = find_call_operator(type, &call);
	unsigned number = 1;

	for (size_t at = 0; at < unit->unnamed_types.count; at++) {
		Dwarf_Die *other = &unit->unnamed_types.items[at];
		Dwarf_Die other_call;

		number += entry_of(index, other)->scope.addr == scope &&
			  find_call_operator(other, &other_call) == is_lambda &&
			  is_declared_before(other, type);
	}
	return number;
}

static void write_unnamed_type(struct dwarf_index *index, Dwarf_Die *type, int depth, char **text)
{
	Dwarf_Die call;
	bool is_lambda = find_call_operator(type, &call);
	char end[16];

	extend_text(text, "", is_lambda ? "{lambda" : "{unnamed type");
	if (is_lambda)
		write_parameters(index, &call, depth, text);
	snprintf(end, sizeof end, "#%u}", number_in_scope(index, type));
	extend_text(text, "", end);
}

/* The number of the first lambda among a template's arguments, or theirs; 0 if there is none. */
static unsigned number_of_lambda_argument(struct dwarf_index *index, Dwarf_Die *die,
					  int *steps_left)
{
	unsigned number = 0;
	Dwarf_Die child;

	for (int end = dwarf_child(die, &child); !end && !number && *steps_left > 0;
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		Dwarf_Die type = child;
		Dwarf_Die call;
		const char *name;

		if (tag != DW_TAG_template_type_parameter &&
		    tag != DW_TAG_GNU_template_parameter_pack)
			continue;
		--*steps_left;
		for (int step = 0; step < NESTING_MAX && follow(&type, DW_AT_type);)
			step++;
		name = dwarf_diename(&type);
		if (is_class(dwarf_tag(&type)) && !name && find_call_operator(&type, &call))
			number = number_in_scope(index, &type);
		else if (tag == DW_TAG_GNU_template_parameter_pack ||
			 (name && strstr(name, GCC_LAMBDA)))
			number = number_of_lambda_argument(index, &type, steps_left);
	}
	return number;
}

/* In a template's arguments, gcc writes all of a function's lambdas alike if they have the same
 * parameters. Any but the first gets its number. */
static void write_own_name(struct dwarf_index *index, Dwarf_Die *die, const char *name, char **text)
{
	int steps_left = NESTING_MAX;
	unsigned number =
		strstr(name, GCC_LAMBDA) ? number_of_lambda_argument(index, die, &steps_left) : 0;
	char suffix[16];

	snprintf(suffix, sizeof suffix, "#%u", number);
	extend_text(text, "", name);
	extend_text(text, "", number > 1 ? suffix : "");
}

static void write_scope(struct dwarf_index *index, Dwarf_Die *scope, int depth, char **text)
{
	bool is_function = dwarf_tag(scope) == DW_TAG_subprogram;
	const char *symbol = is_function ? mangled_name(index, scope) : NULL;

	if (symbol)
		extend_text(text, "", string_text(readable_scope(symbol)));
	else
		write_name(index, scope, depth, text);
	/* An external function without a linkage name is main or extern "C". */
	if (is_function && !symbol && !dwarf_hasattr(scope, DW_AT_external))
		write_parameters(index, scope, depth, text);
	extend_text(text, "", "::");
}

static void write_name(struct dwarf_index *index, Dwarf_Die *die, int depth, char **text)
{
	Dwarf_Die declaration = declaration_of(*die);
	Dwarf_Die scope = scope_of(index, &declaration);
	const char *name = dwarf_diename(&declaration);
	int tag = dwarf_tag(&declaration);

	if (scope.addr && depth < NESTING_MAX)
		write_scope(index, &scope, depth + 1, text);
	if (name)
		write_own_name(index, &declaration, name, text);
	else if (is_class(tag))
		write_unnamed_type(index, &declaration, depth, text);
	else
		extend_text(text, "", tag == DW_TAG_namespace ? "(anonymous namespace)" : "?");
}

string_id dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die)
{
	uint64_t key = (uintptr_t)declaration_of(*die).addr;
	string_id name = *map_at(&index->names, key);
	const char *symbol = name ? NULL : mangled_name(index, die);
	char *text = NULL;

	if (symbol) {
		name = readable_name(symbol);
	} else if (!name && dwarf_diename(die)) {
		write_name(index, die, 0, &text);
		name = string_from(text);
		free(text);
	}
	*map_at(&index->names, key) = name;
	return name;
}

void dwarf_index_free(struct dwarf_index *index)
{
	for (size_t at = 0; at < index->units.count; at++) {
		free(index->units.items[at].ranges.items);
		free(index->units.items[at].unnamed_types.items);
	}
	free(index->units.items);
	free(index->entries.items);
	map_free(&index->unit_numbers);
	map_free(&index->entry_numbers);
	map_free(&index->names);
}

#endif
