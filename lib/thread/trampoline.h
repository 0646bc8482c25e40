/* On x86-64 the inline path reaches its slow halves through trampolines that keep the host's
 * registers, so that the compiler need save none. */
#ifndef TKP_THREAD_TRAMPOLINE_H
#define TKP_THREAD_TRAMPOLINE_H

#include <tickprof.h>

/* XSAVE's standard format, up to the end of the AVX-512 state. */
#define TKP_XSAVE_BYTES 2688

struct tkp_xsave_area {
#ifdef __x86_64__
	_Alignas(64) char bytes[TKP_XSAVE_BYTES];
#else
	char unused;
#endif
};

/* The calling thread's trampolines use `area` in place of its stack, which may be small, for as
 * long as `thread` is its block. */
void tkp_trampoline_use_area(const struct tickprof_abi_thread *thread, struct tkp_xsave_area *area);

#endif
