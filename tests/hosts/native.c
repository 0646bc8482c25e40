/* Scenarios for native stacks. None of them has an explicit frame, unless that is its point. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>

#include "host.h"

#define STEP_NS (120 * TKP_MS)
#define FUNCTION __attribute__((noinline)) static void
/* Keeps a call from becoming a jump, and two functions from becoming one. */
#define STAY() __asm__ volatile("" : : "r"(__LINE__) : "memory")

FUNCTION computes(void)
{
	spin(STEP_NS);
	STAY();
}

FUNCTION sleeps(void)
{
	rest(STEP_NS);
	STAY();
}

FUNCTION has_variable_frame(size_t size)
{
	/* It holds stale return addresses, and pages that were never touched. */
	*(volatile char *)__builtin_alloca(size) = 0;
	computes();
	sleeps();
	STAY();
}

static void *second_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "second");
	has_variable_frame(strlen(argument) + 1000);
	STAY();
	return unused;
}

SCENARIO(plain)
{
	pthread_join(start_thread(second_thread, NULL), NULL);
	computes();
	sleeps();
	STAY();
}

static void *sleep_then_end(void *unused)
{
	computes();
	rest(5 * STEP_NS);
	return unused;
}

SCENARIO(ends_unnoticed)
{
	pthread_join(start_thread(sleep_then_end, NULL), NULL);
	for (int round = 0; round < 3; round++)
		CHECK(tickprof_flush() == 0);
	sleeps();
}

FUNCTION recurses(unsigned levels)
{
	if (levels > 1)
		recurses(levels - 1);
	else
		computes();
	STAY();
}

SCENARIO(recursion)
{
	recurses((unsigned)strtoul(argument, NULL, 10));
	STAY();
}

SCENARIO(large_frame)
{
	has_variable_frame(strtoul(argument, NULL, 10));
	STAY();
}

FUNCTION in_signal_handler(int number)
{
	(void)number;
	computes();
	STAY();
}

SCENARIO(signal_frame)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = in_signal_handler }, NULL);
	raise(SIGUSR1);
	STAY();
}

FUNCTION computes_and_sleeps(int number)
{
	TICKPROF_SCOPE("inner");

	(void)number;
	computes();
	sleeps();
	STAY();
}

SCENARIO(alternate_stack)
{
	static char memory[256 * TKP_KIB];
	TICKPROF_SCOPE("outer");

	CHECK(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL) == 0);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = computes_and_sleeps, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

FUNCTION in_fiber(void)
{
	computes();
	STAY();
}

SCENARIO(native_fiber)
{
	static char memory[256 * TKP_KIB];
	static ucontext_t home;
	static ucontext_t fiber;

	CHECK(getcontext(&fiber) == 0);
	fiber.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof memory };
	fiber.uc_link = &home;
	makecontext(&fiber, in_fiber, 0);
	CHECK(swapcontext(&home, &fiber) == 0);
}

static void *open_gate_later(void *unused)
{
	rest(STEP_NS);
	close(open("gate", O_WRONLY));
	return unused;
}

/* The children wait at a FIFO, and so hold their parent up. */
FUNCTION waits_in_spawn(void)
{
	posix_spawn_file_actions_t actions;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, 0, "gate", O_RDONLY, 0);
	CHECK(posix_spawnp(&child, "true", &actions, NULL, (char *[]){ (char[]){ "true" }, NULL },
			   environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	CHECK(wait_for(child) == 0);
}

FUNCTION waits_in_vfork(void)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (child == 0)
		_exit(open("gate", O_RDONLY) < 0); /* NOLINT(clang-analyzer-unix.Vfork) */
	CHECK(wait_for(child) == 0);
}

SCENARIO(waits_for_children)
{
	CHECK(mkfifo("gate", 0600) == 0);
	start_thread(open_gate_later, NULL);
	waits_in_spawn();
	start_thread(open_gate_later, NULL);
	waits_in_vfork();
	STAY();
}

FUNCTION push_from_helper(const char *name)
{
	tickprof_push(tickprof_method_register(name, NULL, 0));
	STAY();
}

FUNCTION builtin(void)
{
	TICKPROF_FUNCTION();
	TICKPROF_SCOPE("phase");

	computes();
	sleeps();
}

FUNCTION interpret(void)
{
	push_from_helper("script");
	builtin();
	tickprof_pop();
}

SCENARIO(mixed)
{
	TICKPROF_SCOPE("request");

	tickprof_label_set("route", "/mixed");
	interpret();
}

#ifdef __x86_64__
#define COUNT_DOWN "1: dec %rdi\n jnz 1b\n ret\n"
#define COUNT_DOWN_CODE "\x48\xff\xcf\x75\xfb\xc3"
#define WRONG_FRAME ".cfi_def_cfa_offset 4000000\n"
#else
#define COUNT_DOWN "1: subs x0, x0, #1\n b.ne 1b\n ret\n"
#define COUNT_DOWN_CODE "\x00\x04\x00\xf1\xe1\xff\xff\x54\xc0\x03\x5f\xd6"
#define WRONG_FRAME ".cfi_def_cfa_offset 4000000\n .cfi_offset 30, -8\n"
#endif

void without_tables(uint64_t rounds);
void with_wrong_tables(uint64_t rounds);

__asm__(".pushsection .text\n"
	".type without_tables, %function\n"
	"without_tables:\n" COUNT_DOWN ".size without_tables, . - without_tables\n"
	".type with_wrong_tables, %function\n"
	"with_wrong_tables:\n .cfi_startproc\n" WRONG_FRAME COUNT_DOWN ".cfi_endproc\n"
	".size with_wrong_tables, . - with_wrong_tables\n"
	".popsection");

FUNCTION keep_calling(void (*code)(uint64_t))
{
	for (uint64_t end_ns = thread_cpu_ns() + STEP_NS; thread_cpu_ns() < end_ns;)
		code(1000000);
}

FUNCTION read_clocks(uint64_t rounds)
{
	for (rounds /= 100; rounds > 0; rounds--)
		now_ns();
}

SCENARIO(odd_code)
{
	char *generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(generated != MAP_FAILED);
	memcpy(generated, COUNT_DOWN_CODE, sizeof COUNT_DOWN_CODE);
	__builtin___clear_cache(generated, generated + 4096);
	keep_calling(without_tables);
	keep_calling(with_wrong_tables);
	keep_calling((void (*)(uint64_t))generated);
	keep_calling(read_clocks);
	STAY();
}

FUNCTION run_plugin(const char *path, const char *replacement)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*work)(void (*)(void));

	CHECK(plugin && (!replacement || rename(replacement, path) == 0));
	work = (void (*)(void (*)(void)))dlsym(plugin, "plugin_run");
	work(computes);
	tell("address", (uint64_t)work);
	CHECK(dlclose(plugin) == 0);
}

FUNCTION expects_first(const char *replacement)
{
	run_plugin("./first.so", replacement);
	STAY();
}

FUNCTION expects_second(void)
{
	run_plugin("./second.so", NULL);
	STAY();
}

SCENARIO(swaps_plugins)
{
	expects_first(NULL);
	expects_second();
	expects_first("./spare.so");
}

static _Atomic uint64_t progress[4];

static void *stress_runtime(void *counter)
{
	void *libunwind = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
	int (*own_backtrace)(void **, int) =
		libunwind ? (int (*)(void **, int))dlsym(libunwind, "unw_backtrace") : backtrace;
	void *addresses[32];

	for (;; ++*(_Atomic uint64_t *)counter) {
		void *volatile block = malloc(100000);

		free(block);
		if (counter == &progress[0])
			CHECK(backtrace(addresses, 32) > 1);
		else if (counter == &progress[1])
			CHECK(own_backtrace(addresses, 32) > 1);
		else if (counter == &progress[2])
			CHECK(dlclose(dlopen("./first.so", RTLD_NOW)) == 0);
	}
	return NULL;
}

SCENARIO(stresses_runtime)
{
	for (size_t at = 0; at < TKP_COUNT(progress); at++)
		start_thread(stress_runtime, (void *)&progress[at]);
	for (int check = 0; check < 10; check++) {
		rest(100 * TKP_MS);
		for (size_t at = 0; at < TKP_COUNT(progress); at++) {
			uint64_t before = progress[at];

			UNTIL (progress[at] > before)
				rest(TKP_MS);
		}
	}
	_exit(tickprof_stop());
}

__attribute__((noinline)) static void sleeps_elsewhere(void)
{
	rest(300 * TKP_MS);
	__asm__ volatile("");
}

SCENARIO(dormant)
{
	uint64_t start_ns = now_ns();
	uint64_t ticks = stats().ticks;

	rest(TKP_SECOND);
	ticks = stats().ticks - ticks;
	start_ns = now_ns() - start_ns;
	sleeps_elsewhere();
	computes();
	tell("ticks_asleep", ticks);
	tell("ms_asleep", start_ns / TKP_MS);
}
