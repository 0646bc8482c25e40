/* The inline path jumps here with its argument in r10 and the address to come back to in r11. A
 * call would overwrite the red zone, and stepping over that first would leave the host's unwind
 * rules wrong for an instruction. Only r10, r11 and the flags change.
 *
 * The general registers and xmm0 to xmm15 go on the stack, where a garbage collector looks for
 * pointers. The rest goes in the thread's own area. That goes on the stack too if the thread
 * has no block yet, or if the area is taken: by the slow path that a signal handler interrupted,
 * or by one that it left through siglongjmp. The x87 registers stay where they are, since the slow
 * path has no use for them. */
#include "thread/trampoline.h"

#include <stdatomic.h>
#include <stdbool.h>

#ifdef __x86_64__

#include <cpuid.h>

#define TEXT(number) #number
#define VALUE(macro) TEXT(macro)

/* Bits of XCR0. */
#define STATE_AVX (1 << 2)
#define STATE_AVX512 (7 << 5)
#define STATE_APX (1 << 19)
#define STATE_UPPER_PARTS (STATE_AVX | (1 << 6)) /* of vector registers 0 to 15 */

/* XSAVE and XRSTOR take up to 150 ns. While the upper parts are unused, less will do. */
#define SHORTCUT_UNKNOWN 0
#define SHORTCUT_NONE 1
#define SHORTCUT_XMM 2	  /* there is nothing else to save */
#define SHORTCUT_AVX512 3 /* zmm16 to zmm31 and the masks are moved one by one */

#define HAS_XINUSE (1 << 2) /* in EAX of CPUID's leaf 13, subleaf 1 */

/* Any thread stores it, and all store the same; relaxed. */
__attribute__((used)) atomic_int tkp_trampoline_shortcut;

void tkp_trampoline_choose_shortcut(void);

/* Called after XSAVE. On some of Intel's processors, a move of 512 bits lowers the core's clock. */
__attribute__((used)) void tkp_trampoline_choose_shortcut(void)
{
	unsigned eax, ebx, ecx, edx;
	int shortcut = SHORTCUT_NONE;
	unsigned enabled;
	bool is_amd;

	__asm__ __volatile__("xgetbv" : "=a"(enabled), "=d"(edx) : "c"(0));
	__cpuid(0, eax, ebx, ecx, edx);
	is_amd = ebx == signature_AMD_ebx;
	__cpuid_count(13, 1, eax, ebx, ecx, edx);
	if (eax & HAS_XINUSE && enabled & STATE_AVX && !(enabled & STATE_APX)) {
		if (!(enabled & STATE_AVX512))
			shortcut = SHORTCUT_XMM;
		else if (is_amd)
			shortcut = SHORTCUT_AVX512;
	}
	atomic_store_explicit(&tkp_trampoline_shortcut, shortcut, memory_order_relaxed);
}

/* Each thread's own, and its signal handlers'. */
__attribute__((used, tls_model("initial-exec"))) __thread struct {
	const struct tickprof_abi_thread *thread;
	struct tkp_xsave_area *area; /* NULL while it is taken */
} tkp_trampoline_self;

void tkp_trampoline_use_area(const struct tickprof_abi_thread *thread, struct tkp_xsave_area *area)
{
	tkp_trampoline_self.area = area;
	atomic_signal_fence(memory_order_seq_cst);
	tkp_trampoline_self.thread = thread;
}

/* clang-format off */
__asm__(
	/* AVX brings MXCSR. The processor leaves out what it lacks. We never use the AMX tiles. */
	".set .Lcomponents, " VALUE(STATE_AVX | STATE_AVX512 | STATE_APX) "\n"
	".set .Lupper_parts, " VALUE(STATE_UPPER_PARTS) "\n"
	".set .Lunknown, " VALUE(SHORTCUT_UNKNOWN) "\n"
	".set .Lnone, " VALUE(SHORTCUT_NONE) "\n"
	".set .Lxmm, " VALUE(SHORTCUT_XMM) "\n"
	".set .Lxsave_bytes, " VALUE(TKP_XSAVE_BYTES) "\n"
	".set .Lxsave_header, 512\n"
	".set .Losxsave, 1 << 27\n"
	".set .Lred_zone, 128\n"
	".set .Lpushed, 10 * 8\n"

	/* ECX of CPUID's leaf 1 with its low bit set, or 0 before the first use, which may precede
	 * our constructors. Any thread stores it, and all store the same. */
	".local tkp_cpu_features\n"
	".comm tkp_cpu_features, 4, 4\n"

	".pushsection .text\n"

	".macro tkp_trampoline target\n"
	".globl \\target\\()_trampoline\n"
	".type \\target\\()_trampoline, @function\n"
	".p2align 4\n"
	"\\target\\()_trampoline:\n"
	"	.cfi_startproc\n"
	"	.cfi_def_cfa_offset 0\n"
	"	.cfi_register %rip, %r11\n"
	"	endbr64\n"
	"	lea -.Lred_zone(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset .Lred_zone\n"
	"	push %r11\n"
	"	.cfi_def_cfa_offset .Lred_zone + 8\n"
	"	.cfi_offset %rip, -.Lred_zone - 8\n"
	"	mov \\target@GOTPCREL(%rip), %r11\n"
	"	jmp tkp_call_keeping_registers\n"
	"	.cfi_endproc\n"
	".size \\target\\()_trampoline, . - \\target\\()_trampoline\n"
	".endm\n"

	"tkp_trampoline tickprof_abi_enter\n"
	"tkp_trampoline tickprof_abi_leave\n"
	"tkp_trampoline tickprof_abi_pop_to\n"
	"tkp_trampoline tickprof_abi_push\n"
	".purgem tkp_trampoline\n"

	/* Calls r11(r10, the host's stack pointer << 32). */
	".type tkp_call_keeping_registers, @function\n"
	".p2align 4\n"
	"tkp_call_keeping_registers:\n"
	"	.cfi_startproc\n"
	"	.cfi_def_cfa_offset .Lred_zone + 8\n"
	"	.cfi_offset %rip, -.Lred_zone - 8\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset .Lred_zone + 16\n"
	"	.cfi_offset %rbp, -.Lred_zone - 16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	push %rbx\n"
	"	.cfi_offset %rbx, -.Lred_zone - 24\n"
	"	push %r12\n"
	"	.cfi_offset %r12, -.Lred_zone - 32\n"
	"	push %r13\n"
	"	.cfi_offset %r13, -.Lred_zone - 40\n"
	"	.irp name, rax, rcx, rdx, rsi, rdi, r8, r9\n"
	"	push %\\name\n"
	"	.endr\n"
	"	sub $16 * 16, %rsp\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movups %xmm\\n, 16 * \\n(%rsp)\n"
	"	.endr\n"
	"	and $-16, %rsp\n"
	"	mov %r10, %rdi\n"
	"	lea .Lred_zone + 16(%rbp), %rsi\n"
	"	shl $32, %rsi\n"

	/* rbx is the area, and r12 where to give it back or 0. r13 is the shortcut taken. */
	"	xor %r12d, %r12d\n"
	"	mov tkp_trampoline_shortcut(%rip), %r13d\n"
	"	cmp $.Lnone, %r13d\n"
	"	jbe .Lno_shortcut\n"
	"	mov $1, %ecx\n"
	"	xgetbv\n"
	"	test $.Lupper_parts, %eax\n"
	"	jnz .Lupper_parts_in_use\n"
	"	cmp $.Lxmm, %r13d\n"
	"	jne .Lfind_area\n"
	"	call *%r11\n"
	"	jmp .Lclear_upper_parts\n"
	".Lupper_parts_in_use:\n"
	"	mov $.Lnone, %r13d\n"

	".Lno_shortcut:\n"
	"	mov tkp_cpu_features(%rip), %ecx\n"
	"	test %ecx, %ecx\n"
	"	jnz .Lfeatures_known\n"
	"	mov $1, %eax\n"
	"	cpuid\n"
	"	or $1, %ecx\n"
	"	mov %ecx, tkp_cpu_features(%rip)\n"
	".Lfeatures_known:\n"
	"	test $.Losxsave, %ecx\n"
	"	jnz .Lfind_area\n"
	"	call *%r11\n"
	"	jmp .Lrestore_xmm\n"

	".Lfind_area:\n"
	"	mov tickprof_abi_self@gottpoff(%rip), %rax\n"
	"	mov %fs:(%rax), %rax\n"
	"	mov %fs:0, %rcx\n"
	"	add tkp_trampoline_self@gottpoff(%rip), %rcx\n"
	"	cmp %rax, (%rcx)\n"
	"	jne .Lon_stack\n"
	"	xor %ebx, %ebx\n"
	"	xchg %rbx, 8(%rcx)\n"
	"	test %rbx, %rbx\n"
	"	jz .Lon_stack\n"
	"	lea 8(%rcx), %r12\n"
	"	jmp .Lsave\n"
	".Lon_stack:\n"
	"	sub $.Lxsave_bytes, %rsp\n"
	"	and $-64, %rsp\n"
	"	mov %rsp, %rbx\n"
	/* XRSTOR faults on stray bits in the header, which XSAVE does not clear. */
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"	movq $0, .Lxsave_header + 8 * \\n(%rbx)\n"
	"	.endr\n"

	".Lsave:\n"
	"	cmp $.Lnone, %r13d\n"
	"	ja .Lmove\n"
	"	mov $.Lcomponents, %eax\n"
	"	xor %edx, %edx\n"
	"	xsave64 (%rbx)\n"
	"	call *%r11\n"
	"	cmp $.Lunknown, %r13d\n"
	"	jne .Lchosen\n"
	"	call tkp_trampoline_choose_shortcut\n"
	".Lchosen:\n"
	"	mov $.Lcomponents, %eax\n"
	"	xor %edx, %edx\n"
	"	xrstor64 (%rbx)\n"
	"	jmp .Lgive_back\n"

	/* These offsets keep clear of XSAVE's header. */
	".Lmove:\n"
	"	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
	"	vmovdqa64 %zmm\\n, 64 * \\n(%rbx)\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"	kmovq %k\\n, 8 * \\n(%rbx)\n"
	"	.endr\n"
	"	call *%r11\n"
	"	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
	"	vmovdqa64 64 * \\n(%rbx), %zmm\\n\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"	kmovq 8 * \\n(%rbx), %k\\n\n"
	"	.endr\n"
	".Lclear_upper_parts:\n"
	"	vzeroupper\n"
	".Lgive_back:\n"
	"	test %r12, %r12\n"
	"	jz .Lrestore_xmm\n"
	"	mov %rbx, (%r12)\n"

	".Lrestore_xmm:\n"
	/* Without a VEX prefix, these leave the upper parts as they are. */
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movups 16 * (\\n - 16) - .Lpushed(%rbp), %xmm\\n\n"
	"	.endr\n"
	"	lea -.Lpushed(%rbp), %rsp\n"
	"	.irp name, r9, r8, rdi, rsi, rdx, rcx, rax\n"
	"	pop %\\name\n"
	"	.endr\n"
	"	pop %r13\n"
	"	.cfi_restore %r13\n"
	"	pop %r12\n"
	"	.cfi_restore %r12\n"
	"	pop %rbx\n"
	"	.cfi_restore %rbx\n"
	"	pop %rbp\n"
	"	.cfi_restore %rbp\n"
	"	.cfi_def_cfa %rsp, .Lred_zone + 8\n"
	"	mov (%rsp), %r11\n"
	"	lea .Lred_zone + 8(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset 0\n"
	"	.cfi_register %rip, %r11\n"
	"	jmp *%r11\n"
	"	.cfi_endproc\n"
	".size tkp_call_keeping_registers, . - tkp_call_keeping_registers\n"
	".popsection\n");
/* clang-format on */

#else

void tkp_trampoline_use_area(const struct tickprof_abi_thread *thread, struct tkp_xsave_area *area)
{
	(void)thread;
	(void)area;
}

#endif
