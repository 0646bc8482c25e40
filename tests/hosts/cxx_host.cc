// A C++ program for the whole-process tests to profile: "cxx_host SCENARIO".
#include <chrono>
#include <stdexcept>
#include <string>

#include <tickprof.h>

namespace shop
{

template <typename Item> struct Basket {
	[[gnu::noinline]] static void total(Item milliseconds)
	{
		TICKPROF_FUNCTION();
		const auto end =
			std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);

		while (std::chrono::steady_clock::now() < end)
			continue;
	}
};

[[gnu::noinline]] static void refuse()
{
	TICKPROF_FUNCTION();

	tickprof_push(tickprof_method_register("left_open", nullptr, 0));
	throw std::runtime_error("no");
}

} // namespace shop

static int frames()
{
	TICKPROF_FUNCTION();
	const tickprof_opts opts = TICKPROF_OPTS_INIT;

	if (tickprof_start(&opts) != 0)
		return 1;
	try {
		shop::refuse();
	} catch (const std::runtime_error &) {
		shop::Basket<int>::total(100);
	}
	return 0;
}

int main(int argc, char **argv)
{
	const std::string scenario = argc > 1 ? argv[1] : "";

	if (scenario == "frames")
		return frames();
	return 2;
}
