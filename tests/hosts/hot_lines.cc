// For tickprof annotate: the tests find the lines below by their remarks.
#include <cstdint>
#include <ctime>

namespace shop
{
template <class Number> __attribute__((noinline)) Number digest(Number value)
{
	for (int round = 0; round < 100000; round++) {
		// One statement without a branch, so that no sample slips onto another line.
		__asm__ volatile(".rept 400\n\tnop\n\t.endr" : "+r"(value)); // hottest
	}
	return value;
}

__attribute__((noinline)) uint64_t digest_all(int depth)
{
	volatile uint64_t sum = 0;

	if (depth > 0)
		sum = digest_all(depth - 1); // recursion
	while (clock() < CLOCKS_PER_SEC / 2)
		sum = digest<uint32_t>(sum) + digest<uint64_t>(sum);
	return sum;
}
} // namespace shop

int main()
{
	return shop::digest_all(3) != 0;
}
