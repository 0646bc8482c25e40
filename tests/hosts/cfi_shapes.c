/* Spends its time in x86-64 assembly with frames like those of OpenSSL and of PLT entries. Each
 * function counts its argument down. */
#include <time.h>

#define FUNCTION(name, body)                                                                       \
	void name(long count);                                                                     \
	__asm__(".pushsection .text; .p2align 4; .globl " #name "; .type " #name                   \
		", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc; .size " #name     \
		", . - " #name "; .popsection")
#define COUNT_DOWN "1: dec %rdi; jnz 1b\n"
#define ALIGN_STACK "sub $256, %rsp; and $-64, %rsp\n"

FUNCTION(counts, COUNT_DOWN "ret");

FUNCTION(frame_in_rax, "mov %rsp, %rax; .cfi_def_cfa_register rax\n" ALIGN_STACK COUNT_DOWN
		       "mov %rax, %rsp; .cfi_def_cfa_register rsp; ret");

/* A helper leaves the scratch register alone, and its tables do not say so. */
FUNCTION(frame_in_r11, "mov %rsp, %r11; .cfi_def_cfa_register r11\n" ALIGN_STACK "call counts\n"
		       "mov %r11, %rsp; .cfi_def_cfa_register rsp; ret");

FUNCTION(overwrites_r12,
	 "push %r12; .cfi_def_cfa_offset 16; .cfi_offset r12, -16; xor %r12, %r12\n" COUNT_DOWN
	 "pop %r12; .cfi_def_cfa_offset 8; ret");

FUNCTION(frame_in_r12,
	 "push %r12; .cfi_def_cfa_offset 16; .cfi_offset r12, -16\n"
	 "mov %rsp, %r12; .cfi_def_cfa_register r12\n" ALIGN_STACK "call overwrites_r12\n"
	 "mov %r12, %rsp; .cfi_def_cfa_register rsp; pop %r12; .cfi_def_cfa_offset 8; ret");

/* CFA = *(rsp + 8 + r9 * 8) + 8 */
FUNCTION(frame_behind_index,
	 "mov %rsp, %rax; .cfi_def_cfa_register rax\n" ALIGN_STACK
	 "mov $5, %r9; mov %rax, 8(%rsp, %r9, 8)\n"
	 ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
	 "xor %eax, %eax\n" COUNT_DOWN "mov 48(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret");

/* CFA = *(rsp - 128) + 8 */
FUNCTION(frame_in_red_zone,
	 "mov %rsp, %rax; .cfi_def_cfa_register rax\n" ALIGN_STACK "mov %rax, -128(%rsp)\n"
	 ".cfi_escape 0x0f, 6, 0x77, 0x80, 0x7f, 0x06, 0x23, 8\n"
	 "xor %eax, %eax\n" COUNT_DOWN "mov -128(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret");

FUNCTION(return_in_register,
	 "pop %rsi; .cfi_def_cfa_offset 0; .cfi_register rip, rsi; movq $0, -8(%rsp)\n" COUNT_DOWN
	 "push %rsi; .cfi_def_cfa_offset 8; .cfi_restore rip; ret");

/* CFA = rsp + 8 + ((rip & 15) >= 11) * 8. One loop is on each side of that boundary. */
FUNCTION(like_a_plt_entry,
	 ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n"
	 "mov %edi, %esi; 2: dec %esi; jnz 2b; .nops 3; push $0\n" COUNT_DOWN
	 ".cfi_def_cfa rsp, 16; pop %rax; .cfi_def_cfa_offset 8; ret");

int main(void)
{
	void (*const shapes[])(long) = { frame_in_rax,	     frame_in_r11,	frame_in_r12,
					 frame_behind_index, frame_in_red_zone, return_in_register,
					 like_a_plt_entry };

	for (unsigned at = 0; at < sizeof shapes / sizeof *shapes; at++) {
		for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 8;)
			shapes[at](1000000);
	}
	return 0;
}
