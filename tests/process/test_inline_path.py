"""The code that the header puts into programs, and its way into the library."""

import platform
import shutil

import pytest
from support import EMULATOR, FIXTURES, LIBRARIES, LINK, SOURCE, needs, unsanitized

pytestmark = unsanitized

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64" or bool(EMULATOR), reason="x86-64 only")
COMPILERS = [pytest.param(name, marks=needs(name)) for name in ("gcc", "clang")]

BUILDS = {
    "lazy": ["-Wl,-z,lazy", *LINK],
    "fixed": ["-fno-pie", "-no-pie", "-fno-omit-frame-pointer", "-O0", *LINK],
    "hardened": ["-fPIC", "-fno-plt", "-fcf-protection", "-fstack-protector-all", *LINK],
    "archive": [LIBRARIES / "libtickprof.a", "-lz", "-ldl"],
}


@on_x86
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("build", BUILDS)
def test_the_slow_path_keeps_registers_unwinds_and_fits_a_small_stack(bench, compiler, build):
    program = bench.compile(
        "slow_path", "slow_path.c", "-D_GNU_SOURCE", *BUILDS[build], compiler=compiler
    )
    assert bench.run(program, "registers", ON=1, HZ=1000).stdout == "done\n"
    assert bench.run(program, "unwinds").stdout == "done\n"
    assert bench.run(program, "small_stack", ON=1, HZ=1000).stdout == "done\n"


USER = """
#include <setjmp.h>
#include <time.h>
#include <tickprof.h>
static jmp_buf way_out;
static volatile int rounds;
static void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) {
        tickprof_push(tickprof_method_register("pushed", NULL, 0));
        tickprof_poll();
        tickprof_pop();
    }
}
__attribute__((noinline)) static void leap(void)
{
    TICKPROF_FUNCTION();
    spin();
    longjmp(way_out, 1);
}
int main(void)
{
    TICKPROF_FUNCTION();
    while (rounds < 4) {
        TICKPROF_SCOPE("round");
        rounds = rounds + 1;
        if (rounds % 2) {
            TICKPROF_SCOPE("odd");
            if (setjmp(way_out))
                continue;
            leap();
        }
        spin();
    }
    return tickprof_depth() != 1;
}
"""


def check_user(bench, compiler, *flags):
    (bench.path / "user.c").write_text(USER)
    bench.run(
        compiler, "-Wall", "-Wextra", "-Werror", "-O2", *flags, f"-I{SOURCE}/include", "user.c",
        *LINK, *["-fno-exceptions"] * ("-xc++" in flags),
    )
    bench.run("./a.out", ON=1, HZ=1000)
    stacks = {stack.replace(";pushed", "") for stack in bench.folded()}
    assert {"main;round", "main;round;odd;leap"} <= stacks
    assert bench.info()["losses"]["unbalanced"] == 2


@on_x86
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flag", ["-Og", "-xc++", "-masm=intel", "-mcmodel=large"])
def test_frames_around_setjmp_are_right_and_draw_no_warning(bench, compiler, flag):
    check_user(bench, compiler, flag)


def test_a_program_with_the_first_releases_inline_path_still_works(bench):
    (bench.path / "tickprof").mkdir()
    shutil.copy(FIXTURES / "inline-0.1.h", bench.path / "tickprof/inline.h")
    check_user(bench, "cc", "-I.", "-Wno-clobbered")
    assert "trampoline" not in bench.run("nm", "a.out").stdout
