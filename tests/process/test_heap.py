"""The heap profile of programs that count their own bytes."""

import ctypes.util
import json
import os
import signal
import subprocess
from collections import Counter

import pytest
from support import (
    AS_NOBODY, BUILD, LIBRARIES, LINK, TICKPROF, as_root, needs, unsanitized, wait_until,
)

LINKED = BUILD / "tests/hosts/heap_host"
PLAIN = BUILD / "tests/hosts/plain_heap_host"
METRICS = ("alloc", "alloc-count", "live", "live-count")
LARGE = 65536
EXACT = {"ON": 1, "HEAP": "1K", "BUDGET": "none"}
UNKNOWN_PAST = "blocks from before then are unknown"


@pytest.fixture(params=["glibc", "jemalloc", "tcmalloc_minimal", "mimalloc", "tickprof-heap"])
def allocator(request):
    if request.param == "glibc":
        return {}
    if request.param == "tickprof-heap":
        return {"LD_PRELOAD": str(LIBRARIES / "libtickprof-heap.so")}
    library = ctypes.util.find_library(request.param) or pytest.skip("it is not installed")
    return {"LD_PRELOAD": library}


def tallies(done):
    assert "failed" not in done.stderr
    lines = (line.split() for line in done.stdout.splitlines())
    return {name: dict(zip(METRICS, map(int, numbers))) for name, *numbers in lines}


def stacks(bench, metric, *words):
    text = bench.tool("export", "-f", "folded", "--no-debug-info", "--metric", metric, *words)
    lines = (line.rpartition(" ") for line in text.stdout.splitlines())
    return [(stack.split(";"), int(value)) for stack, _, value in lines]


def by_function(bench, metric, *words):
    """Of the function that allocated, or that called strdup."""
    found = Counter()
    for frames, value in stacks(bench, metric, *words):
        found[[frame for frame in frames if frame.lstrip("_") != "strdup"][-1]] += value
    return found


def assert_exact(bench, truth):
    assert truth
    for metric in METRICS:
        found = by_function(bench, metric)
        assert {name: found[name] for name in truth} == {
            name: values[metric] for name, values in truth.items()
        }, metric


def assert_close(bench, truth, metrics=METRICS, tolerance=0.25):
    """The callers have 500 samples of each, or as good: the tolerance is five deviations."""
    assert truth
    for metric in metrics:
        found = by_function(bench, metric)
        for name, values in truth.items():
            assert found[name] == pytest.approx(values[metric], rel=tolerance), (name, metric)


def record(bench, *words, interval="1K", prefix=(), **options):
    command = TICKPROF, "record", "--heap-interval", interval, "--", PLAIN, *words
    return tallies(bench.run(*prefix, *command, **options))


def notices(bench):
    return " ".join(bench.info()["notices"])


@unsanitized
@pytest.mark.parametrize("linked", [False, True])
def test_every_form_is_followed_to_its_free(bench, allocator, linked):
    if linked:
        truth = tallies(bench.run(LINKED, "forms", env=allocator, **EXACT))
    else:
        truth = record(bench, "forms", env=allocator)
    assert len(truth) == 21
    assert_exact(bench, truth)
    assert notices(bench) == ""


@unsanitized
def test_a_block_whose_usable_size_is_asked_for_counts_with_that(bench, allocator):
    name = "asks_for_usable_size"
    usable = record(bench, "usable", env=allocator)[name]["live"]
    assert usable == tallies(bench.run(PLAIN, "usable", env=allocator))[name]["live"]
    asked = sum(range(LARGE + 1, LARGE + 100))
    # The flusher may count a block just before the program asks.
    assert usable - (usable - asked) / 10 < by_function(bench, "live")[name] <= usable


@unsanitized
def test_failures_are_as_without_us(bench, allocator):
    # Built as C, mimalloc aborts where it should throw.
    throws = "mimalloc" not in allocator.get("LD_PRELOAD", "")
    bare = tallies(bench.run(PLAIN, "failures", int(throws), env=allocator))
    assert record(bench, "failures", int(throws), env=allocator) == bare
    assert_exact(bench, {name: bare[name] for name in bare if not name.startswith("errno")})


@unsanitized
def test_before_main_in_a_plugin_and_in_a_tls_destructor(bench, allocator):
    bench.compile("plugin.so", "heap_plugin.c", "-shared", "-fPIC", "-Wl,-z,lazy")
    truth = record(bench, "moments", env={"BEFORE_MAIN": "1", **allocator})
    assert len(truth) == 5
    assert_exact(bench, truth)
    assert by_function(bench, "live", "--thread", "short-lived")["in_tls_destructor"] == LARGE


@unsanitized
@pytest.mark.parametrize("flags", [
    "-no-pie -fno-pie", "-fno-plt -Wl,-z,now,-z,relro", "-Wl,-z,lazy,-z,norelro,--hash-style=sysv",
])
def test_any_way_of_linking(bench, flags):
    program = bench.compile(
        "program", "heap.cc", "-O1", "-std=c++17", *flags.split(), *LINK, "-ldl", compiler="c++"
    )
    assert_exact(bench, tallies(bench.run(program, "forms", **EXACT)))


@unsanitized
@as_root
def test_estimates_of_many_shapes_as_an_ordinary_user(bench):
    bench.path.chmod(0o777)
    if subprocess.run([*AS_NOBODY, "test", "-r", PLAIN]).returncode:
        pytest.skip("an ordinary user cannot read the build")
    done = bench.run(*AS_NOBODY, LINKED, "shapes", 16384, **{**EXACT, "HEAP": "16K"})
    assert_close(bench, tallies(done))


@unsanitized
def test_estimates_of_many_shapes(bench):
    truth = record(bench, "shapes", 16384, interval="16K")
    assert len(truth) == 6
    assert_close(bench, truth)
    assert by_function(bench, "live")["huge_blocks"] == truth["huge_blocks"]["live"]


@unsanitized
def test_under_a_budget_freed_blocks_are_thinned_and_keep_their_bytes(bench):
    truth = tallies(bench.run(LINKED, "shapes", 32768, ON=1, HEAP="16K", BUDGET="100%"))
    assert_close(bench, truth, metrics=("alloc", "live"))
    heap = bench.info()["heap"]
    assert heap["most_interval_bytes"] == 16384
    # Unthinned, the freed blocks have about 2,750 samples.
    assert heap["alloc_bytes"]["samples"] - heap["live_bytes"]["samples"] < 2300


@unsanitized
@pytest.mark.parametrize("heap, budget, most_kib", [
    (1, "100%", 2048), ("512K", "100%", 512), (1, "none", 512),
])
def test_the_default_interval_grows_for_blocks_that_come_and_go_fast(bench, heap, budget, most_kib):
    truth = tallies(bench.run(LINKED, "churns", ON=1, HEAP=heap, BUDGET=budget))
    assert_close(bench, truth, metrics=("alloc",))
    assert bench.info()["heap"]["most_interval_bytes"] == most_kib * 1024


@unsanitized
@pytest.mark.parametrize("depth", [0, 60], ids=["many blocks and labels", "many stacks too"])
def test_full_tables_lengthen_the_interval_and_keep_the_estimate(bench, depth):
    truth = tallies(bench.run(LINKED, "many", depth, MEMORY="4M" if depth else "16M", **EXACT))
    assert_close(bench, truth, tolerance=0.5 if depth else 0.25)
    assert not any(bench.info()["losses"].values())


@unsanitized
def test_a_forked_child_starts_with_its_parents_blocks(each_mode):
    truth = tallies(each_mode.run(LINKED, "forks", **EXACT, **each_mode.mode))
    child = truth.pop("child")["alloc"]
    (parent,) = {process["pid"] for process in each_mode.info()["processes"]} - {child}
    live = by_function(each_mode, "live-count", "--process", child)
    # On a machine too busy to unwind them before the fork, they keep their bytes but no stack.
    assert live["keep"] + live["[lost]"] >= 6 and live["keep"] <= 6 and live["add_one"] == 1
    assert by_function(each_mode, "alloc", "--process", child)["keep"] == 0
    assert by_function(each_mode, "live-count", "--process", parent)["keep"] == 10


@unsanitized
def test_a_child_that_runs_no_fork_handler_may_allocate(bench):
    bench.run(LINKED, "raw_fork", **EXACT)
    assert len(bench.info()["processes"]) == 1


@unsanitized
@pytest.mark.parametrize("name, free", [("mimalloc", "mi_free"), ("tcmalloc_minimal", "tc_free")])
def test_an_allocators_own_name_for_free_is_followed(bench, name, free):
    library = ctypes.util.find_library(name) or pytest.skip("it is not installed")
    assert_exact(bench, record(bench, "alias", env={"LD_PRELOAD": library, "FREE": free}))


@unsanitized
def test_blocks_are_followed_through_a_suspension(each_mode):
    truth = tallies(each_mode.run(LINKED, "suspends", **EXACT, **each_mode.mode))
    assert truth["keep"]["live-count"] == 6
    assert_exact(each_mode, truth)


@unsanitized
def test_stacks_are_explicit_native_or_both(each_mode):
    each_mode.run(LINKED, "frames", **EXACT, **each_mode.mode)
    ((frames, size),) = stacks(each_mode, "live", "--label", "tenant=acme")
    assert size == 10 * LARGE
    if each_mode.mode:
        assert frames[-2:] == ["request", "keep"] and "main" in frames
    else:
        assert frames == ["request"]
    assert by_function(each_mode, "live")["add_one"] == LARGE


@unsanitized
def test_a_killed_process_has_written_what_took_the_memory(each_mode):
    def live():
        export = each_mode.start(TICKPROF, "export", "-f", "folded", "--metric", "live")
        lines = export.communicate()[0].splitlines()
        return sum(int(line.split()[-1]) for line in lines if "runs_away" in line)

    host = each_mode.start(LINKED, "runaway", ON=1, HEAP=1, FLUSH="1h", **each_mode.mode)
    wait_until(lambda: live() > 50 << 20, "an early flush")
    host.kill()
    each_mode.finish(host, -signal.SIGKILL)
    assert "runs_away" in each_mode.tool("report", "--leaks").stdout


class Service:
    def __init__(self, bench, **settings):
        self.bench = bench
        self.host = bench.start(LINKED, "obeys", stdin=subprocess.PIPE, BUDGET="none", **settings)
        self.step("add")

    def step(self, word):
        print(word, file=self.host.stdin, flush=True)
        assert self.host.stdout.readline() == "done\n"

    def ctl(self, *words):
        return json.loads(self.bench.tool("ctl", "--json", self.host.pid, *words).stdout)


@unsanitized
def test_ctl_switches_the_heap_and_native_stacks(bench):
    service = Service(bench, ON=1, CONTROL=1)
    wait_until(lambda: bench.start(TICKPROF, "ctl", service.host.pid, "status").wait() == 0)
    service.step("keep")
    assert service.ctl("status")["heap_interval"] == 0
    status = service.ctl("start", "--heap-interval", "1K", "--native")
    assert (status["heap_interval"], status["native"]) == (1024, True)
    service.step("free")
    service.step("keep")
    assert service.ctl("start", "--heap", "--no-native")["heap_interval"] == 1024
    service.step("free")
    service.ctl("flush")
    assert by_function(bench, "live-count")["keep"] == 6 and UNKNOWN_PAST in notices(bench)

    assert service.ctl("start", "--no-heap")["heap_interval"] == 0
    service.step("keep")
    service.ctl("start", "--heap-interval", "1K")
    service.step("add")
    bench.finish(service.host)
    live = by_function(bench, "live-count")
    assert (live["keep"], live["add_one"]) == (0, 1)


@unsanitized
def test_the_last_file_alone_has_every_live_block(bench):
    service = Service(bench, ON=1, HEAP="1K", FLUSH="20ms", ROTATE_AGE="100ms")
    service.step("keep")
    service.step("free")
    files = len(bench.files())
    wait_until(lambda: len(bench.files()) > files + 2, "rotations")
    bench.finish(service.host)
    last = max(bench.files(), key=os.path.getmtime)
    assert by_function(bench, "live", last)["keep"] == 6 * LARGE
    assert by_function(bench, "live")["keep"] == 6 * LARGE


def test_a_pool_reports_its_own_blocks(bench):
    truth = tallies(bench.run(LINKED, "pool", 4096, **{**EXACT, "HEAP": "4K"}))
    arena = truth.pop("arena_of_pool")
    assert_close(bench, truth)
    # A sanitizer's allocator is part of the program.
    assert by_function(bench, "live")["arena_of_pool"] == arena["live"] or notices(bench)


@unsanitized
@needs("c++")
def test_a_static_program_gets_a_notice_and_may_report_its_blocks(bench):
    program = bench.compile(
        "static", "heap.cc", "-O1", "-std=c++17", "-static", LIBRARIES / "libtickprof.a", "-lz",
        compiler="c++",
    )
    truth = tallies(bench.run(program, "pool", 4096, **{**EXACT, "HEAP": "4K"}))
    assert "malloc and free cannot be seen, since they are linked into" in notices(bench)
    assert_close(bench, {"from_pool": truth["from_pool"]})


@unsanitized
def test_a_programs_own_allocator_gets_a_notice(bench):
    program = bench.compile("own", "own_malloc.c", *LINK)
    bench.run(program, **EXACT)
    assert "malloc and free cannot be seen, since they are linked into" in notices(bench)


@pytest.mark.parametrize("value, interval", [
    ("1", 512 << 10), (" ON ", 512 << 10), ("64 KiB", 64 << 10), ("4096", 4096), ("off", 0),
])
def test_the_setting_as_people_type_it(bench, value, interval):
    service = Service(bench, ON="standby", HEAP=value)
    wait_until(lambda: bench.start(TICKPROF, "ctl", service.host.pid, "status").wait() == 0)
    assert service.ctl("status")["heap_interval"] == interval


@pytest.mark.parametrize("value", ["2", "63", "auto", "2G", "lots"])
def test_a_wrong_interval_is_refused(bench, value):
    said = bench.tool("record", "--heap-interval", value, "--", "true", status=2).stderr
    assert "--heap-interval takes a size from 64 to 1G" in said
