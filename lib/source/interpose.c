#include "source/interpose.h"

#include <dlfcn.h>

#include "target/target.h"
#include "util/racy_copy.h"

/* One visit of every object. */
struct pass {
	const struct tkp_hook_set *set;
	void (*visit)(struct pass *pass);
	bool undoes;
	int error;

	struct tkp_loaded_object object;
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
	pass->is_libc = tkp_object_find_symbol(&pass->object, "gnu_get_libc_version", NULL);
	pass->visit(pass);
	pass->is_past_libc |= pass->is_libc;
	pass->position++;
	return pass->error != 0;
}

static struct pass run_pass(const struct tkp_hook_set *set, void (*visit)(struct pass *pass),
			    bool undoes)
{
	struct pass pass = { .set = set, .visit = visit, .undoes = undoes };
	int result = tkp_this_process.list_objects(&tkp_this_process, visit_object, &pass);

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

static uint64_t address_before(const struct pass *pass, const struct tkp_hook *hook)
{
	return (uint64_t)(pass->undoes ? hook->hook : *hook->real);
}

static uint64_t address_after(const struct pass *pass, const struct tkp_hook *hook)
{
	return (uint64_t)(pass->undoes ? *hook->real : hook->hook);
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
		pass->error = tkp_object_replace_word(&pass->object, word, from, to);
}

/* Lazy binding would find the hook. */
static void bind_to_real(void *context, const struct tkp_binding *binding)
{
	struct pass *pass = context;

	for (size_t at = 0; binding->is_plt_slot && at < pass->set->count; at++) {
		const struct tkp_hook *hook = &pass->set->hooks[at];

		if (*hook->real && strcmp(hook->name, binding->name) == 0)
			replace(pass, binding->word, load_word(binding->word),
				(uint64_t)*hook->real);
	}
}

static void bind_implementations(struct pass *pass)
{
	if (implements_set(pass))
		tkp_object_each_binding(&pass->object, bind_to_real, pass);
}

static void change_symbols(struct pass *pass)
{
	uint64_t bias = pass->object.info->dlpi_addr;

	for (size_t at = 0; !pass->is_past_libc && at < pass->set->count; at++) {
		const struct tkp_hook *hook = &pass->set->hooks[at];
		Elf64_Sym *symbol = NULL;

		while (*hook->real &&
		       (symbol = tkp_object_find_symbol(&pass->object, hook->name, symbol)))
			replace(pass, &symbol->st_value, address_before(pass, hook) - bias,
				address_after(pass, hook) - bias);
	}
}

static void change_binding(void *context, const struct tkp_binding *binding)
{
	struct pass *pass = context;
	uint64_t value = load_word(binding->word);

	for (size_t at = 0; value && at < pass->set->count; at++) {
		const struct tkp_hook *hook = &pass->set->hooks[at];

		if (value == address_before(pass, hook))
			replace(pass, binding->word, value, address_after(pass, hook));
	}
}

static void change_bindings(struct pass *pass)
{
	if (!implements_set(pass))
		tkp_object_each_binding(&pass->object, change_binding, pass);
}

/* The linker changes the protection of an object that it is loading, so we must not write to one.
 * dladdr() waits until any dlopen is over, and a later one finds only the new addresses. */
static int change_addresses(const struct tkp_hook_set *set, bool undoes)
{
	int error = run_pass(set, change_symbols, undoes).error;
	Dl_info unused;

	if (error)
		return error;
	dladdr(set, &unused);
	return run_pass(set, change_bindings, undoes).error;
}

int tkp_interpose(struct tkp_hook_set *set)
{
	int error;

	if (!set->has_searched) {
		struct pass search = run_pass(set, find_definitions, false);

		set->search_result = search.error	   ? search.error
				     : search.is_past_libc ? 0
							   : -ENOEXEC;
		set->has_searched = true;
	}
	error = set->search_result;
	if (!error)
		error = run_pass(set, bind_implementations, false).error;
	return error ? error : change_addresses(set, false);
}

void tkp_interpose_undo(struct tkp_hook_set *set)
{
	if (set->has_searched && !set->search_result)
		change_addresses(set, true);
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
