#include "model/demangle.h"

#include <ctype.h>

#include "config.h"

#define STUB_SUFFIX "@plt"
#define RUST_CLOSURE "{{closure}}"
#define RUST_HASH_DIGITS 16
#define RUST_HASH_DIGITS_SHOWN 8
/* libstdc++ refuses a longer symbol. */
#define SHORT_SYMBOL_MAX 1024

/* The hash that ends a symbol of Rust's legacy scheme, or NULL. */
static const char *rust_hash(const char *symbol)
{
	for (const char *at = symbol; (at = strstr(at, "17h")); at++) {
		const char *hash = at + strlen("17h");

		if (strspn(hash, "0123456789abcdef") == RUST_HASH_DIGITS &&
		    hash[RUST_HASH_DIGITS] == 'E')
			return hash;
	}
	return NULL;
}

static bool is_rust_v0(const char *symbol)
{
	return strncmp(symbol, "_R", 2) == 0 && symbol[2] && strchr("CIMNXY", symbol[2]) &&
	       strpbrk(symbol, "0123456789");
}

bool is_mangled(const char *symbol)
{
	return strncmp(symbol, "_Z", 2) == 0 || is_rust_v0(symbol);
}

#ifdef HAVE_IBERTY
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Symbols are untrusted. The demangler's stack grows with a symbol's length, and its output can
 * grow exponentially. */
#define SYMBOL_MAX 16384
#define DEMANGLED_MAX (1 << 20)

struct output {
	ARRAY(char) text;
	jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	if (output->text.count + size > DEMANGLED_MAX)
		longjmp(output->too_long, 1);
	ARRAY_RESERVE(&output->text, output->text.count + size + 1);
	*(char *)mempcpy(output->text.items + output->text.count, piece, size) = '\0';
	output->text.count += size;
}

static bool write_demangled(const char *symbol, bool is_rust, struct output *output)
{
	if (setjmp(output->too_long))
		return false;
	if (is_rust)
		return rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output);
	return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, append,
					  output);
}

static char *demangle(const char *symbol, bool is_rust)
{
	struct output output = { 0 };

	if (strlen(symbol) <= SYMBOL_MAX && write_demangled(symbol, is_rust, &output))
		return output.text.items;
	free(output.text.items);
	return NULL;
}

bool lacks_demangler(const char *symbol)
{
	(void)symbol;
	return false;
}
#elif defined(HAVE_DEMANGLE)
char *cxa_demangle(const char *name, char *buffer, size_t *size,
		   int *status) __asm__("__cxa_demangle");

static char *demangle(const char *symbol, bool is_rust)
{
	int status;

	return is_rust ? NULL : cxa_demangle(symbol, NULL, NULL, &status);
}

bool lacks_demangler(const char *symbol)
{
	return is_rust_v0(symbol) ||
	       (is_mangled(symbol) && (rust_hash(symbol) || strlen(symbol) > SHORT_SYMBOL_MAX));
}
#else
static char *demangle(const char *symbol, bool is_rust)
{
	(void)symbol, (void)is_rust;
	return NULL;
}

bool lacks_demangler(const char *symbol)
{
	return is_mangled(symbol);
}
#endif

/* The length of a suffix such as ".isra.0" at the start of the text, or 0. */
static size_t clone_suffix_length(const char *text)
{
	static const char *const words[] = { ".cold", ".isra",	   ".part",	 ".constprop",
					     ".llvm", ".lto_priv", ".localalias" };

	for (size_t at = 0; at < TKP_COUNT(words); at++) {
		size_t length = strlen(words[at]);

		if (strnlen(text, length) < length || memcmp(text, words[at], length) != 0)
			continue;
		while (text[length] == '.' && isdigit((unsigned char)text[length + 1]))
			length += 1 + strspn(text + length + 1, "0123456789");
		return length;
	}
	return 0;
}

/* Only at the symbol's end: Rust's paths and the names of generated code have dots too. */
static void drop_clone_suffixes(char *symbol)
{
	for (char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
		const char *end = dot;

		for (size_t length; (length = clone_suffix_length(end));)
			end += length;
		if (!*end)
			*dot = '\0';
	}
}

/* The last parenthesis closes the parameters, unless a scope or a template follows it. */
static void drop_parameters(char *name)
{
	char *at = strrchr(name, ')');
	int nesting = 0;

	if (!at || strpbrk(at, ":>}"))
		return;
	for (; at > name; at--) {
		nesting += (*at == ')') - (*at == '(');
		if (nesting == 0) {
			*at = '\0';
			return;
		}
	}
}

/* Only function templates have their return type in their name. */
static const char *skip_return_type(const char *name)
{
	const char *keyword = strstr(name, "operator");
	const char *start = name;
	int nesting = 0;

	if (!*name || name[strlen(name) - 1] != '>')
		return name;
	for (const char *at = name; *at && at != keyword; at++) {
		nesting += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
		if (*at == ' ' && nesting == 0)
			start = at + 1;
	}
	return start;
}

static char *demangle_rust(const char *symbol)
{
	const char *hash = is_rust_v0(symbol) ? NULL : rust_hash(symbol);
	char *name = hash || is_rust_v0(symbol) ? demangle(symbol, true) : NULL;
	const char *last = name ? strrchr(name, ':') : NULL;
	char *with_hash;

	if (!hash || !last || strcmp(last + 1, RUST_CLOSURE) != 0)
		return name;
	with_hash = format_text("%s#%.*s", name, RUST_HASH_DIGITS_SHOWN, hash);
	free(name);
	return with_hash;
}

static string_id make_readable(const char *symbol, bool with_parameters)
{
	char *plain = format_text("%s", symbol);
	const char *text = plain;
	char *demangled;
	string_id name;

	drop_clone_suffixes(plain);
	demangled = is_mangled(plain) ? demangle_rust(plain) : NULL;
	if (demangled) {
		text = demangled;
	} else if (strncmp(plain, "_Z", 2) == 0 && (demangled = demangle(plain, false))) {
		size_t length = strlen(demangled);

		drop_parameters(demangled);
		text = skip_return_type(demangled);
		if (with_parameters && strlen(demangled) < length)
			demangled[strlen(demangled)] = '(';
	}
	name = string_from(text);
	free(demangled);
	free(plain);
	return name;
}

string_id readable_name(const char *symbol)
{
	size_t length = tkp_sat_sub(strlen(symbol), strlen(STUB_SUFFIX));
	string_id name;
	char *text;

	if (strcmp(symbol + length, STUB_SUFFIX) != 0)
		return make_readable(symbol, false);
	text = format_text("%.*s", (int)length, symbol);
	name = make_readable(text, false);
	free(text);
	text = format_text("%s" STUB_SUFFIX, string_text(name));
	name = string_from(text);
	free(text);
	return name;
}

string_id readable_scope(const char *symbol)
{
	return make_readable(symbol, true);
}

string_id name_without_hash(string_id name)
{
	const char *text = string_text(name);
	const char *closure = strstr(text, RUST_CLOSURE "#");
	char *shorter;

	if (!closure)
		return name;
	shorter = format_text("%.*s" RUST_CLOSURE, (int)(closure - text), text);
	name = string_from(shorter);
	free(shorter);
	return name;
}
