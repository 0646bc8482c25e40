/* AddressSanitizer's shared runtime, which gcc links, ends the program unless it is the first
 * library, for fear that an earlier one replaces malloc. Ours replaces nothing that it needs: each
 * wrapper goes on to the next definition. ASAN_OPTIONS adds to these defaults. A program's own
 * definition takes their place, which is why tickprof record sets the variable too. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtime's name */
const char *__asan_default_options(void);

/* It is called before the runtime is ready for instrumented code. */
__attribute__((visibility("default"), no_sanitize_address)) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
