/* A host's sanitizer intercepts our calls of memcpy, strlen and their like, but sees neither our
 * stores nor our atomics. It would report uninitialised memory and races that are not there, and
 * fail the host. The weak symbols are null in a host without one. */
#ifndef TKP_OS_SANITIZERS_H
#define TKP_OS_SANITIZERS_H

#include <stdbool.h>

#define TKP_WEAK __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtimes' names */
TKP_WEAK void __msan_scoped_disable_interceptor_checks(void);
TKP_WEAK void __msan_scoped_enable_interceptor_checks(void);
TKP_WEAK void AnnotateIgnoreWritesBegin(const char *file, int line);
TKP_WEAK void AnnotateIgnoreWritesEnd(const char *file, int line);

#ifndef __has_feature
#define __has_feature(name) 0
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* For the calling thread. Calls nest, and are async-signal-safe. */
static inline void tkp_msan_ignore(bool ignore)
{
	if (ignore && __msan_scoped_disable_interceptor_checks)
		__msan_scoped_disable_interceptor_checks();
	if (!ignore && __msan_scoped_enable_interceptor_checks)
		__msan_scoped_enable_interceptor_checks();
}

/* For a thread of ours, which must undo it before it ends. It covers reads too. When the library
 * itself is built with ThreadSanitizer, nothing is ignored. */
static inline void tkp_tsan_ignore(bool ignore)
{
#if !defined(__SANITIZE_THREAD__) && !__has_feature(thread_sanitizer)
	if (AnnotateIgnoreWritesBegin && AnnotateIgnoreWritesEnd)
		(ignore ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)(__FILE__, __LINE__);
#endif
	(void)ignore;
}

#endif
