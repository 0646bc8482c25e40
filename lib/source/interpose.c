#include "source/interpose.h"

#include <dlfcn.h>

#include "runtime/workers.h"
#include "target/target.h"
#include "util/racy_copy.h"

/* One visit of every object. */
struct pass {
	const struct tkp_hook_set *set;
	void (*visit)(struct pass *pass);
	bool may_be_filtered;
	uint64_t settled_loads; /* the count of loads at a time when none was under way */
	int error;

	struct tkp_loaded_object object;
	uint64_t loads;
	size_t position; /* the program's is 0 */
	bool is_libc;
	bool is_past_libc;
	uint64_t defined; /* a bit for each hook whose name an earlier object has */
};

static int visit_object(const struct tkp_object *object, void *context)
{
	struct pass *pass = context;

	if (object->in_other_namespace)
		return 0;
	pass->object = tkp_loaded_object_of(object->info);
	pass->loads = object->loads;
	pass->is_libc = tkp_object_find_symbol(&pass->object, "gnu_get_libc_version", NULL);
	pass->visit(pass);
	pass->is_past_libc |= pass->is_libc;
	pass->position++;
	return pass->error != 0;
}

static struct pass run_pass(struct pass pass, void (*visit)(struct pass *pass))
{
	int result;

	pass.visit = visit;
	result = tkp_this_process.list_objects(&tkp_this_process, visit_object, &pass);
	if (result < 0)
		pass.error = result;
	return pass;
}

static bool implements_set(const struct pass *pass)
{
	for (size_t at = 0; !pass->is_libc && !pass->is_past_libc && at < pass->set->count; at++) {
		const struct tkp_hook *hook = &pass->set->hooks[at];

		if (!hook->is_derived && tkp_object_find_symbol(&pass->object, hook->name, NULL))
			return true;
	}
	return false;
}

static void find_definitions(struct pass *pass)
{
	bool implements = implements_set(pass);

	if (pass->position == 0 && implements)
		pass->error = -ENOEXEC;
	if (pass->position > 0 && !(pass->object.dynamic.flags & DF_1_NODELETE) &&
	    tkp_object_segment_at(&pass->object, (uint64_t)find_definitions))
		pass->error = -ESTALE;
	for (size_t at = 0; !pass->is_past_libc && at < pass->set->count; at++) {
		const struct tkp_hook *hook = &pass->set->hooks[at];
		const Elf64_Sym *symbol = tkp_object_find_symbol(&pass->object, hook->name, NULL);

		if (!symbol || pass->defined >> at & 1)
			continue;
		pass->defined |= UINT64_C(1) << at;
		if (hook->is_derived && !implements)
			continue;
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			*hook->real =
				(tkp_any_fn *)(pass->object.info->dlpi_addr + symbol->st_value);
		else
			pass->error = -ENOTSUP;
	}
}

static const struct tkp_hook *hook_for(const struct tkp_hook_set *set, uint64_t real)
{
	for (size_t at = 0; real && at < set->count; at++) {
		if ((uint64_t)*set->hooks[at].real == real)
			return &set->hooks[at];
	}
	return NULL;
}

/* The linker and the host may be storing to it. */
static uint64_t load_word(const uint64_t *word)
{
	uint64_t value;

	tkp_racy_copy_words(&value, word, 1);
	return value;
}

static void replace(struct pass *pass, uint64_t *word, uint64_t from, uint64_t to)
{
	if (!pass->error && from != to && load_word(word) == from)
		pass->error = tkp_object_replace_word(&pass->object, word, from, to,
						      pass->may_be_filtered);
}

/* Lazy binding would find the hook, also under another name that the object has for the function.
 */
static void bind_to_real(void *context, const struct tkp_binding *binding)
{
	struct pass *pass = context;
	const Elf64_Sym *own = tkp_object_find_symbol(&pass->object, binding->name, NULL);
	const struct tkp_hook *hook =
		own ? hook_for(pass->set, pass->object.info->dlpi_addr + own->st_value) : NULL;

	for (size_t at = 0; at < pass->set->count; at++) {
		if (strcmp(pass->set->hooks[at].name, binding->name) == 0)
			hook = &pass->set->hooks[at];
	}
	if (binding->is_plt_slot && hook && *hook->real)
		replace(pass, binding->word, load_word(binding->word), (uint64_t)*hook->real);
}

static void bind_implementations(struct pass *pass)
{
	if (implements_set(pass))
		tkp_object_each_binding(&pass->object, bind_to_real, pass);
}

static void change_symbol(struct pass *pass, Elf64_Sym *symbol)
{
	uint64_t bias = pass->object.info->dlpi_addr;
	const struct tkp_hook *hook = hook_for(pass->set, bias + symbol->st_value);

	if (hook && symbol->st_shndx != SHN_UNDEF)
		replace(pass, &symbol->st_value, symbol->st_value, (uint64_t)hook->hook - bias);
}

/* Other names for the same function are changed too. Those of libc are for wrappers to call. */
static void change_symbols(struct pass *pass)
{
	Elf64_Sym *symbol = NULL;

	if (implements_set(pass)) {
		for (size_t left = tkp_object_symbols(&pass->object, &symbol); left > 0; left--)
			change_symbol(pass, symbol++);
	}
	for (size_t at = 0; pass->is_libc && at < pass->set->count; at++) {
		while ((symbol = tkp_object_find_symbol(&pass->object, pass->set->hooks[at].name,
							symbol)))
			change_symbol(pass, symbol);
	}
}

static void hook_binding(void *context, const struct tkp_binding *binding)
{
	struct pass *pass = context;
	uint64_t value = load_word(binding->word);
	const struct tkp_hook *hook = hook_for(pass->set, value);

	if (hook)
		replace(pass, binding->word, value, (uint64_t)hook->hook);
}

static void hook_bindings(struct pass *pass)
{
	if (!implements_set(pass))
		tkp_object_each_binding(&pass->object, hook_binding, pass);
}

static void unhook_plt_slot(void *context, const struct tkp_binding *binding)
{
	struct pass *pass = context;

	for (size_t at = 0; binding->is_plt_slot && at < pass->set->count; at++)
		replace(pass, binding->word, (uint64_t)pass->set->hooks[at].hook,
			(uint64_t)*pass->set->hooks[at].real);
}

static void unhook_plt_slots(struct pass *pass)
{
	if (pass->loads == pass->settled_loads)
		tkp_object_each_binding(&pass->object, unhook_plt_slot, pass);
}

/* The linker changes the protection of an object that it is loading, so we must not write to one.
 * dladdr() waits until any dlopen is over. */
static void await_loads(void)
{
	Dl_info unused;

	dladdr((void *)await_loads, &unused);
}

int tkp_interpose(struct tkp_hook_set *set)
{
	const struct pass first = { .set = set, .may_be_filtered = tkp_may_be_filtered() };
	int error;

	if (!set->has_searched) {
		struct pass search = run_pass(first, find_definitions);

		set->search_result = search.error	   ? search.error
				     : search.is_past_libc ? 0
							   : -ENOEXEC;
		set->has_searched = true;
	}
	error = set->search_result;
	if (!error)
		error = run_pass(first, bind_implementations).error;
	if (!error)
		error = run_pass(first, change_symbols).error;
	if (error)
		return error;
	/* A later dlopen finds only the hooks, and so has no word for us to change. */
	await_loads();
	set->is_in_place = true;
	return run_pass(first, hook_bindings).error;
}

static void do_nothing(struct pass *pass)
{
	(void)pass;
}

void tkp_interpose_bypass(struct tkp_hook_set *set)
{
	struct pass first = { .set = set };

	if (!set->is_in_place || !tkp_workers_includes_caller())
		return;
	set->is_in_place = false;
	first.may_be_filtered = tkp_may_be_filtered();
	first.settled_loads = run_pass(first, do_nothing).loads;
	await_loads();
	run_pass(first, unhook_plt_slots);
}

const char *tkp_interpose_cause(int error)
{
	switch (error) {
	case -ENOEXEC:
		return "they are linked into the program itself";
	case -ESTALE:
		return "tickprof is inside a library that could be unloaded (link that with -z nodelete)";
	case -EDEADLK:
		return "the process was forked while the dynamic linker was locked";
	case -ENOTSUP:
		return "they are indirect functions";
	default:
		return "Linux refuses to make the dynamic linker's tables writable (SELinux, or systemd's MemoryDenyWriteExecute)";
	}
}
