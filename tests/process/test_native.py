"""Native stacks."""

import platform
import re
import shutil

import pytest
import tprof
from support import (
    BUILD, CXX_HOST, HOST, LIBRARIES, LINK, MS, SOURCE, built_with, needs, unsanitized,
)

pytestmark = unsanitized
FIRST_FUNCTION = r"^(_start|_*clone3?|libc\.so\.6\+0x\w+);"
RAW = "--no-debug-info"
READS_CODE = platform.machine() == "x86_64"


def time_in(stacks, pattern):
    return sum(ms for stack, ms in stacks.items() if re.search(pattern, stack))


def test_every_thread_has_whole_stacks_running_and_blocked(native):
    native.host("plain")
    wall, cpu = native.folded(RAW), native.folded(RAW, clock="cpu")
    for caller in ("main;scenario_plain", "second_thread;has_variable_frame"):
        assert time_in(cpu, f"{FIRST_FUNCTION}.*{caller};computes;spin") > 60
        assert time_in(wall, f"{FIRST_FUNCTION}.*{caller};sleeps;rest") > 80
    assert sum(cpu.values()) == pytest.approx(240, abs=25)
    info = native.info()
    assert {"host", "second"} <= {thread["name"] for thread in info["threads"]}
    build_id = re.search(r"Build ID: (\w+)", native.run("readelf", "-n", HOST).stdout)[1]
    assert (str(HOST), build_id) in [
        (mapping["path"], mapping["build_id"]) for mapping in info["processes"][0]["mappings"]
    ]
    has_task_clock = native.mode["PERF"] and "perf_event_open failed" not in str(info["notices"])
    assert info["cpu_method"] == ("perf_task_clock" if has_task_clock else "cpu_timers")


def test_a_program_that_the_dynamic_linker_was_asked_to_run_has_names(native):
    linker = re.search(r"interpreter: (\S+)\]", native.run("readelf", "-l", HOST).stdout)[1]
    native.host(HOST, "plain", program=linker)
    assert time_in(native.folded(RAW, clock="cpu"), "main;scenario_plain;computes") > 60


def test_a_thread_whose_end_is_noticed_late_counts_once(native):
    native.host("ends_unnoticed")
    assert native.info()["cpu_ns"] == pytest.approx(120 * MS, abs=30 * MS)
    assert time_in(native.folded(clock="cpu"), "sleep_then_end;computes") > 60


def test_the_timer_rests_while_all_sleep_and_sees_a_dormant_thread_move(native):
    told = native.host("dormant")
    wall = native.folded(RAW)
    assert told["ticks_asleep"] < told["ms_asleep"] / 2
    assert time_in(wall, "scenario_dormant;rest") > 900
    assert time_in(wall, "scenario_dormant;sleeps_elsewhere") > 200
    assert time_in(native.folded(RAW, clock="cpu"), "scenario_dormant;computes") > 60


def test_deep_stacks_are_whole_or_marked(native):
    native.host("recursion", 500, DEPTH=1024, OUT="whole")
    native.host("recursion", 500, OUT="limited")
    native.host("recursion", 20000, OUT="beyond")
    both_ends = r"^_start;.*;scenario_recursion(;recurses)+;\[truncated\](;recurses)+;computes"
    assert time_in(native.folded(RAW, "whole"), "scenario_recursion(;recurses){500};computes") > 60
    assert time_in(native.folded(RAW, "limited"), both_ends) > 60
    assert time_in(native.folded(RAW, "beyond"), r"^\[cut short\];recurses") > 60


def test_large_frames_are_whole_or_marked(native):
    native.host("large_frame", 40000, OUT="whole")
    native.host("large_frame", 400000)
    assert time_in(native.folded(RAW, "whole"), "^_start;.*has_variable_frame;computes") > 60
    assert time_in(native.folded(RAW), r"^\[cut short\];has_variable_frame;computes") > 60
    assert native.info()["losses"]["unwind"] > 0


def test_a_stack_goes_on_through_a_signal_handler(native):
    native.host("signal_frame")
    assert time_in(native.folded(RAW), "^_start;.*signal_frame;.*;in_signal_handler;computes") > 60


def test_a_stack_goes_on_from_an_alternate_signal_stack(bench):
    bench.host("alternate_stack", NATIVE=1, PERF=0)
    for leaf in ("computes", "sleeps"):
        whole = f"^_start;.*alternate_stack;outer;.*raise;.*;computes_and_sleeps;inner;{leaf}"
        assert time_in(bench.folded(RAW), whole) > 60


def test_a_fibers_stack_is_whole(native):
    native.host("native_fiber")
    assert time_in(native.folded(RAW), r"^(?!\[)[^;]+;in_fiber;computes") > 60


@pytest.mark.skipif(not READS_CODE, reason="procfs does not give the link register")
def test_a_parent_has_its_stack_inside_vfork_and_posix_spawn(bench):
    bench.host("waits_for_children", NATIVE=1)
    for call in ("waits_in_spawn;posix_spawnp;", "waits_in_vfork;_*vfork"):
        assert time_in(bench.folded(RAW), f"^_start;.*waits_for_children;{call}") > 60


def test_explicit_and_native_frames_stand_in_their_true_order(native):
    native.host("mixed")
    stacks = native.folded(RAW)
    for leaf in ("computes", "sleeps"):
        assert time_in(stacks, f"scenario_mixed;request;interpret;script;builtin;phase;{leaf}") > 60
    labelled = [sample for sample in tprof.samples(*native.files()) if "phase" in sample.stack]
    assert all(sample.labels == {"route": "/mixed"} for sample in labelled)


@built_with("SERVICE")
def test_a_lua_function_stands_above_the_c_that_it_called(native):
    programs = BUILD / "samples/service"
    service = native.start(
        programs / "notes", SOURCE / "samples/service/handlers.lua", "notes.db", ON=1, HZ=1000,
        **native.mode,
    )
    native.run(programs / "notes-load", service.stdout.readline().strip(), 1)
    service.terminate()
    native.finish(service)
    stacks = native.folded(RAW, clock="cpu")
    assert time_in(stacks, "handle_request;.*lua:search_notes;.*;sql;sql_step;sqlite3_step") > 0
    assert time_in(stacks, "sqlite3_step.*lua:") == 0


def test_code_without_good_tables_is_read_or_marked(native):
    native.host("odd_code")
    stacks = native.folded(RAW, clock="cpu")
    assert time_in(stacks, r"^\[cut short\];with_wrong_tables") > 60
    callers = "_start;.*;scenario_odd_code;keep_calling" if READS_CODE else r"\[cut short\]"
    for leaf in ("without_tables", r"\[generated code\]"):
        assert time_in(stacks, f"^{callers};{leaf}") > 60
    assert time_in(stacks, "^_start;.*read_clocks;.*clock_gettime") > 40


def test_a_process_that_is_not_dumpable_says_so_and_stays_so(native):
    native.out.mkdir()
    native.out.chmod(0o777)
    native.host("undumpable", ON=0)
    assert native.folded()["[blocked, stack not readable]"] > 50


def plugin(bench, name, inside):
    return bench.compile(
        name, "plugin.c", "-shared", "-fPIC", "-DTICKPROF_DISABLE", f"-DINSIDE={inside}"
    )


def test_names_are_never_another_plugins(native):
    plugin(native, "first.so", "of_first")
    shutil.copy(plugin(native, "second.so", "of_other"), native.path / "spare.so")
    told = native.run(HOST, "swaps_plugins", ON=1, HZ=1000, **native.mode).stdout
    assert len(set(told.splitlines()[:2])) == 1, "the plugins were meant to share an address"
    stacks = native.folded()
    assert time_in(stacks, "expects_first.*of_first") > 60
    assert time_in(stacks, "expects_second.*of_other") > 60
    assert time_in(stacks, "expects_first.*of_other|expects_second.*of_first") == 0


def test_threads_in_the_loader_the_unwinders_and_malloc_keep_advancing(native):
    plugin(native, "first.so", "inside")
    native.host("stresses_runtime", HZ=10000)
    assert "stress_runtime" in native.frames()


def test_libgcc_still_unwinds_for_cxx(native):
    native.host("unwinds", program=CXX_HOST, HZ=10000)
    assert "throw_for" in native.frames()


@needs("c++")
def test_and_for_cxx_that_a_c_program_loads(native):
    cxx = native.compile("cxx.so", "cxx_host.cc", "-shared", "-fPIC", *LINK, compiler="c++")
    loader = native.compile("loader", "loader.c", "-Wl,--no-as-needed", *LINK)
    assert native.run(loader, cxx, ON=1, HZ=10000, **native.mode).stdout == "0\n"


WORK = """
static volatile unsigned sink;
static inline __attribute__((always_inline)) void inlined(void)
{
    for (unsigned i = 0; i < 300000000; i++) sink += i;
}
__attribute__((noinline)) static void hidden(void) { inlined(); }
int main(void) { hidden(); return sink == VARIANT; }
"""


@built_with("DW")
def test_debug_files_add_names_and_inlined_frames_only_if_they_match(bench):
    (bench.path / "work.c").write_text(WORK)
    for variant in (1, 2):
        bench.compile(f"work{variant}", bench.path / "work.c", f"-DVARIANT={variant}", "-rdynamic")
    start = int(re.search(r"(\w+) t hidden", bench.run("nm", "work1").stdout)[1], 16)
    bench.run("strip", "work1", "-o", "app")
    bench.tool("record", "./app")
    (bench.path / "debug").mkdir()

    def hottest():
        stacks = bench.folded("--debug-path", "debug", clock="cpu")
        return max(stacks, key=stacks.get).split(";main;")[1]

    (bench.path / "app").unlink()
    assert hottest() == f"app+{start:#x}"
    shutil.copy(bench.path / "work2", bench.path / "debug/app.debug")
    assert hottest() == f"app+{start:#x}"
    bench.run("objcopy", "--only-keep-debug", "work1", "debug/app.debug")
    assert hottest() == "hidden;inlined"


@pytest.mark.parametrize("compiler", [pytest.param(c, marks=needs(c)) for c in ("g++", "clang++")])
def test_compiler_hooks_give_a_frame_per_function(bench, compiler):
    program = bench.compile(
        "app", "instrumented.cc", "-finstrument-functions", f"-L{LIBRARIES}",
        "-ltickprof-instrument", *LINK, compiler=compiler,
    )
    bench.host(program=program)
    stacks = bench.folded()
    assert stacks["main;app::after_throw;naps"] > 25 and stacks["main;app::after_jump;naps"] > 25


def test_a_sleep_is_placed_in_time(native):
    native.host("plain")
    samples = tprof.samples(*native.files())
    asleep = [s for s in samples if {"scenario_plain", "sleeps"} <= set(s.stack)]
    # A remainder has no count, and the time of the window's end.
    computing = [s for s in samples if {"scenario_plain", "computes"} <= set(s.stack) and s.count]
    start_ns = min(sample.time_ns - sample.wall_ns for sample in asleep)
    assert start_ns == pytest.approx(max(sample.time_ns for sample in computing), abs=40 * MS)
