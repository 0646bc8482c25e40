/* The inline path of <tickprof.h>. It is compiled into programs, so these layouts and symbols are
 * ABI for good. Do not use them directly. */
#ifndef TICKPROF_INLINE_H
#define TICKPROF_INLINE_H

#ifndef TICKPROF_H
#error "include <tickprof.h> instead"
#endif

#ifdef __cplusplus
#define TICKPROF_SIGNATURE_ __PRETTY_FUNCTION__
#define TICKPROF_CAST_(type, value) reinterpret_cast<type>(value)
extern "C" {
#else
#define TICKPROF_SIGNATURE_ ""
#define TICKPROF_CAST_(type, value) ((type)(value))
#endif

#define TICKPROF_ABI_FRAMES 1024
/* Added to a stack address whose function may return while the frame stays open. */
#define TICKPROF_ABI_LOOSE 1U

/* The start of a thread's block, which the library owns and which outlives the thread. */
struct tickprof_abi_thread {
	uint32_t depth;
	/* The inline path may use the frames below it. Whatever needs the thread's attention, on
	 * any thread, sets it to 0. */
	uint32_t limit;
	/* A method ID, and above it the low half of the stack address at the push, which orders
	 * the frame among native ones. */
	uint64_t frames[TICKPROF_ABI_FRAMES];
};

/* One use of TICKPROF_FUNCTION or TICKPROF_SCOPE. */
struct tickprof_abi_site {
	const char *name;
	const char *signature; /* in C++, where it supplies the name's class and namespace */
	const char *file;
	uint32_t line;
	tickprof_method_id id; /* 0 until first use */
};

TICKPROF_EXPORT_ extern __thread struct tickprof_abi_thread *tickprof_abi_self
	__attribute__((tls_model("initial-exec")));

/* The slow halves. Each does the whole operation; those that open a frame return the old depth. */
#define TICKPROF_SLOW_ TICKPROF_EXPORT_ __attribute__((cold, nothrow))
TICKPROF_SLOW_ unsigned tickprof_abi_push(uint64_t frame);
TICKPROF_SLOW_ unsigned tickprof_abi_enter(struct tickprof_abi_site *site, uint64_t place);
TICKPROF_SLOW_ void tickprof_abi_leave(unsigned depth);
TICKPROF_SLOW_ void tickprof_abi_pop_to(unsigned depth);

#ifdef __x86_64__
/* The same, but they keep every register except r10 and r11, and the red zone. Not for C to call.
 */
TICKPROF_SLOW_ void tickprof_abi_push_trampoline(void);
TICKPROF_SLOW_ void tickprof_abi_enter_trampoline(void);
TICKPROF_SLOW_ void tickprof_abi_leave_trampoline(void);
TICKPROF_SLOW_ void tickprof_abi_pop_to_trampoline(void);
#endif

#if defined(__x86_64__) && !defined(__code_model_large__) && !defined(__clang_analyzer__)
#ifdef __CET__
#define TICKPROF_LANDING_ "\n\tendbr64"
#else
#define TICKPROF_LANDING_ ""
#endif
/* For a call, the compiler would save registers on the fast path too. This goes through the GOT,
 * since lazy binding would overwrite r10 and r11. The trampoline supplies the place. */
#define TICKPROF_GO_SLOW_(half, argument)                                                          \
	__asm__ __volatile__("{movq %q0, %%r10|mov r10, %q0}\n\t"                                  \
			     "{leaq .Ltickprof%=(%%rip), %%r11|lea r11, [rip + .Ltickprof%=]}\n\t" \
			     "{jmp *" #half "_trampoline@GOTPCREL(%%rip)"                          \
			     "|jmp qword ptr [rip + " #half "_trampoline@GOTPCREL]}\n"             \
			     ".Ltickprof%=:" TICKPROF_LANDING_                                     \
			     :                                                                     \
			     : "r"(argument)                                                       \
			     : "r10", "r11", "cc", "memory")
#define TICKPROF_SLOW_ENTER_(site) TICKPROF_GO_SLOW_(tickprof_abi_enter, site)
#else
#define TICKPROF_GO_SLOW_(half, argument) half(argument)
#define TICKPROF_SLOW_ENTER_(site) tickprof_abi_enter(site, tickprof_sp_() << 32)
#endif

#define TICKPROF_RARELY_(condition) __builtin_expect(!!(condition), 0)
#define TICKPROF_LOAD_(object) __atomic_load_n(&(object), __ATOMIC_RELAXED)

/* A fiber may resume on another thread, so the thread pointer must be read afresh each time. */
TICKPROF_INLINE_ struct tickprof_abi_thread *tickprof_thread_(void)
{
#ifdef __aarch64__
	struct tickprof_abi_thread *thread;
	uint64_t offset;

	__asm__ __volatile__("mrs %0, tpidr_el0\n\t"
			     "adrp %1, :gottprel:tickprof_abi_self\n\t"
			     "ldr %1, [%1, #:gottprel_lo12:tickprof_abi_self]\n\t"
			     "ldr %0, [%0, %1]"
			     : "=&r"(thread), "=&r"(offset));
	return thread;
#else
	return TICKPROF_LOAD_(tickprof_abi_self);
#endif
}

#if defined(__x86_64__) && defined(__clang__)
register uint64_t tickprof_rsp_ __asm__("rsp");
#endif

/* The compiler has to know that this depends on the stack pointer, or it may put off the function's
 * prologue until afterwards. gcc learns it from an operand on the stack, which is not read. */
TICKPROF_INLINE_ uint64_t tickprof_sp_(void)
{
#if defined(__x86_64__) && defined(__clang__)
	return tickprof_rsp_;
#elif defined(__x86_64__)
	uint64_t address;

	__asm__("{movq %%rsp, %0|mov %0, rsp}"
		: "=r"(address)
		: "m"(*TICKPROF_CAST_(const char *, __builtin_dwarf_cfa())));
	return address;
#else
	return TICKPROF_CAST_(uint64_t, __builtin_frame_address(0));
#endif
}

/* These two are relaxed atomic accesses. gcc would spend an extra instruction on each. */
TICKPROF_INLINE_ int tickprof_barred_(const struct tickprof_abi_thread *thread, unsigned frame)
{
#if defined(__x86_64__) && !defined(__clang__)
	__asm__ goto("{cmpl %1, %0|cmp %0, %1}\n\tjae %l2"
		     :
		     : "r"(frame), "m"(thread->limit)
		     : "cc"
		     : barred);
	return 0;
barred:
	return 1;
#else
	return frame >= TICKPROF_LOAD_(thread->limit);
#endif
}

TICKPROF_INLINE_ void tickprof_set_frame_(struct tickprof_abi_thread *thread, unsigned depth,
					  uint64_t frame)
{
#if defined(__x86_64__) && !defined(__clang__)
	__asm__ __volatile__("{movq %1, %0|mov %0, %1}" : "=m"(thread->frames[depth]) : "r"(frame));
#else
	__atomic_store_n(&thread->frames[depth], frame, __ATOMIC_RELAXED);
#endif
}

TICKPROF_INLINE_ void tickprof_store_(struct tickprof_abi_thread *thread, unsigned depth,
				      uint64_t frame)
{
	tickprof_set_frame_(thread, depth, frame);
	/* Hands the frame to the library's acquire when it copies a blocked thread's stack. */
	__atomic_store_n(&thread->depth, depth + 1, __ATOMIC_RELEASE);
	/* A signal handler that ran between those two stores has used the slot. Storing the depth
	 * first would save this store, but a sample in between would show the slot's last frame. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	tickprof_set_frame_(thread, depth, frame);
}

TICKPROF_INLINE_ unsigned tickprof_depth(void)
{
	return TICKPROF_LOAD_(tickprof_thread_()->depth);
}

TICKPROF_INLINE_ void tickprof_push_frame_(uint64_t frame)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();
	unsigned depth = thread->depth;

	if (TICKPROF_RARELY_(tickprof_barred_(thread, depth)))
		TICKPROF_GO_SLOW_(tickprof_abi_push, frame);
	else
		tickprof_store_(thread, depth, frame);
}

TICKPROF_INLINE_ void tickprof_push(tickprof_method_id id)
{
	tickprof_push_frame_((tickprof_sp_() + TICKPROF_ABI_LOOSE) << 32 | id);
}

TICKPROF_INLINE_ void tickprof_push_at(tickprof_method_id id, const void *local)
{
	tickprof_push_frame_(TICKPROF_CAST_(uint64_t, local) >> 1 << 33 | id);
}

TICKPROF_INLINE_ void tickprof_pop_to(unsigned depth)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();

	if (TICKPROF_RARELY_(tickprof_barred_(thread, depth) || depth > thread->depth))
		TICKPROF_GO_SLOW_(tickprof_abi_pop_to, depth);
	else
		__atomic_store_n(&thread->depth, depth, __ATOMIC_RELAXED);
}

TICKPROF_INLINE_ void tickprof_pop(void)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();
	unsigned depth = thread->depth;

	/* Without any frame, this wraps round to one past every limit. */
	if (TICKPROF_RARELY_(tickprof_barred_(thread, depth - 1)))
		TICKPROF_GO_SLOW_(tickprof_abi_pop_to, depth ? depth - 1 : 1);
	else
		__atomic_store_n(&thread->depth, depth - 1, __ATOMIC_RELAXED);
}

TICKPROF_INLINE_ void tickprof_poll(void)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();

	if (TICKPROF_RARELY_(tickprof_barred_(thread, 0)))
		TICKPROF_GO_SLOW_(tickprof_abi_pop_to, thread->depth);
}

/* In a function that calls setjmp, gcc warns of named variables that it keeps in registers. It
 * does not of a struct's members, and the padding keeps the whole out of a register. */
struct tickprof_scope_ {
	unsigned depth;
	char padding[8];
};

TICKPROF_INLINE_ struct tickprof_scope_ tickprof_enter_(struct tickprof_abi_site *site)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();
	struct tickprof_scope_ scope = { thread->depth, { 0 } };
	tickprof_method_id id = TICKPROF_LOAD_(site->id);

	if (TICKPROF_RARELY_(tickprof_barred_(thread, scope.depth)) || TICKPROF_RARELY_(!id))
		TICKPROF_SLOW_ENTER_(site);
	else
		tickprof_store_(thread, scope.depth, tickprof_sp_() << 32 | id);
	return scope;
}

TICKPROF_INLINE_ void tickprof_leave_(const struct tickprof_scope_ *scope)
{
	struct tickprof_abi_thread *thread = tickprof_thread_();

	if (TICKPROF_RARELY_(tickprof_barred_(thread, scope->depth)) ||
	    TICKPROF_RARELY_(thread->depth != scope->depth + 1))
		TICKPROF_GO_SLOW_(tickprof_abi_leave, scope->depth);
	else
		__atomic_store_n(&thread->depth, scope->depth, __ATOMIC_RELAXED);
}

#define TICKPROF_SCOPE_(name, signature, unique) TICKPROF_SCOPE_AT_(name, signature, unique)
#define TICKPROF_SCOPE_AT_(name, signature, unique)                                                \
	static struct tickprof_abi_site tickprof_site_##unique = { name, signature, __FILE__,      \
								   __LINE__, 0 };                  \
	struct tickprof_scope_ tickprof_scope_##unique                                             \
		__attribute__((cleanup(tickprof_leave_), unused)) =                                \
			tickprof_enter_(&tickprof_site_##unique)

TICKPROF_INLINE_ void tickprof_request_leave_(const struct tickprof_request *request)
{
	tickprof_request_end(*request);
}

#define TICKPROF_REQUEST_(name, unique) TICKPROF_REQUEST_AT_(name, unique)
#define TICKPROF_REQUEST_AT_(name, unique)                                                         \
	struct tickprof_request tickprof_request_##unique                                          \
		__attribute__((cleanup(tickprof_request_leave_), unused)) =                        \
			tickprof_request_begin(name)

#ifdef __cplusplus
}
#endif

#endif
