#include "attach/stacks.h"

#include <fcntl.h>

#include "attach/log.h"
#include "capture/merge_stacks.h"
#include "symbol/kallsyms.h"

/* Innermost first. */
struct kernel_frames {
	size_t count;
	tickprof_method_id methods[TKP_KERNEL_FRAMES_MAX];
};

static struct tkp_kallsyms kallsyms;

bool stacks_load_kernel_names(void)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	bool has_names = tkp_kallsyms_read(&kallsyms, fd);

	tkp_close(fd);
	return has_names;
}

void stacks_free(void)
{
	tkp_kallsyms_free(&kallsyms);
}

void stacks_unwind(struct attached_process *process, const struct tkp_registers *registers,
		   struct tkp_stack_copy stack, uint64_t time_ns)
{
	address_space_publish(&process->space);
	tkp_unwind(&process->unwinder, registers, stack, time_ns);
}

static void add_frame(struct kernel_frames *frames, tickprof_method_id method)
{
	if (frames->count < TKP_KERNEL_FRAMES_MAX &&
	    !(method == TKP_MARKER_KERNEL && frames->count &&
	      frames->methods[frames->count - 1] == method))
		frames->methods[frames->count++] = method;
}

static uint32_t append_kernel(struct attached_process *process, uint32_t stack,
			      const struct kernel_frames *frames)
{
	for (size_t at = frames->count; at-- > 0;)
		stack = tkp_stack_table_child(&process->estimator.tables, stack,
					      frames->methods[at], 0);
	return stack;
}

static uint32_t join(struct attached_process *process, const struct kernel_frames *kernel)
{
	static const struct tkp_capture without_explicit_frames;
	uint32_t depth = (uint32_t)tkp_min(process->settings.opts.max_depth,
					   TICKPROF_ABI_FRAMES - kernel->count);

	return append_kernel(process,
			     tkp_merge_stacks(&process->estimator.tables, &process->unwinder,
					      &without_explicit_frames, depth),
			     kernel);
}

/* A line is "[<0>] NAME+OFFSET/SIZE", or has an address in place of a name that is not known. */
uint32_t stacks_of_wait(struct attached_process *process, const char *kernel_stack)
{
	struct kernel_frames frames = { 0 };

	for (const char *at = kernel_stack; (at = strstr(at, ">] "));) {
		size_t length = strcspn(at += strlen(">] "), "+\n");

		add_frame(&frames,
			  at[length] == '+' ? tkp_kernel_method(at, length) : TKP_MARKER_KERNEL);
	}
	return join(process, &frames);
}

/* The kernel's copy ends at a page that was never touched, as in a large buffer. Reading the page
 * maps the shared page of zeros there, which costs no memory and lets the next copy through. */
static void map_untouched_pages(const struct attached_process *process, struct tkp_stack_copy stack)
{
	static char ignored[TKP_STACK_COPY_MAX];

	address_space_read(&process->space, ignored, stack.start + stack.size,
			   sizeof ignored - stack.size);
}

uint32_t stacks_of_sample(struct attached_process *process, const struct cpu_sample *sample,
			  uint64_t time_ns)
{
	struct kernel_frames frames = { 0 };

	/* A return address may be the first of the next function. */
	for (size_t at = 0; at < sample->kernel_count; at++)
		add_frame(&frames, tkp_kallsyms_method(&kallsyms, sample->kernel[at] - (at > 0)));
	if (sample->in_kernel && !frames.count)
		add_frame(&frames, TKP_MARKER_KERNEL);
	if (sample->abi == PERF_SAMPLE_REGS_ABI_32) {
		tkp_log("a 32-bit program's stacks cannot be unwound; its CPU time is counted, and shows as [unsampled]");
		return tkp_marker_stack(TKP_MARKER_UNSAMPLED);
	}
	process->is_starting &= sample->in_kernel;
	if (sample->abi != PERF_SAMPLE_REGS_ABI_NONE)
		stacks_unwind(process, &sample->registers, sample->stack, time_ns);
	/* Inside exec, the registers belong to memory that has gone. */
	if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE ||
	    (process->is_starting && !process->unwinder.whole))
		return append_kernel(process, tkp_marker_stack(TKP_MARKER_STARTING), &frames);
	if (!process->unwinder.whole && sample->stack_ended_early)
		map_untouched_pages(process, sample->stack);
	return join(process, &frames);
}
