/* Spends its time in x86-64 assembly that keeps its frame's address below the stack pointer, as
 * OpenSSL's SHA-512 does. */
#include <time.h>

#define FUNCTION(name, body)                                                                       \
	void name(long count);                                                                     \
	__asm__(".pushsection .text; .p2align 6; .globl " #name "; .type " #name                   \
		", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc; .size " #name     \
		", . - " #name "; .popsection")
/* The frame's one word is %rdx. CFA = *(rsp - 8) + 8. */
#define COUNT_DOWN                                                                                 \
	"mov %rsp, %rax; .cfi_def_cfa_register rax; push %rdx; mov %rax, -8(%rsp)\n"               \
	".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8; xor %eax, %eax\n"                         \
	"1: dec %rdi; jnz 1b; mov -8(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret"

FUNCTION(dispatch, "test %rdi, %rdi; .byte 0x0f, 0x85; .long variant - . - 4; ret");
FUNCTION(variant, "xor %edx, %edx\n" COUNT_DOWN);
FUNCTION(calls_once, "push %rbx; .cfi_def_cfa_offset 16; call dispatch\n"
		     "pop %rbx; .cfi_def_cfa_offset 8; ret");

/* Its frame holds a second copy of its return address. */
FUNCTION(shadowed, "mov (%rsp), %rdx\n" COUNT_DOWN);

int main(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		calls_once(10000000);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		shadowed(10000000);
	return 0;
}
