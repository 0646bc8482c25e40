/* The unwinder, on registers and stacks that were copied from known call chains of this program.
 * The functions have returned, and their stack is overwritten, before a copy is unwound. */
#include <alloca.h>
#include <pthread.h>

#include "capture/capture.h"
#include "os/descriptors.h"
#include "target/target.h"
#include "unit.h"
#include "unwind/unwinder.h"
#include "util/racy_copy.h"

#define LOADED_NS 1000
#define SAMPLED_NS 2000
#define UNLOADED_NS 3000
#define RECURSION 20
#define CHAIN_FRAMES (RECURSION + 3)

/* `used` keeps the compiler from replacing the function with a copy of another name. */
#define OWN_FRAME __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct snapshot {
	struct tkp_registers registers;
	size_t size;
	uint64_t stack[TKP_STACK_COPY_MAX / sizeof(uint64_t)];
};

struct request {
	const struct snapshot *snapshot;
	uint64_t time_ns;
};

/* The unwinder reads memory only on a thread with its own descriptor table, like the flusher. That
 * thread and the test take turns with these fields and with the unwinder. */
static struct {
	pthread_barrier_t turn;
	void (*job)(void *argument);
	void *argument;
} worker;

extern char *main_stack_end __asm__("__libc_stack_end");

static struct tkp_unwinder unwinder;
static struct snapshot chain;

/* The registers that are copied with the chain. The last is rbx, or the link register. */
#ifdef __x86_64__
static const unsigned chain_registers[] = { TKP_REG_PC, TKP_REG_SP, TKP_REG_FP, 3 };
#else
static const unsigned chain_registers[] = { TKP_REG_PC, TKP_REG_SP, TKP_REG_FP, TKP_REG_RETURN };
#endif

static int list_module(struct dl_phdr_info *object, size_t size, void *context)
{
	struct tkp_module_list *list = context;

	(void)size;
	if ((char *)tkp_list_facts(list, list->described + 1) > (char *)(list + 1))
		return 1;
	list->described += tkp_module_describe(object, tkp_list_facts(list, list->described));
	return 0;
}

/* A new unwinder, for which this program's modules are there from LOADED_NS to UNLOADED_NS. */
static void reset_unwinder(void *unused)
{
	static struct tkp_module_list list;

	(void)unused;
	tkp_unwinder_free(&unwinder);
	unwinder.modules.memory = &tkp_this_process.memory;
	list = (struct tkp_module_list){ .since_ns = LOADED_NS, .last = true };
	dl_iterate_phdr(list_module, &list);
	tkp_modules_update(&unwinder.modules, &list, LOADED_NS);
	list = (struct tkp_module_list){ .since_ns = UNLOADED_NS,
					 .unloads = list.described,
					 .last = true };
	tkp_modules_update(&unwinder.modules, &list, UNLOADED_NS);
}

/* The rest of the stack follows the copy, so reading past its end would give too many frames. */
static void unwind_request(void *argument)
{
	const struct request *request = argument;
	const struct snapshot *snapshot = request->snapshot;

	tkp_unwind(&unwinder, &snapshot->registers,
		   (struct tkp_stack_copy){ snapshot->stack, snapshot->registers.values[TKP_REG_SP],
					    snapshot->size },
		   request->time_ns);
}

static void *work(void *unused)
{
	(void)unused;
	tkp_leave_host_descriptors();
	for (;;) {
		pthread_barrier_wait(&worker.turn);
		worker.job(worker.argument);
		pthread_barrier_wait(&worker.turn);
	}
	return NULL;
}

static void run_on_worker(void (*job)(void *argument), void *argument)
{
	if (!worker.job) {
		pthread_t thread;

		pthread_barrier_init(&worker.turn, NULL, 2);
		assert_int_equal(pthread_create(&thread, NULL, work, NULL), 0);
		pthread_detach(thread);
	}
	worker.job = job;
	worker.argument = argument;
	pthread_barrier_wait(&worker.turn);
	pthread_barrier_wait(&worker.turn);
}

static void unwind(const struct snapshot *snapshot, uint64_t time_ns)
{
	run_on_worker(unwind_request, &(struct request){ snapshot, time_ns });
}

static OWN_FRAME void chain_leaf(void)
{
	static uint64_t values[4];

#ifdef __x86_64__
	__asm__ volatile("lea 0(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0);"
			 "mov %%rbp, 16(%0); mov %%rbx, 24(%0)"
			 :
			 : "D"(values)
			 : "rax", "memory");
#else
	__asm__ volatile("adr x9, .; mov x10, sp; stp x9, x10, [%0]; stp x29, x30, [%0, 16]"
			 :
			 : "r"(values)
			 : "x9", "x10", "memory");
#endif
	for (size_t at = 0; at < TKP_COUNT(values); at++)
		tkp_register_set(&chain.registers, chain_registers[at], values[at]);
	chain.size = tkp_min((uint64_t)main_stack_end - values[1], sizeof chain.stack);
	tkp_racy_copy(chain.stack, (const void *)values[1], chain.size);
	NO_TAIL_CALL();
}

/* alloca() makes the compiler base this frame on the frame pointer. */
static OWN_FRAME void chain_with_frame_pointer(size_t size)
{
	char *room = alloca(size);

	memset(room, 0, size);
	chain_leaf();
	__asm__ volatile("" : : "r"(room) : "memory");
}

static OWN_FRAME void chain_recursive(unsigned depth)
{
	static volatile size_t size = 200;

	if (depth > 1)
		chain_recursive(depth - 1);
	else
		chain_with_frame_pointer(size);
	NO_TAIL_CALL();
}

static OWN_FRAME void chain_root(void)
{
	static volatile unsigned depth = RECURSION;

	chain_recursive(depth);
	NO_TAIL_CALL();
}

static OWN_FRAME __attribute__((no_sanitize_address)) void overwrite_stack(void)
{
	volatile uint64_t words[4096];

	for (size_t at = 0; at < TKP_COUNT(words); at++)
		words[at] = UINT64_MAX;
}

/* The chain is copied once, by the first test to ask. */
static const struct snapshot *set_up(void)
{
	if (!tkp_can_leave_host_descriptors())
		skip();
	run_on_worker(reset_unwinder, NULL);
	if (!chain.size)
		chain_root();
	overwrite_stack();
	return &chain;
}

static const char *name_of(size_t frame)
{
	return tkp_method_get(unwinder.frames[frame].method)->key.name;
}

/* The frames found must be the chain's, from its frame `first` on. */
static void assert_follows_chain(size_t first)
{
	for (size_t at = first; at < CHAIN_FRAMES && at - first < unwinder.count; at++) {
		const char *name = at < CHAIN_FRAMES - 1 ? "chain_recursive" : "chain_root";

		if (at < 2)
			name = at ? "chain_with_frame_pointer" : "chain_leaf";
		assert_string_equal(name_of(at - first), name);
	}
}

static void assert_whole_chain(size_t first)
{
	assert_follows_chain(first);
	assert_true(unwinder.whole);
	assert_true(unwinder.count > CHAIN_FRAMES);
	assert_string_equal(name_of(unwinder.count - 1), "_start");
}

static void assert_only_unknown_frame(void)
{
	assert_false(unwinder.whole);
	assert_int_equal(unwinder.count, 1);
	assert_int_equal(unwinder.frames[0].method, TKP_MARKER_UNKNOWN);
}

/* Where the return address into a frame is stored. Call it after unwinding the whole chain. */
static size_t return_slot(const struct snapshot *snapshot, size_t frame, uint64_t function)
{
	uint64_t address = function + unwinder.frames[frame].offset + 1;
	size_t at = (unwinder.frames[frame].sp - unwinder.frames[0].sp) / sizeof(uint64_t);

	while (at-- > 0) {
		if ((snapshot->stack[at] & TKP_CODE_ADDRESS_MASK) == address)
			return at;
	}
	fail();
	return 0;
}

TEST(unwinder_names_every_frame_of_a_stored_stack)
{
	const struct snapshot *snapshot = set_up();

	/* The second time, the rules come from the cache. */
	for (int round = 0; round < 2; round++) {
		unwind(snapshot, SAMPLED_NS);
		assert_whole_chain(0);
		assert_int_equal(unwinder.frames[0].offset,
				 snapshot->registers.values[TKP_REG_PC] - (uint64_t)chain_leaf);
		for (size_t at = 1; at < unwinder.count; at++)
			assert_true(unwinder.frames[at].sp > unwinder.frames[at - 1].sp);
	}
}

/* As for a thread that is blocked in the function, of which procfs gives two registers. */
TEST(unwinder_finds_the_frame_pointer_from_sp_and_pc_alone)
{
	static struct snapshot blocked;
	const struct snapshot *snapshot = set_up();
	size_t skipped;
	size_t count;

	unwind(snapshot, SAMPLED_NS);
	count = unwinder.count;
	skipped = unwinder.frames[1].sp - unwinder.frames[0].sp;
	blocked.size = snapshot->size - skipped;
	memcpy(blocked.stack, (const char *)snapshot->stack + skipped, blocked.size);
	tkp_register_set(&blocked.registers, TKP_REG_SP, unwinder.frames[1].sp);
	tkp_register_set(&blocked.registers, TKP_REG_PC,
			 (uint64_t)chain_with_frame_pointer + unwinder.frames[1].offset + 1);
	unwind(&blocked, SAMPLED_NS);
	assert_follows_chain(1);
	assert_int_equal(unwinder.count, unwinder.whole ? count - 1 : 1);
#ifdef __x86_64__
	assert_whole_chain(1);
#endif
}

TEST(unwinder_gives_the_inner_frames_of_a_copy_that_is_cut_short)
{
	static struct snapshot cut;
	size_t count = 1;
	size_t root_slot;

	cut = *set_up();
	unwind(&cut, SAMPLED_NS);
	root_slot = return_slot(&cut, CHAIN_FRAMES - 1, (uint64_t)chain_root);
	for (cut.size = 0; cut.size < (root_slot + 1) * sizeof(uint64_t); cut.size++) {
		unwind(&cut, SAMPLED_NS);
		assert_false(unwinder.whole);
		assert_in_range(unwinder.count, count, CHAIN_FRAMES - 1);
		assert_follows_chain(0);
		count = unwinder.count;
	}
	unwind(&cut, SAMPLED_NS);
	assert_int_equal(unwinder.count, CHAIN_FRAMES);
}

TEST(unwinder_stops_at_an_address_in_no_module)
{
	static struct snapshot stray;
	const uint64_t addresses[] = { 0, 1, (uint64_t)&stray, UINT64_MAX };

	stray = *set_up();
	unwind(&stray, SAMPLED_NS);
	stray.stack[return_slot(&stray, 2, (uint64_t)chain_recursive)] = (uint64_t)&stray;
	unwind(&stray, SAMPLED_NS);
	assert_false(unwinder.whole);
	assert_int_equal(unwinder.count, 3);
	assert_string_equal(name_of(1), "chain_with_frame_pointer");
	assert_int_equal(unwinder.frames[2].method, TKP_MARKER_UNKNOWN);
	for (size_t at = 0; at < TKP_COUNT(addresses); at++) {
		stray.registers.values[TKP_REG_PC] = addresses[at];
		unwind(&stray, SAMPLED_NS);
		assert_only_unknown_frame();
	}
}

TEST(unwinder_takes_no_name_from_a_module_outside_its_time)
{
	const struct snapshot *snapshot = set_up();

	/* The second time, the addresses are in the cache. */
	for (int round = 0; round < 2; round++) {
		unwind(snapshot, LOADED_NS - 1);
		assert_only_unknown_frame();
		unwind(snapshot, UNLOADED_NS);
		assert_only_unknown_frame();
		unwind(snapshot, LOADED_NS);
		assert_whole_chain(0);
		unwind(snapshot, UNLOADED_NS - 1);
		assert_whole_chain(0);
	}
}

TEST(unwinder_stops_at_a_frame_that_is_its_own_caller)
{
	static struct snapshot cycle;
	size_t slot;

	cycle = *set_up();
	unwind(&cycle, SAMPLED_NS);
	/* The saved frame pointer lies just below the return address. */
	slot = return_slot(&cycle, 2, (uint64_t)chain_recursive);
	cycle.stack[slot] = (uint64_t)chain_with_frame_pointer + unwinder.frames[1].offset + 1;
	cycle.stack[slot - 1] = unwinder.frames[0].sp + (slot - 1) * sizeof(uint64_t);
	unwind(&cycle, SAMPLED_NS);
	assert_false(unwinder.whole);
	assert_int_equal(unwinder.count, 3);
}

/* Values that look right lead further astray than noise does. */
static uint64_t wrong_word(const struct snapshot *snapshot, uint64_t *seed)
{
	switch (draw(seed, 4)) {
	case 0:
		return snapshot->stack[draw(seed, snapshot->size / sizeof(uint64_t))];
	case 1:
		return snapshot->registers.values[TKP_REG_SP] + draw(seed, 128) * sizeof(uint64_t);
	case 2:
		return snapshot->registers.values[TKP_REG_PC] + draw(seed, 4096) - 2048;
	default:
		return draw(seed, UINT64_MAX);
	}
}

TEST(unwinder_ends_on_corrupt_stacks_and_registers)
{
	static struct snapshot corrupt;
	const struct snapshot *snapshot = set_up();
	size_t words = tkp_min(snapshot->size / sizeof(uint64_t), 256);
	const unsigned rounds = 2000;
	unsigned cut_short = 0;
	uint64_t seed = 1;

	for (unsigned round = 0; round < rounds; round++) {
		corrupt = *snapshot;
		for (uint64_t left = 1 + draw(&seed, 16); left > 0; left--) {
			uint64_t word = wrong_word(snapshot, &seed);
			unsigned number = chain_registers[draw(&seed, TKP_COUNT(chain_registers))];

			if (draw(&seed, 16))
				corrupt.stack[draw(&seed, words)] = word;
			else
				corrupt.registers.values[number] = word;
		}
		if (!draw(&seed, 4))
			corrupt.registers.known &= ~(UINT64_C(1) << TKP_REG_FP);
		unwind(&corrupt, SAMPLED_NS);
		/* A walk that went round in a loop would end only at this limit. */
		assert_in_range(unwinder.count, 1, TKP_NATIVE_FRAMES_MAX - 1);
		cut_short += !unwinder.whole;
	}
	assert_in_range(cut_short, rounds / 10, rounds - 1);
	unwind(snapshot, SAMPLED_NS);
	assert_whole_chain(0);
}
