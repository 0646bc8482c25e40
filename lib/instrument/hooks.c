/* The hooks of -finstrument-functions: a frame for each call.
 *
 * longjmp, and with clang an exception, leave functions without their exit hook. So each open call
 * remembers where its return address lies, and a new call at or above that place ends it. */
#include <tickprof.h>

#include "instrument/names.h"
#include "util/util.h"

#define CALLS_MAX 256
#define FRAME_WORDS_MAX 1024
/* A call more than this far above an open one is on another stack: a fiber's, or a signal
 * handler's. */
#define SAME_STACK TKP_MIB

#define HOOK __attribute__((visibility("default"))) void

HOOK on_enter(void *function, void *return_address) __asm__("__cyg_profile_func_enter");
HOOK on_exit_from(void *function, void *return_address) __asm__("__cyg_profile_func_exit");

struct call {
	void *function;
	void *return_address;
	uintptr_t place;
	unsigned depth;
};

static __thread struct {
	unsigned count;
	unsigned untracked; /* calls past CALLS_MAX, which are simply pushed and popped */
	bool naming;	    /* an instrumented allocator must not be entered twice */
	struct call calls[CALLS_MAX];
} open_calls;

__attribute__((no_sanitize("address", "thread"))) static uintptr_t
place_of(void *const *hook_frame, const void *return_address)
{
	for (size_t at = 2; at < FRAME_WORDS_MAX; at++) {
		if (hook_frame[at] == return_address)
			return (uintptr_t)&hook_frame[at];
	}
	return (uintptr_t)hook_frame;
}

/* An inlined function shares its place and its return address with the one that it is in. */
static bool has_been_left(const struct call *open, const struct call *fresh)
{
	if (open->place == fresh->place)
		return open->return_address != fresh->return_address ||
		       open->function == fresh->function;
	return open->place < fresh->place && fresh->place - open->place < SAME_STACK;
}

static void close_from(unsigned index)
{
	open_calls.count = index;
	open_calls.untracked = 0;
	tickprof_pop_to(open_calls.calls[index].depth);
}

HOOK on_enter(void *function, void *return_address)
{
	struct call call = { function, return_address,
			     place_of(__builtin_frame_address(0), return_address), 0 };
	tickprof_method_id id;

	if (open_calls.naming)
		return;
	open_calls.naming = true;
	id = tkp_function_id(function);
	open_calls.naming = false;
	while (open_calls.count > 0 &&
	       has_been_left(&open_calls.calls[open_calls.count - 1], &call))
		close_from(open_calls.count - 1);
	call.depth = tickprof_depth();
	if (open_calls.count < CALLS_MAX) {
		unsigned index = open_calls.count++;

		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		open_calls.calls[index] = call;
	} else {
		open_calls.untracked++;
	}
	tickprof_push_at(id, (const void *)call.place);
}

HOOK on_exit_from(void *function, void *return_address)
{
	if (open_calls.naming)
		return;
	if (open_calls.untracked > 0) {
		open_calls.untracked--;
		tickprof_pop();
		return;
	}
	for (unsigned index = open_calls.count; index-- > 0;) {
		const struct call *call = &open_calls.calls[index];

		if (call->function == function && call->return_address == return_address) {
			close_from(index);
			return;
		}
	}
}
