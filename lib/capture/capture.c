#include "capture/capture.h"

#include <pthread.h>

#include "target/target.h"
#include "thread/self.h"
#include "util/racy_copy.h"

#define STACK_SIZE_MAX (64 * TKP_MIB)

extern void *main_stack_end __asm__("__libc_stack_end");

/* The thread's own stack is known to reach down to here. */
static __thread uint64_t lowest_page __attribute__((tls_model("initial-exec")));

uint64_t tkp_stack_top(uint64_t sp, uint64_t tcb_addr)
{
	uint64_t top = (uint64_t)main_stack_end;

	if (sp < tcb_addr && (tcb_addr < top || sp >= top))
		top = tcb_addr;
	return sp < top && top - sp < STACK_SIZE_MAX ? top : 0;
}

size_t tkp_stack_copy_size(uint64_t sp, uint64_t top)
{
	return top ? tkp_min(top - sp, TKP_STACK_COPY_MAX) : TKP_STACK_COPY_MAX;
}

/* The kernel reads the new mask before it looks at the bad `how`. */
static bool is_readable(uint64_t address)
{
	return TKP_SYS(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* A guard page or a hole lies between a thread's stack and any fiber's below it. */
static bool is_own_stack(uint64_t sp, uint64_t top)
{
	/* Where none does, what was mapped last time may have been freed since. */
	for (uint64_t at = (sp | (TKP_PAGE_MIN - 1)) + 1;
	     at < tkp_min(top, sp + TKP_STACK_COPY_MAX); at += TKP_PAGE_MIN) {
		if (!is_readable(at))
			return false;
	}
	if (!lowest_page || lowest_page > top || top - lowest_page > STACK_SIZE_MAX)
		lowest_page = top & ~(TKP_PAGE_MIN - 1);
	while (lowest_page > sp && is_readable(lowest_page - TKP_PAGE_MIN))
		lowest_page -= TKP_PAGE_MIN;
	return lowest_page <= sp;
}

bool tkp_own_stack_reaches(size_t size)
{
	for (size_t depth = 0; depth < size; depth += TKP_PAGE_MIN) {
		if (!is_readable((uint64_t)pthread_self() - depth))
			return false;
	}
	return true;
}

/* The sizes of the explicit part, which are read once. */
struct explicit_part {
	uint32_t depth;
	uint32_t label_bytes;
};

static struct explicit_part measure(struct tkp_shadow_stack *shadow)
{
	struct explicit_part part = { 0 };

	if (!shadow)
		return part;
	/* Pairs with the release in tickprof_store_(). */
	part.depth = (uint32_t)tkp_min(__atomic_load_n(&shadow->abi.depth, __ATOMIC_ACQUIRE),
				       TICKPROF_ABI_FRAMES);
	tkp_racy_copy(&part.label_bytes, &shadow->labels.size, sizeof part.label_bytes);
	if (part.label_bytes > TKP_LABEL_BYTES || atomic_load(&shadow->labels_changing))
		part.label_bytes = 0;
	return part;
}

static void fill(struct tkp_capture *capture, struct tkp_shadow_stack *shadow,
		 struct explicit_part part)
{
	memset(capture, 0, sizeof *capture);
	if (!shadow)
		return;
	capture->depth = part.depth;
	capture->label_bytes = part.label_bytes;
	capture->request = tkp_request_note_sample(&shadow->requests);
	for (uint32_t at = 0; at < part.depth; at++)
		capture->frames[at] = __atomic_load_n(&shadow->abi.frames[at], __ATOMIC_RELAXED);
	tkp_racy_copy(tkp_capture_labels(capture), shadow->labels.text, part.label_bytes);
}

void tkp_capture_fill(struct tkp_capture *capture, struct tkp_shadow_stack *shadow)
{
	fill(capture, shadow, measure(shadow));
}

struct tkp_item *tkp_capture_reserve(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns,
				     struct tkp_shadow_stack *shadow, size_t stack_bytes)
{
	struct explicit_part part = measure(shadow);
	struct tkp_item *item = tkp_queue_reserve(
		deliver, tid, time_ns,
		sizeof(struct tkp_capture) +
			(part.depth + tkp_words(part.label_bytes)) * sizeof(uint64_t) +
			TKP_RED_ZONE + stack_bytes);

	if (item)
		fill(tkp_item_body(item), shadow, part);
	return item;
}

static bool red_zone_is_on_another_page(uint64_t sp)
{
	return (sp - TKP_RED_ZONE) / TKP_PAGE_MIN != sp / TKP_PAGE_MIN;
}

void tkp_capture_read_stack(struct tkp_capture *capture, const struct tkp_image *memory,
			    uint64_t sp, size_t size)
{
	char *to = tkp_capture_stack(capture);
	size_t copied = tkp_image_read(memory, to, sp - TKP_RED_ZONE, TKP_RED_ZONE + size);

	capture->red_zone_bytes = copied ? TKP_RED_ZONE : 0;
	if (!copied && red_zone_is_on_another_page(sp))
		copied = tkp_image_read(memory, to, sp, size);
	capture->stack_bytes = (uint32_t)copied;
}

static bool is_on_stack(const stack_t *stack, uint64_t address)
{
	return address - (uint64_t)stack->ss_sp < stack->ss_size;
}

/* The kernel sets few flags, and no link. */
static bool is_signal_context(const char *bytes)
{
	uint64_t flags_and_link[2];

	memcpy(flags_and_link, bytes, sizeof flags_and_link);
	return flags_and_link[0] <= UINT8_MAX && flags_and_link[1] == 0;
}

/* The kernel's context for a handler records the alternate stack that it lies on. That of the
 * outermost handler has a stack pointer from elsewhere. Returns the offset of its end, or 0. */
static size_t find_signal_context(const struct tkp_capture *capture, uint64_t *interrupted_sp)
{
	struct tkp_stack_copy copy = tkp_capture_stack_copy(capture);
	uint64_t sp = capture->registers.values[TKP_REG_SP];

	for (size_t at = capture->red_zone_bytes;
	     sp % sizeof sp == 0 && at + sizeof(ucontext_t) <= copy.size; at += sizeof sp) {
		const char *bytes = (const char *)copy.bytes + at;
		stack_t stack;

		memcpy(&stack, bytes + offsetof(ucontext_t, uc_stack), sizeof stack);
		if (stack.ss_size > STACK_SIZE_MAX || stack.ss_size < TKP_PAGE_MIN ||
		    !is_on_stack(&stack, sp) ||
		    !is_on_stack(&stack, copy.start + at + sizeof(ucontext_t)))
			continue;
		memcpy(interrupted_sp, bytes + TKP_CONTEXT_SP_OFFSET, sizeof *interrupted_sp);
		if (!is_on_stack(&stack, *interrupted_sp) && is_signal_context(bytes))
			return at + sizeof(ucontext_t);
	}
	return 0;
}

void tkp_capture_read_interrupted_stack(struct tkp_capture *capture, const struct tkp_image *memory,
					uint64_t tcb_addr, size_t size)
{
	uint64_t sp = 0;
	size_t kept = find_signal_context(capture, &sp);
	size_t wanted;

	if (!kept || kept >= size)
		return;
	wanted = tkp_min(size - kept, tkp_stack_copy_size(sp, tkp_stack_top(sp, tcb_addr)));
	capture->interrupted_start = sp - TKP_RED_ZONE;
	capture->interrupted_bytes =
		(uint32_t)tkp_image_read(memory, tkp_capture_stack(capture) + kept,
					 capture->interrupted_start, TKP_RED_ZONE + wanted);
	if (capture->interrupted_bytes)
		capture->stack_bytes = (uint32_t)kept;
}

static void copy_own_stack(struct tkp_capture *capture, uint64_t sp, size_t size)
{
	if (!red_zone_is_on_another_page(sp) || is_readable(sp - TKP_RED_ZONE))
		capture->red_zone_bytes = TKP_RED_ZONE;
	capture->stack_bytes = (uint32_t)(capture->red_zone_bytes + size);
	tkp_racy_copy_block((uint64_t *)tkp_capture_stack(capture),
			    (const uint64_t *)(sp - capture->red_zone_bytes),
			    capture->stack_bytes / sizeof sp);
}

static size_t unknown_stack_copy_size(bool in_handler)
{
	return TKP_STACK_COPY_MAX / (in_handler ? 1 : 2);
}

/* A capture of the calling thread from `sp` up, without its registers. */
static struct tkp_item *capture_own_stack(tkp_item_fn *deliver, uint64_t sp, bool in_handler)
{
	uint64_t top = sp % sizeof sp ? 0 : tkp_stack_top(sp, (uint64_t)pthread_self());
	bool own = !in_handler && top && is_own_stack(sp, top);
	size_t size = own ? tkp_stack_copy_size(sp, top) : unknown_stack_copy_size(in_handler);
	struct tkp_item *item = tkp_capture_reserve(deliver, tkp_gettid(), tkp_now_ns(),
						    tkp_self_if_attached(), size);

	if (item && own)
		copy_own_stack(tkp_item_body(item), sp, size);
	else if (item)
		tkp_capture_read_stack(tkp_item_body(item), &tkp_this_process.memory, sp, size);
	return item;
}

struct tkp_item *tkp_capture_self(tkp_item_fn *deliver, const ucontext_t *context)
{
	uint64_t sp = tkp_context_register(context, TKP_REG_SP);
	bool in_handler = is_on_stack(&context->uc_stack, sp);
	struct tkp_item *item = capture_own_stack(deliver, sp, in_handler);
	struct tkp_capture *capture;

	if (!item)
		return NULL;
	capture = tkp_item_body(item);
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		tkp_register_set(&capture->registers, number,
				 tkp_context_register(context, number));
	if (in_handler)
		tkp_capture_read_interrupted_stack(capture, &tkp_this_process.memory,
						   (uint64_t)pthread_self(),
						   unknown_stack_copy_size(true));
	return item;
}

struct tkp_item *tkp_capture_here(tkp_item_fn *deliver, bool prefers_explicit)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	struct tkp_registers registers = { 0 };
	struct tkp_item *item;

	/* A child has no queue until our fork handler has run, and some children never run it. */
	if (!tkp_in_own_process())
		return NULL;
	/* Relaxed: it is the caller's own. */
	if (prefers_explicit && shadow && __atomic_load_n(&shadow->abi.depth, __ATOMIC_RELAXED))
		return tkp_capture_reserve(deliver, tkp_gettid(), tkp_now_ns(), shadow, 0);
	tkp_registers_of_here(&registers);
	item = capture_own_stack(deliver, registers.values[TKP_REG_SP], false);
	if (item)
		((struct tkp_capture *)tkp_item_body(item))->registers = registers;
	return item;
}
