/* The inline path's way to its slow halves on x86-64: "slow_path registers|unwinds|small_stack".
 * It needs nothing but the public header, so the tests build it in many ways. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <tickprof.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define TRAP_FLAG 0x100
#define GENERAL "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r12, r13, r14, r15"
#define LOW "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define HIGH "16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"

/* The assembly below knows these offsets. */
struct state {
	unsigned char vectors[32][64];
	uint64_t masks[8];
	uint64_t general[13];
	uint64_t red_zone[16];
	double x87;
};

enum width {
	XMM = 1,
	YMM = 2,
	ZMM = 4,
	AVX512_ONLY = 8 /* zmm16 to zmm31 and the masks */
};

__attribute__((used)) struct state before, after;
__attribute__((used)) unsigned widths;

/* Loads `before`, enters the site as the header does, and stores `after`. */
void enter_with_state(struct tickprof_abi_site *site);
/* clang-format off */
__asm__(".pushsection .text\n"
	".macro move_one op, load, memory, name\n"
	"	.if \\load; \\op \\memory(%rip), %\\name\n"
	"	.else; \\op %\\name, \\memory(%rip); .endif\n"
	".endm\n"
	".macro move_all load, state\n"
	"	testb $1, widths(%rip); jz 1f\n"
	"	.irp n, " LOW "; move_one movups, \\load, \\state+64*\\n, xmm\\n; .endr\n"
	"1:	testb $2, widths(%rip); jz 1f\n"
	"	.irp n, " LOW "; move_one vmovups, \\load, \\state+64*\\n, ymm\\n; .endr\n"
	"1:	testb $4, widths(%rip); jz 1f\n"
	"	.irp n, " LOW "; move_one vmovups, \\load, \\state+64*\\n, zmm\\n; .endr\n"
	"1:	testb $8, widths(%rip); jz 1f\n"
	"	.irp n, " HIGH "; move_one vmovups, \\load, \\state+64*\\n, zmm\\n; .endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7; move_one kmovq, \\load, \\state+2048+8*\\n, k\\n; .endr\n"
	"1:	.set .Lat, 2112\n"
	"	.irp name, " GENERAL "\n"
	"	move_one movq, \\load, \\state+.Lat, \\name; .set .Lat, .Lat + 8\n"
	"	.endr\n"
	".endm\n"
	"enter_with_state:\n"
	"	.irp name, rbx, rbp, r12, r13, r14, r15; push %\\name; .endr\n"
	"	mov %rdi, %r10\n"
	"	.irp n, " LOW "; mov before+2216+8*\\n(%rip), %rax; mov %rax, 8*\\n-128(%rsp); .endr\n"
	"	fldl before+2344(%rip)\n"
	"	move_all 1, before\n"
	"	lea 2f(%rip), %r11\n"
	"	jmp *tickprof_abi_enter_trampoline@GOTPCREL(%rip)\n"
	"2:	endbr64\n"
	"	move_all 0, after\n"
	"	fstpl after+2344(%rip)\n"
	"	.irp n, " LOW "; mov 8*\\n-128(%rsp), %rax; mov %rax, after+2216+8*\\n(%rip); .endr\n"
	"	testb $14, widths(%rip); jz 1f; vzeroupper\n"
	"1:	.irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
	"	ret\n"
	".popsection\n");
/* clang-format on */

/* A new site has its name copied, for which libc uses the widest registers that it can. */
static void check_registers(unsigned chosen)
{
	static unsigned line;
	size_t low_bytes = chosen & ZMM ? 64 : chosen & YMM ? 32 : 16;
	char name[700] = "";
	struct tickprof_abi_site site = { name, "", __FILE__, ++line, 0 };
	unsigned depth = tickprof_depth();

	memset(name, 'n', sizeof name - 1);
	for (size_t at = 0; at < sizeof before; at++)
		((unsigned char *)&before)[at] = (unsigned char)(at * 7 + at / 256 + line);
	before.x87 = line / 3.0;
	memset(&after, 0, sizeof after);
	widths = chosen;
	enter_with_state(&site);
	CHECK(site.id && tickprof_depth() == depth + 1);
	for (int at = 0; at < 16; at++)
		CHECK(memcmp(before.vectors[at], after.vectors[at], low_bytes) == 0);
	if (chosen & AVX512_ONLY) {
		CHECK(memcmp(before.vectors + 16, after.vectors + 16, sizeof after.vectors / 2) ==
		      0);
		CHECK(memcmp(before.masks, after.masks, sizeof after.masks) == 0);
	}
	CHECK(memcmp(before.general, after.general, sizeof after.general) == 0);
	CHECK(memcmp(before.red_zone, after.red_zone, sizeof after.red_zone) == 0);
	CHECK(before.x87 == after.x87);
	tickprof_pop();
}

/* The first time round, the thread has no block yet. */
static void *check_twice(void *chosen)
{
	check_registers(*(unsigned *)chosen);
	check_registers(*(unsigned *)chosen);
	return NULL;
}

static void check_each_width(void)
{
	unsigned choices[] = { XMM, YMM, XMM | AVX512_ONLY, ZMM | AVX512_ONLY };
	int count = __builtin_cpu_supports("avx512bw") ? 4 : __builtin_cpu_supports("avx") ? 2 : 1;
	pthread_t thread;

	for (int at = 0; at < count; at++) {
		CHECK(pthread_create(&thread, NULL, check_twice, &choices[at]) == 0);
		pthread_join(thread, NULL);
	}
}

/* Until the thread has a block, the limit is a read-only 0. */
__attribute__((always_inline)) static inline void force_slow_path(void)
{
	if (__atomic_load_n(&tickprof_abi_self->limit, __ATOMIC_SEQ_CST))
		__atomic_store_n(&tickprof_abi_self->limit, 0, __ATOMIC_SEQ_CST);
}

/* A leaf, whose array is in the red zone. */
__attribute__((noinline)) static double work_slowly(double value)
{
	volatile double kept[4] = { value, 2, 3, 4 };

	force_slow_path();
	TICKPROF_FUNCTION();
	force_slow_path();
	tickprof_push(1);
	force_slow_path();
	tickprof_pop();
	force_slow_path();
	return value * (kept[0] + kept[1] + kept[2] + kept[3]);
}

static void *volatile root;
static volatile int steps;
static volatile int steps_unwound;

/* Its own slow path finds the thread's save area taken. */
static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
	void *addresses[64];
	int count = backtrace(addresses, 64);

	(void)number;
	(void)info;
	*flags = root ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
	if (!root)
		return;
	steps++;
	while (count > 0 && addresses[count - 1] != root)
		count--;
	steps_unwound += count > 0;
	CHECK(work_slowly(2) == 22);
	force_slow_path();
}

__attribute__((noinline)) static void step_through(void)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	volatile double one = 1;
	void *first;

	backtrace(&first, 1);
	CHECK(work_slowly(one) == 10 && sigaction(SIGTRAP, &action, NULL) == 0);
	root = __builtin_return_address(0);
	raise(SIGTRAP);
	CHECK(work_slowly(one) == 10);
	root = NULL;
	CHECK(steps > 400);
	CHECK(steps_unwound == steps);
	CHECK(tickprof_depth() == 0);
}

static void *work_near_stack_end(void *unused)
{
	pthread_attr_t attributes;
	size_t size;
	void *low;

	CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
	CHECK(pthread_attr_getstack(&attributes, &low, &size) == 0 && work_slowly(1) == 10);
	*(volatile char *)__builtin_alloca((size_t)((char *)&size - (char *)low) - 1536) = 0;
	CHECK(work_slowly(2) == 22);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	CHECK(argc == 2);
	if (strcmp(argv[1], "registers") == 0) {
		check_each_width();
	} else if (strcmp(argv[1], "unwinds") == 0) {
		step_through();
	} else {
		CHECK(pthread_create(&thread, NULL, work_near_stack_end, NULL) == 0);
		pthread_join(thread, NULL);
	}
	puts("done");
	return 0;
}
