"""The project as its users get it: built afresh, installed, and used from outside."""

import re
import shutil
import subprocess

import pytest
from support import BUILD, LINK, SOURCE, needs, unsanitized

pytestmark = unsanitized

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-O2"]
EVERY_CALL = """
#include <tickprof.h>
#include <tickprof/reader.h>
#include <tickprof/spans.h>
int main(void)
{
    TICKPROF_FUNCTION();
    TICKPROF_SCOPE("one"); TICKPROF_SCOPE("two");
    struct tickprof_opts opts = TICKPROF_OPTS_INIT;
    struct tickprof_stats stats = TICKPROF_STATS_INIT;
    struct tickprof_fiber *fiber;
    tickprof_method_id id = tickprof_method_register("name", "file", 1);
    unsigned depth = tickprof_depth();
    tickprof_push_at(id, &id); tickprof_suspend(); tickprof_resume();
    tickprof_push(id); tickprof_poll(); tickprof_pop(); tickprof_pop_to(depth);
    tickprof_label_set("key", tickprof_label_get("key"));
    tickprof_fiber_create(&fiber); tickprof_fiber_switch(fiber); tickprof_fiber_destroy(fiber);
    struct tickprof_collector_opts wishes = TICKPROF_COLLECTOR_OPTS_INIT;
    struct tickprof_collector *it;
    if (tickprof_collector_create(&wishes, &it) || tickprof_collector_attach(it)
        || tickprof_collector_pause(it) || tickprof_collector_resume(it)
        || tickprof_collector_clear(it) || tickprof_collector_drain(it, NULL, NULL)
        || tickprof_collector_tree(it) || tickprof_collector_summary_get(it)->dropped_spans
        || tickprof_collector_detach(it) || tickprof_collector_destroy(it))
        return 1;
    return tickprof_start(&opts) || tickprof_flush() || tickprof_stop()
        || tickprof_stats_get(&stats);
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang", "clang++"])
@pytest.mark.parametrize("disabled", [False, True])
def test_the_headers_compile_cleanly(bench, compiler, disabled):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is missing")
    cxx = compiler.endswith("++")
    source = bench.path / ("all.cc" if cxx else "all.c")
    source.write_text(EVERY_CALL)
    bench.run(
        compiler, "-std=c++17" if cxx else "-std=c11", *STRICT, f"-I{SOURCE}/include", source,
        *(["-DTICKPROF_DISABLE"] if disabled else LINK),
    )
    bench.run("./a.out")
    assert ("tickprof" in bench.run("nm", "a.out").stdout) != disabled


def symbols(bench, *words):
    listing = bench.run("nm", "--defined-only", *words).stdout
    return set(re.findall(r"^\w+ [B-Z] (\w+)", listing, re.M))


@pytest.mark.parametrize(
    "library, headers",
    [
        ("tickprof", ["tickprof.h", "tickprof/inline.h", "tickprof/spans.h"]),
        ("tickprof-reader", ["tickprof/reader.h"]),
        ("tickprof-bench", ["tickprof/bench.h"]),
    ],
)
def test_a_library_exports_what_its_headers_declare(bench, library, headers):
    text = "".join((SOURCE / "include" / header).read_text() for header in headers)
    if library == "tickprof":
        text += (SOURCE / "lib/source/preload_hooks.h").read_text()
    declared = re.findall(
        r"^TICKPROF_(?:CALL|EXPORT|SLOW)_ [^;(]*?(tickprof_\w+)(?:\(|\s+__attr)", text, re.M
    )
    assert symbols(bench, "-D", BUILD / f"lib/.libs/lib{library}.so") == set(declared)
    if library != "tickprof-bench":
        for name in symbols(bench, BUILD / f"lib/.libs/lib{library}.a"):
            assert name.startswith(("tickprof_", "tkp_"))


def test_the_profiler_needs_only_libc_and_zlib(bench):
    listing = bench.run("readelf", "-d", BUILD / "lib/.libs/libtickprof.so").stdout
    needed = {name for name in re.findall(r"NEEDED.*\[([\w-]+)", listing) if name[:3] != "ld-"}
    assert needed <= {"libc", "libz", "libpthread", "libdl"}


def shell(bench, script):
    return bench.finish(bench.start("sh", "-ec", script), deadline=600).stdout


def use_installed(bench):
    shutil.copy(SOURCE / "samples/hello.c", bench.path)
    shutil.copytree(SOURCE / "samples/pipeline", bench.path / "pipeline", dirs_exist_ok=True)
    (bench.path / "plain.c").write_text("int main(void) { for (volatile int i = 0; ++i < 1e8;); }")
    report = shell(bench, """
        export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig TICKPROF=1
        cc hello.c $(pkg-config --cflags --libs tickprof) -o hello
        cc -static hello.c $(pkg-config --static --cflags --libs tickprof) -o static-hello
        cc -Wl,--as-needed plain.c $(pkg-config --libs tickprof) -o plain
        cc plain.c -Wl,--as-needed $(pkg-config --cflags --libs tickprof-instrument) -o hooked
        cc plain.c -o unchanged
        cc pipeline/*.c $(pkg-config --cflags --libs tickprof-bench) -o pipeline/bench
        TICKPROF=0 pipeline/bench --filter e/100$ --time 1ms --metrics allocations
        ./hello; ./static-hello; ./plain; ./hooked; prefix/bin/tickprof record ./unchanged
        prefix/bin/tickprof report""")
    assert re.search(r"^  parse +1 +1 ", report, re.M)
    assert "5 processes" in report and re.search(r"\d +compute$", report, re.M)


CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(tickprof 0.1 REQUIRED)
add_link_options(-Wl,--as-needed)
add_executable(hello hello.c)
target_link_libraries(hello tickprof::tickprof)
add_executable(plain plain.c)
target_link_libraries(plain tickprof::tickprof tickprof::reader)
add_executable(hooked plain.c)
target_link_libraries(hooked tickprof::instrument)
add_executable(bench pipeline/bench.c pipeline/pipeline.c)
target_link_libraries(bench tickprof::bench)
"""


def use_staged(bench):
    """From CMake, and where DESTDIR has put it."""
    (bench.path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    out = shell(bench, """
        prefix=$PWD/stage$PWD/prefix
        cmake -S . -B cmade -DCMAKE_PREFIX_PATH=$prefix; cmake --build cmade
        for program in hello plain hooked; do TICKPROF=1 cmade/$program; done
        cmade/bench --filter e/100$ --time 1ms --metrics allocations
        $prefix/bin/tickprof record ./unchanged
        $prefix/bin/tickprof bench internals -i 2 sample; $prefix/bin/tickprof report""")
    assert "4 processes" in out and re.search(r"^  parse +1 +1 ", out, re.M)


def leftovers(directory):
    return [path for path in directory.rglob("*") if not path.is_dir() or path.name == "tickprof"]


@needs("cmake")
@pytest.mark.packaging
def test_a_git_clone_builds_in_place_and_its_tarball_elsewhere(bench):
    listing = subprocess.run(
        ["git", "-C", SOURCE, "ls-files", "-co", "--exclude-standard"],
        text=True, capture_output=True,
    )
    if "configure.ac" not in listing.stdout.split():
        pytest.skip("not a git checkout")
    for name in listing.stdout.splitlines():
        if (SOURCE / name).exists():
            (bench.path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, bench.path / "clone" / name)
    install = "--prefix=$top/prefix CFLAGS=-O0; make -j$(nproc) install"
    shell(bench, f"top=$PWD; cd clone; ./autogen.sh; ./configure {install} dist")
    use_installed(bench)
    shell(bench, "make -C clone uninstall; rm -r tickprof-data")
    shell(bench, "make -C clone install DESTDIR=$PWD/stage")
    assert not leftovers(bench.path / "prefix")
    use_staged(bench)
    shell(bench, "make -C clone uninstall DESTDIR=$PWD/stage; rm -r tickprof-data")
    assert not leftovers(bench.path / f"stage{bench.path}")
    shell(bench, f"""top=$PWD; tar xf clone/tickprof-*.tar.gz; rm -r clone; mkdir out; cd out
        ../tickprof-*/configure {install}; cd ..; rm -r out tickprof-*""")
    use_installed(bench)
