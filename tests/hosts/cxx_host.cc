// A C++ program for the whole-process tests to profile: "cxx_host SCENARIO".
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <string>

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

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

static std::atomic<int> destroyed;

struct Tracer {
	~Tracer()
	{
		destroyed++;
	}
};

[[gnu::noinline]] static void throw_for(std::chrono::milliseconds duration)
{
	for (const auto end = std::chrono::steady_clock::now() + duration;
	     std::chrono::steady_clock::now() < end;) {
		try {
			throw std::runtime_error("again");
		} catch (const std::runtime_error &) {
			continue;
		}
	}
}

static void *leave_thread(void *by_exit)
{
	const Tracer tracer;

	throw_for(std::chrono::milliseconds(200));
	if (by_exit)
		pthread_exit(nullptr);
	for (;;)
		pause();
}

// Also the entry point when this file is a plugin of a C program.
extern "C" int plugin_start()
{
	Dl_info unwinder;
	pthread_t cancelled;
	pthread_t exiting;

	if (pthread_create(&cancelled, nullptr, leave_thread, nullptr) != 0 ||
	    pthread_create(&exiting, nullptr, leave_thread, &destroyed) != 0)
		return 1;
	pthread_cancel(cancelled);
	pthread_join(cancelled, nullptr);
	pthread_join(exiting, nullptr);
	if (!dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &unwinder) ||
	    std::string(unwinder.dli_fname).find("libgcc_s") == std::string::npos)
		return 3;
	return destroyed == 2 ? 0 : 4;
}

extern "C" void plugin_run(void (*work)())
{
	work();
}

int main(int argc, char **argv)
{
	const std::string scenario = argc > 1 ? argv[1] : "";

	if (scenario == "frames")
		return frames();
	return scenario == "unwinds" ? plugin_start() : 2;
}
