"""A program that was built with a sanitizer runs as it does bare, and is profiled."""

import shutil
import subprocess

import pytest
from support import HOSTS, LIBRARIES, TICKPROF, unsanitized

pytestmark = unsanitized

BUILDS = [
    *(("gcc", kind) for kind in ("address", "thread", "undefined", "leak")),
    *(("clang", kind) for kind in ("address", "thread", "undefined", "leak", "memory")),
]
OWN_OPTIONS = '-DOWN_OPTIONS="exitcode=41"'
BY_HAND = {"env": {"LD_PRELOAD": str(LIBRARIES / "libtickprof-preload.so")}, "ON": 1, "NATIVE": 1}


def build(bench, compiler, kind, *flags):
    command = [compiler, "-O1", "-pthread", f"-fsanitize={kind}", HOSTS / "sanitized.c", *flags]
    if not shutil.which(compiler) or any(
        subprocess.run(words, cwd=bench.path, capture_output=True).returncode
        for words in ([*command, "-o", "program"], ["./program"])
    ):
        pytest.skip(f"{compiler} -fsanitize={kind} does not work here")
    return "./program"


def assert_profiled(bench, done):
    assert done.stdout == "finished\n"
    assert "sanitized_work" in bench.frames(clock="cpu")


@pytest.mark.parametrize("compiler, kind", BUILDS)
@pytest.mark.parametrize("perf", ["auto", "1"])
def test_record_profiles_a_sanitized_program(bench, compiler, kind, perf):
    program = build(bench, compiler, kind)
    assert_profiled(bench, bench.tool("record", "--perf", perf, "--", program))


def test_msan_finds_nothing_of_ours_in_a_forked_child(bench):
    assert_profiled(bench, bench.tool("record", "--", build(bench, "clang", "memory"), "fork"))


def test_asan_runs_with_the_library_preloaded_by_hand(bench):
    assert_profiled(bench, bench.run(build(bench, "gcc", "address"), **BY_HAND))


def test_asan_runs_under_a_script_that_sets_its_options(bench):
    script = f"ASAN_OPTIONS=detect_leaks=1 {build(bench, 'gcc', 'address')}; true"
    assert_profiled(bench, bench.tool("record", "--", "sh", "-c", script))


@pytest.mark.parametrize("env, status", [({}, 41), ({"ASAN_OPTIONS": "exitcode=42"}, 42)])
def test_asan_still_finds_errors_and_keeps_its_options(bench, env, status):
    program = build(bench, "gcc", "address", OWN_OPTIONS)
    process = bench.start(TICKPROF, "record", "--", program, "overrun", env=env)
    _, err = process.communicate(timeout=60)
    assert "heap-buffer-overflow" in err
    assert process.returncode == status


@pytest.mark.parametrize("kind", ["address", "leak"])
def test_a_forked_child_hears_nothing_of_our_threads(bench, kind):
    script = f"{build(bench, 'gcc', kind)} fork 2>said"
    assert_profiled(bench, bench.tool("record", "--", "sh", "-c", script))
    assert (bench.path / "said").read_text() == ""
