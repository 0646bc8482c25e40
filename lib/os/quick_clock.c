#include "os/quick_clock.h"

#include <stdatomic.h>

#include "os/sys.h"

#if defined(__x86_64__)

#define REACH_NS (100 * TKP_US)
/* A true reading that takes more cycles than this was interrupted. */
#define READING_CYCLES_MAX 2000
/* That is 10 GHz. A counter that seems faster has run on while the machine was suspended. */
#define REACH_CYCLES_MAX 1000000
#define FRACTION_BITS 32

static atomic_bool is_enabled; /* relaxed: it guards no data */

/* The last true reading. A signal handler that replaces it costs the interrupted one REACH_NS at
 * most. */
static __thread struct {
	uint64_t cycles; /* 0 if there is none */
	uint64_t ns;
	uint64_t reach_cycles; /* 0 while the rate is unknown */
	uint64_t ns_a_cycle;   /* with FRACTION_BITS */
} last __attribute__((tls_model("initial-exec")));

void tkp_quick_clock_enable(void)
{
	char source[16];

	tkp_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
		      sizeof source);
	atomic_store_explicit(&is_enabled, strcmp(source, "tsc\n") == 0, memory_order_relaxed);
}

/* The rate is that since the last true reading, if that was neither too near nor long ago. */
static uint64_t read_truly(uint64_t before)
{
	uint64_t now_ns = tkp_now_ns();
	uint64_t cycles = __builtin_ia32_rdtsc();
	uint64_t elapsed_ns = now_ns - last.ns;
	bool is_exact = cycles - before < READING_CYCLES_MAX;
	uint64_t reach_cycles = 0;

	if (is_exact && last.cycles && elapsed_ns < REACH_NS / 2)
		return now_ns;
	last.reach_cycles = 0;
	atomic_signal_fence(memory_order_seq_cst);
	if (is_exact && last.cycles && cycles > last.cycles && elapsed_ns < TKP_SECOND) {
		last.ns_a_cycle = (elapsed_ns << FRACTION_BITS) / (cycles - last.cycles);
		reach_cycles = tkp_mul_div(REACH_NS, cycles - last.cycles, elapsed_ns);
	}
	last.cycles = is_exact ? cycles : 0;
	last.ns = now_ns;
	atomic_signal_fence(memory_order_seq_cst);
	last.reach_cycles = reach_cycles <= REACH_CYCLES_MAX ? reach_cycles : 0;
	return now_ns;
}

uint64_t tkp_quick_now_ns(void)
{
	uint64_t cycles;
	uint64_t since;

	if (!atomic_load_explicit(&is_enabled, memory_order_relaxed))
		return tkp_now_ns();
	cycles = __builtin_ia32_rdtsc();
	since = cycles - last.cycles;
	return since < last.reach_cycles ? last.ns + (since * last.ns_a_cycle >> FRACTION_BITS)
					 : read_truly(cycles);
}

#else

void tkp_quick_clock_enable(void)
{
}

uint64_t tkp_quick_now_ns(void)
{
	return tkp_now_ns();
}

#endif
