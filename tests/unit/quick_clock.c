#include "os/quick_clock.h"
#include "os/sys.h"
#include "unit.h"

TEST(the_quick_clock_stays_close_to_the_true_one)
{
	uint64_t end_ns = tkp_now_ns() + 50 * TKP_MS;
	uint64_t after_ns;

	tkp_quick_clock_enable();
	do {
		uint64_t before_ns = tkp_now_ns();
		uint64_t quick_ns = tkp_quick_now_ns();

		after_ns = tkp_now_ns();
		/* The slack is that of a reading that was slow, but not too slow to be used. */
		assert_in_range(quick_ns, before_ns - 5 * TKP_US, after_ns + 5 * TKP_US);
	} while (after_ns < end_ns);
}
