/* Defines a function that stands in front of libc's, and finds the one behind it. */
#ifndef TKP_PRELOAD_WRAPPER_H
#define TKP_PRELOAD_WRAPPER_H

#include <dlfcn.h>

/* The next definition is found at load, since a forked child or a handler may be first to call. */
#define WRAPPER(type, name, parameters)                                                            \
	static __typeof__(name) *next_##name;                                                      \
	__attribute__((constructor)) static void find_##name(void)                                 \
	{                                                                                          \
		next_##name = dlsym(RTLD_NEXT, #name);                                             \
	}                                                                                          \
	__attribute__((visibility("default"))) type name parameters

#define NEXT(name) (next_##name ? next_##name : (find_##name(), next_##name))

#endif
