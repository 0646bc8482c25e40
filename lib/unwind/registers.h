/* A thread's registers, numbered as DWARF numbers them. */
#ifndef TKP_UNWIND_REGISTERS_H
#define TKP_UNWIND_REGISTERS_H

#include <stdlib.h>
#include <ucontext.h>

#include "util/util.h"

#if defined(__x86_64__)
#define TKP_REGISTERS 17
#define TKP_REG_FP 6
#define TKP_REG_SP 7
#define TKP_REG_PC 16
#define TKP_REG_RETURN 16 /* the usual column of the return address */
#define TKP_SAVED_MAX 7	  /* the callee-saved registers, and that address */
#define TKP_RED_ZONE 128  /* bytes below the stack pointer that a function may use */
#define TKP_PERF_REGISTER_MASK 0xff01ffU
#define TKP_CODE_ADDRESS_MASK UINT64_MAX
#define TKP_CONTEXT_SP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#else
#define TKP_REGISTERS 33
#define TKP_REG_FP 29
#define TKP_REG_RETURN 30 /* the link register */
#define TKP_REG_SP 31
#define TKP_REG_PC 32
#define TKP_SAVED_MAX 12
#define TKP_RED_ZONE 0
#define TKP_PERF_REGISTER_MASK UINT64_C(0x1ffffffff)
#define TKP_CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* without its authentication code */
#define TKP_CONTEXT_SP_OFFSET offsetof(ucontext_t, uc_mcontext.sp)
#endif

#define TKP_SYSTEM_CALL_ARGUMENTS 6

struct tkp_registers {
	uint64_t known; /* a bit for each */
	uint64_t values[TKP_REGISTERS];
};

static inline void tkp_register_set(struct tkp_registers *registers, unsigned number,
				    uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

static inline void tkp_register_forget(struct tkp_registers *registers, unsigned number)
{
	registers->known &= ~(UINT64_C(1) << number);
}

/* The number may be any that the tables give. */
static inline bool tkp_register_known(const struct tkp_registers *registers, uint64_t number)
{
	return number < TKP_REGISTERS && registers->known >> number & 1;
}

static inline uint64_t tkp_context_register(const ucontext_t *context, unsigned number)
{
#if defined(__x86_64__)
	static const uint8_t places[TKP_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	return (uint64_t)context->uc_mcontext.gregs[places[number]];
#else
	if (number < TKP_REG_SP)
		return context->uc_mcontext.regs[number];
	return number == TKP_REG_SP ? context->uc_mcontext.sp : context->uc_mcontext.pc;
#endif
}

/* Stores the registers that unwinding the calling function needs. */
__attribute__((always_inline)) static inline void
tkp_registers_of_here(struct tkp_registers *registers)
{
#if defined(__x86_64__)
	__asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
			 "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"
			 "mov %%r15, 15*8(%0); lea 0(%%rip), %%rax; mov %%rax, 16*8(%0)"
			 :
			 : "r"(registers->values)
			 : "rax", "memory");
	registers->known = 0x1f0c8;
#else
	__asm__ volatile("stp x19, x20, [%0, #19*8]; stp x21, x22, [%0, #21*8];"
			 "stp x23, x24, [%0, #23*8]; stp x25, x26, [%0, #25*8];"
			 "stp x27, x28, [%0, #27*8]; stp x29, x30, [%0, #29*8];"
			 "mov x9, sp; adr x10, .; stp x9, x10, [%0, #31*8]"
			 :
			 : "r"(registers->values)
			 : "x9", "x10", "memory");
	registers->known = UINT64_C(0x1fff80000);
#endif
}

/* The registers that hold a system call's arguments, in order. */
static inline unsigned tkp_system_call_register(unsigned argument)
{
#if defined(__x86_64__)
	static const uint8_t numbers[TKP_SYSTEM_CALL_ARGUMENTS] = { 5, 4, 1, 10, 8, 9 };

	return numbers[argument];
#else
	return argument;
#endif
}

/* From the text of a blocked thread's /proc/PID/syscall: the call's number, perhaps its arguments,
 * and then sp and pc. False if Linux hides them. */
static inline bool tkp_registers_of_system_call(const char *text, struct tkp_registers *registers)
{
	uint64_t words[TKP_SYSTEM_CALL_ARGUMENTS + 2];
	char *at = strchrnul(text, ' ');
	unsigned count = 0;

	while (*at == ' ' && count < TKP_COUNT(words))
		words[count++] = strtoull(at + 1, &at, 16);
	if (count < 2 || !words[count - 1])
		return false;
	/* vfork() keeps its return address in the first argument's register. */
	for (unsigned argument = 0; argument < count - 2; argument++)
		tkp_register_set(registers, tkp_system_call_register(argument), words[argument]);
	tkp_register_set(registers, TKP_REG_SP, words[count - 2]);
	tkp_register_set(registers, TKP_REG_PC, words[count - 1]);
	return true;
}

/* Where a register stands among those of a perf sample. */
static inline unsigned tkp_perf_register_place(unsigned number)
{
#if defined(__x86_64__)
	static const uint8_t places[TKP_REGISTERS] = { 0,  3,  2,  1,  4,  5,  6,  7, 9,
						       10, 11, 12, 13, 14, 15, 16, 8 };

	return places[number];
#else
	return number;
#endif
}

#endif
