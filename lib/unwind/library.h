/* Which libunwind is loaded, and what to say if it cannot be. */
#ifndef TKP_UNWIND_LIBRARY_H
#define TKP_UNWIND_LIBRARY_H

#ifdef __x86_64__
#define TKP_UNWIND_LIBRARY "libunwind-x86_64.so.8"
#else
#define TKP_UNWIND_LIBRARY "libunwind-aarch64.so.8"
#endif

#define TKP_NO_UNWIND_LIBRARY TKP_UNWIND_LIBRARY " cannot be loaded (Debian: libunwind8)"
#define TKP_BUILT_WITHOUT_UNWIND "tickprof was built without libunwind (Debian: libunwind-dev)"

#endif
