// A program that knows nothing of tickprof, for -finstrument-functions.
#include <csetjmp>
#include <unistd.h>

static std::jmp_buf way_out;

[[gnu::noinline]] static void naps()
{
	usleep(30000);
}

[[gnu::noinline]] static void leaves(bool by_jump)
{
	if (by_jump)
		std::longjmp(way_out, 1); // NOLINT(cert-err52-cpp): the point of the test
	throw 1;
}

namespace app
{

[[gnu::noinline]] static void after_throw()
{
	naps();
}

[[gnu::noinline]] static void after_jump()
{
	naps();
}

} // namespace app

int main() // NOLINT(bugprone-exception-escape): the second call jumps
{
	try {
		leaves(false);
	} catch (int) {
		app::after_throw();
	}
	if (!setjmp(way_out)) // NOLINT(cert-err52-cpp)
		leaves(true);
	app::after_jump();
}
