// C++'s locks, in a program that knows nothing of the profiler. The holder's last act is the
// release, which the compiler makes a jump.
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <thread>

static std::mutex cache_lock;
static std::atomic<bool> is_held;

__attribute__((noinline)) static void refresh()
{
	const std::lock_guard<std::mutex> guard(cache_lock);

	is_held = true;
	usleep(100000);
}

__attribute__((noinline)) static void look_up()
{
	const std::lock_guard<std::mutex> guard(cache_lock);
}

__attribute__((noinline)) static void read_shared(std::shared_mutex &lock)
{
	is_held = false;
	const std::shared_lock<std::shared_mutex> guard(lock);
}

int main()
{
	std::shared_mutex on_the_stack;
	std::thread holder([] {
		refresh();
		asm volatile("");
	});

	while (!is_held)
		std::this_thread::yield();
	look_up();
	holder.join();

	on_the_stack.lock();
	std::thread reader(read_shared, std::ref(on_the_stack));
	while (is_held)
		std::this_thread::yield();
	usleep(100000);
	on_the_stack.unlock();
	reader.join();
}
