/* Turns a capture into frames. The flusher's alone. */
#ifndef TKP_UNWIND_UNWINDER_H
#define TKP_UNWIND_UNWINDER_H

#include "native/queue.h"
#include "unwind/rules.h"

#define TKP_NATIVE_FRAMES_MAX 4096
#define TKP_SITE_SETS 8192
#define TKP_SITE_WAYS 4

/* All that is known of one address of code. */
struct tkp_site {
	uint64_t address;
	uint32_t module_slot;
	uint32_t module_serial;
	tickprof_method_id method;
	uint32_t offset; /* from the function's start */
	struct tkp_rule rule;
};

struct tkp_native_frame {
	tickprof_method_id method;
	uint32_t offset;
	uint64_t sp;
};

struct tkp_unwinder {
	struct tkp_modules modules;
	struct tkp_site sites[TKP_SITE_SETS][TKP_SITE_WAYS];
	uint32_t evictions;

	/* The result, innermost first. */
	bool whole; /* it reaches the thread's first function */
	size_t count;
	struct tkp_native_frame frames[TKP_NATIVE_FRAMES_MAX];
};

void tkp_unwind(struct tkp_unwinder *unwinder, const struct tkp_capture *capture, uint64_t time_ns);

#endif
