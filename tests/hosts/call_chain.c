/* call_chain [labs|strlen]: spends its time in main, outer, inner, and there in a loop or in the
 * PLT stub of the named function. The tests build it in many ways. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#ifdef LINKED
#include <tickprof.h>
#endif

static volatile size_t sum;

static inline __attribute__((always_inline)) void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
		for (size_t turn = 0; turn < 100000; turn++)
			sum = turn;
	}
}

#ifdef __x86_64__
#define TRAP_FLAG 0x100

/* Some processors never take a timer's interrupt in a stub. So the program is single-stepped to the
 * stub's indirect jump, and spends its time in the handler there. */
static void linger(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const unsigned char *code = (const unsigned char *)registers[REG_RIP];

	(void)number;
	(void)info;
	code += code[0] == 0xf2;
	if (code[0] != 0xff || code[1] != 0x25)
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	spin();
}

static inline __attribute__((always_inline)) void step_to_stub(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = linger, .sa_flags = SA_SIGINFO },
		  NULL);
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
}
#else
#define step_to_stub abort
#endif

__attribute__((noinline)) static void inner(const char *callee)
{
	/* These two give the frame a rule with DWARF expressions. */
	_Alignas(64) volatile char letter = *callee;
	volatile char *text = __builtin_alloca(strlen(callee) + 1);

	text[0] = '\0';
	if (!letter) {
		spin();
		return;
	}
	step_to_stub();
	sum = letter == 'l' ? (size_t)labs(letter) : strlen((const char *)text);
}

__attribute__((noinline)) static void outer(const char *callee)
{
	inner(callee);
	sum++;
}

int main(int argc, char **argv)
{
#ifdef LINKED
	if (tickprof_start(NULL) != 0)
		return 1;
#endif
	outer(argc > 1 ? argv[1] : "");
	return 0;
}
