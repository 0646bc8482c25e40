// Inlined functions that have the same short name, and no linkage name from gcc.
#include <ctime>

static volatile unsigned long sink;

#define INLINED __attribute__((always_inline))

INLINED static inline void spin(unsigned long step)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;) {
		for (unsigned long at = 0; at < 500000; at++)
			sink = at * step;
	}
}

namespace
{
struct Reader {
	INLINED void run()
	{
		spin(3);
	}
};

struct Writer {
	INLINED void run()
	{
		spin(5);
	}
};

template <typename Job> INLINED inline void apply(Job job)
{
	job(1);
}
} // namespace

namespace shop
{
__attribute__((noinline)) void serve(int step)
{
	apply([step](long) INLINED { spin(step); });
	apply([step](long) INLINED { spin(step + 2); });
}
} // namespace shop

int main(int count, char **)
{
	auto outer = []() __attribute__((noinline))
	{
		Writer().run();
	};

	Reader().run();
	outer();
	shop::serve(count);
}
