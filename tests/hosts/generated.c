/* A small code generator for x86-64, which names its code in a perf map or a jitdump file.
 * Scenarios tell their PID, so that the test can remove the map. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "host.h"

#ifdef __x86_64__

#define STEP_NS (60 * TKP_MS)
#define SLOT_SIZE 256
#define ARENA_SIZE 4096
#define FUNCTION __attribute__((noinline)) static void
#define STAY() __asm__ volatile("" : : "r"(__LINE__) : "memory")

/* Each function takes an array of functions. It calls the first with the rest, or is a leaf. */
typedef void link_fn(void *const *rest);

#define CALL_NEXT "\x48\x8b\x07\x48\x83\xc7\x08\xff\xd0" /* mov (%rdi),%rax; add $8,%rdi; call */
#define ENTER "\x55\x48\x89\xe5"			 /* push %rbp; mov %rsp,%rbp */
#define RETURN "\xc3"
#define LEAVE "\xc9" RETURN
#define REPEAT "\xb9\x00\x00\x01\x00" /* mov $65536,%ecx */
#define COUNT_DOWN "\xff\xc9\x75\xfc" /* 1: dec %ecx; jnz 1b */
/* lea 2(%rip),%rax; jmp *%rax: what follows cannot be found by reading the code. */
#define DISPATCH "\x48\x8d\x05\x02\x00\x00\x00\xff\xe0"

struct code {
	const char *bytes;
	size_t size;
};

#define CODE(text) ((struct code){ text, sizeof(text) - 1 })
#define FRAMED CODE(ENTER "\x48\x83\xec\x20" CALL_NEXT LEAVE)
#define INTERPRETER CODE(ENTER CALL_NEXT DISPATCH LEAVE)
#define TRAMPOLINE CODE("\x48\x83\xec\x08" CALL_NEXT "\x48\x83\xc4\x08" RETURN)
/* It saves %rbp only to use it for something else. */
#define WITHOUT_FRAME_POINTER                                                                      \
	CODE("\x55\x53\x50\x31\xed" CALL_NEXT "\x48\x83\xc4\x08\x5b\x5d" RETURN)
#define LEAF CODE(REPEAT COUNT_DOWN RETURN)
#define OTHER_LEAF CODE("\x90\x90\x90\xba\x00\x00\x01\x00\x48\xff\xca\x75\xfb" RETURN)
#define SLOW_PROLOGUE CODE("\x55" REPEAT COUNT_DOWN "\x48\x89\xe5" LEAVE)
#define SLOW_EPILOGUE CODE(ENTER "\x5d" REPEAT COUNT_DOWN RETURN)
#define STUB CODE(REPEAT COUNT_DOWN DISPATCH RETURN)
/* Nothing shows where its return address is. */
#define OPAQUE CODE("\x6a\x00" REPEAT COUNT_DOWN DISPATCH "\x58" RETURN)

static char *arena;
static size_t slots_used;
static int map = -1;
static int dump = -1;

static const char *map_path(void)
{
	static char path[64];

	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	return path;
}

static void open_map(void)
{
	unlink(map_path());
	map = open(map_path(), O_WRONLY | O_CREAT | O_EXCL, 0600);
	CHECK(map >= 0);
	tell("pid", (uint64_t)getpid());
}

static void put_words(const uint64_t *words, size_t size)
{
	CHECK(write(dump, words, size) == (ssize_t)size);
}

static void open_dump(void)
{
	uint64_t header[] = { UINT64_C(0x14a695444), UINT64_C(62) << 32 | 40,
			      (uint64_t)getpid() << 32, now_ns(), 0 };
	char path[64];

	snprintf(path, sizeof path, "jit-%d.dump", getpid());
	dump = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	put_words(header, sizeof header);
	CHECK(mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) != MAP_FAILED);
}

static void announce(const void *at, struct code code, const char *name)
{
	uint64_t load[] = { 0, now_ns(), 0, (uint64_t)at, (uint64_t)at, code.size, 0 };

	if (map >= 0)
		dprintf(map, "%" PRIx64 " %zx %s\n", (uint64_t)at, code.size, name);
	if (dump < 0)
		return;
	load[0] = (sizeof load + strlen(name) + 1 + code.size) << 32;
	put_words(load, sizeof load);
	dprintf(dump, "%s%c", name, 0);
	CHECK(write(dump, code.bytes, code.size) == (ssize_t)code.size);
}

static void *generate_at(void *at, struct code code, const char *name)
{
	memset(at, 0xcc, SLOT_SIZE);
	memcpy(at, code.bytes, code.size);
	if (name)
		announce(at, code, name);
	return at;
}

static void *generate(struct code code, const char *name)
{
	if (!arena)
		arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(arena != MAP_FAILED && slots_used < ARENA_SIZE / SLOT_SIZE);
	return generate_at(arena + SLOT_SIZE * slots_used++, code, name);
}

/* The variable frame gives it a frame pointer, which code that keeps none would lead to. */
FUNCTION run_chain(void *const *chain)
{
	*(volatile char *)__builtin_alloca(strlen(argument) + 1) = 0;
	for (uint64_t end_ns = thread_cpu_ns() + STEP_NS; thread_cpu_ns() < end_ns;)
		((link_fn *)chain[0])(chain + 1);
	STAY();
}

#define RUN(...) run_chain((void *const[]){ __VA_ARGS__ })

FUNCTION passes_on(void *const *chain)
{
	((link_fn *)chain[0])(chain + 1);
	STAY();
}

FUNCTION works_and_waits(void *const *unused)
{
	(void)unused;
	spin(STEP_NS);
	rest(STEP_NS);
	STAY();
}

SCENARIO(generated_frames)
{
	void *framed;

	open_map();
	framed = generate(FRAMED, "framed");
	RUN(framed, generate(INTERPRETER, "interpreter"), passes_on,
	    generate(WITHOUT_FRAME_POINTER, "no_fp"), framed, generate(LEAF, "leaf"));
	RUN(generate(TRAMPOLINE, "trampoline"), works_and_waits);
	RUN(framed, generate(SLOW_PROLOGUE, "prologue"));
	RUN(framed, generate(SLOW_EPILOGUE, "epilogue"));
	RUN(framed, generate(STUB, "stub"));
	RUN(passes_on, generate(OPAQUE, "opaque"));
	STAY();
}

/* All of it is unwound after the code is gone. */
SCENARIO(generated_jitdump)
{
	uint64_t move[] = { UINT64_C(64) << 32 | 1, 0, 0, 0, 0, 0, LEAF.size, 0 };
	void *caller;
	void *reused;
	void *moved;

	open_dump();
	caller = generate(WITHOUT_FRAME_POINTER, "calls_first");
	reused = generate(LEAF, "first");
	RUN(caller, reused);
	RUN(generate_at(caller, TRAMPOLINE, "calls_second"), generate_at(reused, LEAF, "second"));
	moved = generate(LEAF, NULL);
	move[1] = now_ns();
	move[4] = (uint64_t)reused;
	move[3] = move[5] = (uint64_t)moved;
	put_words(move, sizeof move);
	RUN(generate_at(caller, FRAMED, "calls_moved"), moved);
	CHECK(munmap(arena, ARENA_SIZE) == 0);
}

/* As a JVM does, it writes a map of the code that is left at the end. */
SCENARIO(generated_late_map)
{
	void *caller = generate(FRAMED, NULL);
	void *kept = generate(LEAF, NULL);
	void *replaced = generate(LEAF, NULL);

	RUN(caller, kept);
	RUN(passes_on, replaced);
	CHECK(tickprof_flush() == 0);
	rest(2 * STEP_NS); /* for a rotation to fall due */
	open_map();
	announce(caller, FRAMED, "caller");
	announce(kept, LEAF, "kept");
	generate_at(replaced, OTHER_LEAF, "never_ran");
}

SCENARIO(generated_map_changes)
{
	void *leaf;

	open_map();
	leaf = generate(LEAF, "first");
	RUN(leaf);
	CHECK(tickprof_flush() == 0);
	dprintf(map, "not a line\n0x%" PRIx64 " 0x20 appended\r\nnor this\n", (uint64_t)leaf);
	RUN(leaf);
	CHECK(tickprof_flush() == 0);
	CHECK(ftruncate(map, 0) == 0 && lseek(map, 0, SEEK_SET) == 0);
	dprintf(map, "%" PRIx64 " 20 rewritten\n%200s\n", (uint64_t)leaf, "");
	RUN(leaf);
}

SCENARIO(generated_then_forks)
{
	void *inherited;
	pid_t child;

	open_map();
	inherited = generate(FRAMED, "inherited");
	child = fork();
	if (child == 0) {
		rest(STEP_NS);
		RUN(inherited, generate(LEAF, NULL));
		exit(0);
	}
	rest(STEP_NS / 2);
	generate(LEAF, "only_in_parent");
	CHECK(wait_for(child) == 0);
}

SCENARIO(generated_bad_map)
{
	static const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	char target[4096];
	void *leaf;

	open_map();
	leaf = generate(LEAF, "untrusted");
	if (strcmp(argument, "fifo") == 0) {
		CHECK(unlink(map_path()) == 0 && mkfifo(map_path(), 0600) == 0);
	} else if (strcmp(argument, "link") == 0) {
		map = open("target", O_WRONLY | O_CREAT, 0600);
		announce(leaf, LEAF, "untrusted");
		CHECK(realpath("target", target) && unlink(map_path()) == 0 &&
		      symlink(target, map_path()) == 0);
	} else if (strcmp(argument, "stale") == 0) {
		CHECK(futimens(map, long_ago) == 0);
	} else if (strcmp(argument, "large") == 0) {
		CHECK(ftruncate(map, TKP_GIB) == 0);
	} else if (strcmp(argument, "writable") == 0) {
		CHECK(fchmod(map, 0666) == 0);
	} else {
		CHECK(fchown(map, 65534, 65534) == 0);
	}
	RUN(leaf);
}

void leaf_in_program(void);

__asm__(".pushsection .text\n .balign 4096\n .type leaf_in_program, %function\n"
	"leaf_in_program: mov $65536, %ecx\n 1: dec %ecx\n jnz 1b\n ret\n"
	".size leaf_in_program, . - leaf_in_program\n .popsection");

/* V8 maps its built-in functions a second time, near the code that it generates. */
SCENARIO(generated_second_mapping)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uint64_t address = (uint64_t)leaf_in_program;
	uint64_t start = 0;
	uint64_t end = 0;
	uint64_t offset = 0;
	char line[8192];
	void *copy;

	while (end <= address && fgets(line, sizeof line, maps)) {
		char *at;

		start = strtoull(line, &at, 16);
		end = strtoull(at + 1, &at, 16);
		offset = strtoull(at + strlen(" r-xp "), NULL, 16);
	}
	fclose(maps);
	copy = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
		    open("/proc/self/exe", O_RDONLY), (off_t)(offset + address - start));
	CHECK(copy != MAP_FAILED);
	RUN(copy);
	STAY();
}

#endif
