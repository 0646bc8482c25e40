#include "model/demangle.h"

#include "config.h"

#ifdef HAVE_DEMANGLE
char *cxa_demangle(const char *name, char *buffer, size_t *size,
		   int *status) __asm__("__cxa_demangle");

const bool can_demangle = true;

static char *demangle(const char *name)
{
	int status;

	return cxa_demangle(name, NULL, NULL, &status);
}
#else
const bool can_demangle = false;

static char *demangle(const char *name)
{
	(void)name;
	return NULL;
}
#endif

static void drop_clone_suffix(char *symbol)
{
	static const char *const suffixes[] = { ".cold",  ".isra.",	".part.",     ".constprop.",
						".llvm.", ".lto_priv.", ".localalias" };

	for (size_t at = 0; at < TKP_COUNT(suffixes); at++) {
		char *suffix = strstr(symbol, suffixes[at]);

		if (suffix && suffix != symbol)
			*suffix = '\0';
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

string_id readable_name(const char *symbol)
{
	char *plain = format_text("%s", symbol);
	char *demangled = NULL;
	string_id name;

	drop_clone_suffix(plain);
	if (strncmp(plain, "_Z", 2) == 0)
		demangled = demangle(plain);
	if (demangled)
		drop_parameters(demangled);
	name = string_from(demangled ? skip_return_type(demangled) : plain);
	free(demangled);
	free(plain);
	return name;
}
