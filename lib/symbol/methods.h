/* The names behind method IDs. The registry only grows and takes no lock, so it is safe in signal
 * handlers and across fork, and names outlive the code that registered them. */
#ifndef TKP_SYMBOL_METHODS_H
#define TKP_SYMBOL_METHODS_H

#include <stdatomic.h>

#include <tickprof.h>
#include <tickprof/reader.h>

#include "util/util.h"

#define TKP_NAME_MAX 1023
/* For a native function, whose mangled name is of no use in part. Readers take up to 16 KiB. */
#define TKP_SYMBOL_MAX 16383

/* IDs of the frames that the profiler adds to say what it could not see. */
enum tkp_marker {
	TKP_MARKER_UNKNOWN,
	TKP_MARKER_OVERFLOW,
	TKP_MARKER_TRUNCATED,
	TKP_MARKER_NO_FRAME,
	TKP_MARKER_UNSAMPLED,
	TKP_MARKER_LOST,
	TKP_MARKER_KERNEL,
	TKP_MARKER_CUT_SHORT,
	TKP_MARKER_HIDDEN,
	TKP_MARKER_TOO_BRIEF,
	TKP_MARKER_STARTING,
	TKP_MARKERS
};

/* An object's number in the file being written; valid while `epoch` is the encoder's. */
struct tkp_file_id {
	uint32_t epoch;
	uint32_t id;
};

/* A module is kept like a method: its path is the name, its build ID the file. */
#define TKP_KIND_MODULE UINT32_MAX

struct tkp_method_key {
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t kind;		   /* an enum tickprof_function_kind, or TKP_KIND_MODULE */
	tickprof_method_id module; /* these two if native */
	uint64_t address;
};

struct tkp_method {
	struct tkp_method_key key; /* fixed before the ID is known to anyone */
	_Atomic tickprof_method_id id;
	_Atomic tickprof_method_id children[2]; /* in its bucket; each is set once, by anyone */
	struct tkp_file_id written;		/* the flusher's */
};

tickprof_method_id tkp_method_intern(const struct tkp_method_key *key);
/* Any number is safe: one that was never handed out gives "[unknown]". */
struct tkp_method *tkp_method_get(tickprof_method_id id);
tickprof_method_id tkp_site_register(struct tickprof_abi_site *site);
void tkp_methods_limit(size_t bytes);

#endif
