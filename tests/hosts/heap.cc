// Programs that count their own bytes: "heap_host SCENARIO [NUMBER]". At the end each prints, for
// every function, the bytes and blocks that it allocated and those that are still live.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <thread>

#include <tickprof.h>

// Blocks are left alive on purpose, for the profile to find.
// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

#define FUNCTION extern "C" __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

namespace
{

constexpr size_t KIB = 1024;
constexpr size_t MIB = 1024 * KIB;
// Always sampled at an interval of 1K, so the profile's numbers are exact.
constexpr size_t LARGE = 64 * KIB;

size_t number = 1;

[[noreturn]] void fail(const char *condition)
{
	fprintf(stderr, "failed: %s\n", condition);
	_exit(1);
}

struct Tally {
	std::atomic<const char *> name;
	std::atomic<size_t> bytes, blocks, freed_bytes, freed_blocks;
};

std::array<Tally, 64> tallies;

Tally &tally_of(const char *name)
{
	for (Tally &tally : tallies) {
		const char *found = nullptr;

		if (tally.name.compare_exchange_strong(found, name) || strcmp(found, name) == 0)
			return tally;
	}
	fail("room for a tally");
}

// It also keeps the compiler from removing the allocation, or making it a tail call.
void *got(void *block, size_t size, const char *name = __builtin_FUNCTION())
{
	asm volatile("" : "+r"(block));
	CHECK(block);
	tally_of(name).bytes += size;
	tally_of(name).blocks++;
	return block;
}

void *ends(void *block, size_t size, const char *name = __builtin_FUNCTION())
{
	asm volatile("" : "+r"(block));
	tally_of(name).freed_bytes += size;
	tally_of(name).freed_blocks++;
	return block;
}

void print_tallies()
{
	for (const Tally &tally : tallies) {
		if (tally.name)
			printf("%s %zu %zu %zu %zu\n", tally.name.load(), tally.bytes.load(),
			       tally.blocks.load(), tally.bytes - tally.freed_bytes,
			       tally.blocks - tally.freed_blocks);
	}
}

void await_child(pid_t child)
{
	int status = 0;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

} // namespace

// ---- Shapes of allocation. `number` is the interval, and each keeps 500 of them or more. ----

FUNCTION void small_blocks()
{
	for (size_t at = 0; at < 1000 * number / 48; at++) {
		void *block = got(malloc(48), 48);

		if (at % 2)
			free(ends(block, 48));
	}
}

FUNCTION void huge_blocks()
{
	for (size_t at = 0; at < 100; at++) {
		void *block = got(malloc(20 * number), 20 * number);

		if (at % 2)
			free(ends(block, 20 * number));
	}
}

FUNCTION void grown_blocks()
{
	for (size_t at = 0; at < 1000; at++) {
		void *block = got(malloc(number / 32), number / 32);

		for (size_t size = number / 32; size < number / 2; size *= 2)
			block = got(realloc(ends(block, size), 2 * size), 2 * size);
	}
}

FUNCTION void handed_over()
{
	static std::array<void *, 8000> blocks;

	for (void *&block : blocks)
		block = got(malloc(number / 8), number / 8);
	std::thread([] {
		for (size_t at = 0; at < blocks.size(); at += 2)
			free(ends(blocks[at], number / 8, "handed_over"));
	}).join();
}

// The two add up to the interval, so a fixed countdown would always fall in the same one.
FUNCTION void short_in_period()
{
	got(malloc(number / 4), number / 4);
}

FUNCTION void long_in_period()
{
	got(malloc(number / 4 * 3), number / 4 * 3);
}

static void shapes()
{
	small_blocks();
	huge_blocks();
	grown_blocks();
	handed_over();
	for (int round = 0; round < 2000; round++) {
		short_in_period();
		long_in_period();
	}
}

// ---- Every way to allocate and to free. Each keeps one block of three. ----

constexpr size_t ALIGNMENT = 256;
constexpr auto aligned = std::align_val_t{ ALIGNMENT };

#define FORM(name, alignment, allocate, release)                                                   \
	FUNCTION void name()                                                                       \
	{                                                                                          \
		for (int round = 0; round < 3; round++) {                                          \
			void *block = nullptr;                                                     \
                                                                                                   \
			errno = EDOM;                                                              \
			block = got(allocate, LARGE);                                              \
			CHECK(reinterpret_cast<uintptr_t>(block) % (alignment) == 0);              \
			if (round > 0) {                                                           \
				block = ends(block, LARGE);                                        \
				release;                                                           \
			}                                                                          \
			CHECK(errno == EDOM);                                                      \
		}                                                                                  \
	}                                                                                          \
	static const bool enlisted_##name = (forms[form_count++] = (name));

static std::array<void (*)(), 32> forms;
static size_t form_count;
static std::array<char, LARGE> text;
static void (*volatile stored_free)(void *) = free;

// clang-format off
FORM(by_malloc, 16, malloc(LARGE), free(block))
FORM(by_calloc, 16, calloc(LARGE / 8, 8), stored_free(block))
FORM(by_realloc, 16, realloc(block, LARGE), free(block))
FORM(by_reallocarray, 16, reallocarray(block, LARGE / 8, 8), free(block))
FORM(by_aligned_alloc, ALIGNMENT, aligned_alloc(ALIGNMENT, LARGE), free(block))
FORM(by_memalign, ALIGNMENT, memalign(ALIGNMENT, LARGE), free(block))
FORM(by_posix_memalign, ALIGNMENT, posix_memalign(&block, ALIGNMENT, LARGE) ? nullptr : block, free(block))
FORM(by_valloc, 4096, valloc(LARGE), free(block))
FORM(by_strdup, 16, strdup(text.data()), free(block))
FORM(by_new, 16, operator new(LARGE), operator delete(block))
FORM(by_new_sized, 16, operator new(LARGE), operator delete(block, LARGE))
FORM(by_new_nothrow, 16, operator new(LARGE, std::nothrow), operator delete(block, std::nothrow))
FORM(by_new_aligned, ALIGNMENT, operator new(LARGE, aligned), operator delete(block, aligned))
FORM(by_new_aligned_sized, ALIGNMENT, operator new(LARGE, aligned), operator delete(block, LARGE, aligned))
FORM(by_new_aligned_nothrow, ALIGNMENT, operator new(LARGE, aligned, std::nothrow), operator delete(block, aligned, std::nothrow))
FORM(by_array, 16, operator new[](LARGE), operator delete[](block))
FORM(by_array_sized, 16, operator new[](LARGE), operator delete[](block, LARGE))
FORM(by_array_nothrow, 16, operator new[](LARGE, std::nothrow), operator delete[](block, std::nothrow))
FORM(by_array_aligned, ALIGNMENT, operator new[](LARGE, aligned), operator delete[](block, aligned))
FORM(by_array_aligned_sized, ALIGNMENT, operator new[](LARGE, aligned), operator delete[](block, LARGE, aligned))
FORM(by_array_aligned_nothrow, ALIGNMENT, operator new[](LARGE, aligned, std::nothrow), operator delete[](block, aligned, std::nothrow))
// clang-format on

static void each_form()
{
	text.fill('x');
	text.back() = '\0';
	for (size_t at = 0; at < form_count; at++)
		forms[at]();
	CHECK(stored_free == free && dlsym(RTLD_DEFAULT, "free") == reinterpret_cast<void *>(free));
}

FUNCTION void asks_for_usable_size()
{
	for (size_t size = LARGE + 1; size < LARGE + 100; size++) {
		void *block = malloc(size);

		got(block, malloc_usable_size(block));
	}
}

// ---- Failures. With a `number` of 0, operator new is not made to throw. ----

static volatile size_t too_much = SIZE_MAX / 4;

FUNCTION void survives_realloc()
{
	void *block = got(malloc(LARGE), LARGE);
	void *volatile freed = got(malloc(LARGE), LARGE);
	void *volatile result = nullptr;

	errno = 0;
	result = realloc(block, too_much);
	CHECK(!result);
	printf("errno_of_realloc %d\n", errno);
	result = realloc(freed, too_much);
	CHECK(!result);
	free(ends(freed, LARGE));
	errno = 0;
	result = calloc(too_much, 16);
	CHECK(!result);
	printf("errno_of_calloc %d\n", errno);
}

FUNCTION void in_new_handler()
{
	got(malloc(LARGE), LARGE);
	std::set_new_handler(nullptr);
}

static void failures()
{
	bool has_thrown = false;

	survives_realloc();
	CHECK(!operator new(too_much, std::nothrow));
	if (number == 0)
		return;
	std::set_new_handler(in_new_handler);
	try {
		got(operator new(too_much), 0);
	} catch (const std::bad_alloc &) {
		has_thrown = true;
	}
	CHECK(has_thrown);
}

// ---- Awkward moments ----

FUNCTION void before_main()
{
	got(malloc(LARGE), LARGE);
}

// NOLINTNEXTLINE(cert-err58-cpp): a throw would fail the test, as it should
static const bool has_allocated_before_main = getenv("BEFORE_MAIN") && (before_main(), true);

FUNCTION void in_tls_destructor(void *block)
{
	free(ends(block, LARGE, "for_tls"));
	got(malloc(LARGE), LARGE);
}

FUNCTION void for_tls(pthread_key_t key)
{
	pthread_setname_np(pthread_self(), "short-lived");
	pthread_setspecific(key, got(malloc(LARGE), LARGE));
	asm volatile("");
}

FUNCTION void for_plugin(void *plugin)
{
	auto release = reinterpret_cast<void (*)(void *)>(dlsym(plugin, "plugin_free"));
	auto looked_up = reinterpret_cast<void (*)(void *)>(dlsym(RTLD_DEFAULT, "free"));

	release(ends(got(malloc(LARGE), LARGE), LARGE));
	looked_up(ends(got(malloc(LARGE), LARGE), LARGE));
}

static void moments()
{
	void *plugin = dlopen("./plugin.so", RTLD_LAZY);
	pthread_key_t key;

	CHECK(has_allocated_before_main && plugin);
	got(*static_cast<void **>(dlsym(plugin, "plugin_block")), LARGE, "plugin_loads");
	for_plugin(plugin);
	CHECK(pthread_key_create(&key, in_tls_destructor) == 0);
	std::thread(for_tls, key).join();
}

// ---- Forks, pauses and orders ----

static std::array<void *, 10> kept;

FUNCTION void keep()
{
	for (void *&block : kept)
		block = got(malloc(LARGE), LARGE);
}

FUNCTION void add_one()
{
	got(malloc(LARGE), LARGE);
}

static void free_some()
{
	for (size_t at = 0; at < 4; at++)
		free(ends(kept[at], LARGE, "keep"));
}

static void forks()
{
	pid_t child;

	keep();
	child = fork();
	if (child == 0) {
		free_some();
		add_one();
		return;
	}
	await_child(child);
	printf("child %d 0 0 0\n", child);
	exit(0);
}

// No fork handler runs for it.
static void forks_raw()
{
	auto child = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));

	if (child == 0) {
		keep();
		syscall(SYS_exit_group, 0);
	}
	await_child(child);
}

// It frees by a name of the allocator's own, which is looked up only now.
FUNCTION void frees_by_other_name()
{
	const char *name = getenv("FREE");
	auto release =
		reinterpret_cast<void (*)(void *)>(dlsym(RTLD_DEFAULT, name ? name : "free"));

	release(ends(got(malloc(LARGE), LARGE), LARGE));
}

static void suspends()
{
	keep();
	CHECK(tickprof_suspend() == 0);
	free_some();
	CHECK(tickprof_resume() == 0);
	add_one();
}

// Each line of input is a step, and is answered when it is done.
static void obeys()
{
	std::array<char, 16> line;

	while (fgets(line.data(), line.size(), stdin)) {
		(line[0] == 'k' ? keep : line[0] == 'f' ? free_some : add_one)();
		puts("done");
		fflush(stdout);
	}
}

FUNCTION void runs_away()
{
	puts("growing");
	fflush(stdout);
	for (int round = 0; round < 10000; round++) {
		got(malloc(MIB / 4), MIB / 4);
		usleep(2000);
	}
}

static void has_frames()
{
	add_one();
	TICKPROF_SCOPE("request");
	tickprof_label_set("tenant", "acme");
	keep();
	tickprof_label_set("tenant", nullptr);
}

// ---- More than the tables hold ----

FUNCTION void few_of_many(size_t size)
{
	got(malloc(size), size);
}

FUNCTION void most_of_many(size_t size)
{
	got(malloc(size), size);
}

// The path is the stack: its bits choose between two calls.
FUNCTION void descend(size_t path, unsigned depth)
{
	if (depth == 0) {
		(path % 4 ? most_of_many : few_of_many)(KIB);
	} else if (path >> depth % 18 & 1) {
		descend(path, depth - 1);
		asm volatile("nop");
	} else {
		descend(path, depth - 1);
		asm volatile("nop; nop");
	}
}

static void many()
{
	std::array<char, 24> id;

	for (size_t at = 0; at < 200000; at++) {
		snprintf(id.data(), id.size(), "%zu", at);
		tickprof_label_set("id", id.data());
		descend(at, static_cast<unsigned>(number));
		// The flusher keeps up even on a busy machine, so the variance is the tables'.
		if (at % 1000 == 0)
			tickprof_flush();
	}
}

// ---- 8 GiB in blocks that are freed at once, far faster than any service ----

FUNCTION void churns()
{
	for (size_t at = 1; at <= 8 * KIB * MIB / LARGE; at++) {
		free(ends(got(malloc(LARGE), LARGE), LARGE));
		if (at % 2048 == 0)
			tickprof_flush();
	}
}

// ---- A pool of the program's own, whose blocks are only addresses ----

FUNCTION void from_pool(char *arena)
{
	for (size_t at = 0; at < 4000; at++) {
		tickprof_heap_alloc(got(arena + at, number / 4), number / 4);
		if (at % 2)
			tickprof_heap_free(ends(arena + at - 1, number / 4));
	}
}

FUNCTION char *arena_of_pool()
{
	return static_cast<char *>(got(malloc(100 * number), 100 * number));
}

static void pool()
{
	static char *arena = arena_of_pool();
	std::array<std::thread, 3> threads;

	for (size_t at = 0; at < threads.size(); at++)
		threads[at] = std::thread(from_pool, arena + 4000 * at);
	for (std::thread &thread : threads)
		thread.join();
	tickprof_heap_alloc(nullptr, 100 * number);
	tickprof_heap_free(nullptr);
}

int main(int argc, char **argv)
{
	const std::pair<std::string_view, void (*)()> scenarios[] = {
		{ "shapes", shapes },	   { "forms", each_form },
		{ "failures", failures },  { "moments", moments },
		{ "forks", forks },	   { "usable", asks_for_usable_size },
		{ "raw_fork", forks_raw }, { "alias", frees_by_other_name },
		{ "suspends", suspends },  { "obeys", obeys },
		{ "runaway", runs_away },  { "frames", has_frames },
		{ "many", many },	   { "pool", pool },
		{ "churns", churns },
	};

	if (argc > 2)
		number = strtoul(argv[2], nullptr, 10);
	for (const auto &[name, run] : scenarios) {
		if (argc > 1 && name == argv[1]) {
			run();
			print_tallies();
			return 0;
		}
	}
	fail("a known scenario");
}
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)
