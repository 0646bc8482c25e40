"""Stacks through code without tables, and its names from perf maps and jitdump files."""

import platform
import re
from pathlib import Path

import pytest
import tprof
from support import FIXTURES, as_root, unsanitized

x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the generator is for x86-64")
pytestmark = [unsanitized, x86_64]
UNNAMED = "[generated code]"
ENOUGH_MS = 25  # of the 60 for each chain


@pytest.fixture
def timers(bench):
    bench.mode = {"NATIVE": 1, "PERF": 0}
    return bench


def generate(bench, scenario, *words, **settings):
    told = bench.host(f"generated_{scenario}", *words, **settings)
    if "pid" in told:
        Path(f"/tmp/perf-{told['pid']}.map").unlink()


def chains(bench, *words, clock="cpu"):
    """Milliseconds by what run_chain() called, in whole stacks; others stay as they are."""
    found = {}
    for stack, ms in bench.folded("--no-debug-info", *words, clock=clock).items():
        chain = re.sub(r"^_start;.*;run_chain;|;(spin|rest)\b.*", "", stack)
        found[chain] = found.get(chain, 0) + ms
    return found


def main_chains(bench, *words):
    return {chain for chain, ms in chains(bench, *words).items() if ms > ENOUGH_MS}


def map_notices(bench):
    return [notice for notice in bench.info()["notices"] if "map of generated code" in notice]


def test_every_shape_of_frame_is_unwound_or_marked(native):
    generate(native, "frames")
    assert main_chains(native) == {
        "framed;interpreter;passes_on;no_fp;framed;leaf", "trampoline;works_and_waits",
        "framed;prologue", "framed;epilogue", "framed;stub", "[cut short];opaque",
    }
    waiting = chains(native, clock="wall")["trampoline;works_and_waits"]
    assert waiting > chains(native)["trampoline;works_and_waits"] + ENOUGH_MS
    assert not map_notices(native)


def test_a_jitdump_names_and_unwinds_code_that_was_replaced_moved_and_freed(timers):
    generate(timers, "jitdump")
    assert main_chains(timers) == {"calls_first;first", "calls_second;second", "calls_moved;second"}


def test_a_map_written_at_exit_names_earlier_files_but_not_replaced_code(timers):
    generate(timers, "late_map", ROTATE_AGE="100ms")
    assert main_chains(timers) == {"caller;kept", f"passes_on;{UNNAMED}"}
    assert ("caller", "kept") in {sample.stack[-2:] for sample in tprof.samples(*timers.files())}
    assert not {"kept", "caller"} & timers.frames(timers.files()[0])


def test_a_map_is_followed_as_it_grows_and_is_rewritten(timers):
    generate(timers, "map_changes")
    assert main_chains(timers) == {"first", "appended", "rewritten"}
    (notice,) = map_notices(timers)
    assert "malformed entries" in notice


def test_a_child_has_the_names_from_before_its_fork(timers):
    generate(timers, "then_forks")
    assert main_chains(timers) == {f"inherited;{UNNAMED}"}


def test_a_second_mapping_of_a_module_has_its_names(timers):
    generate(timers, "second_mapping")
    assert main_chains(timers) == {"leaf_in_program"}


@pytest.mark.parametrize("fault, reason", [
    ("fifo", "not a regular file"), ("link", "a link"), ("stale", "older than the process"),
    ("large", "larger than"), ("writable", "anyone may write"),
    pytest.param("owner", "another user", marks=as_root),
])
def test_an_untrusted_map_is_ignored_with_a_notice(timers, fault, reason):
    generate(timers, "bad_map", fault)
    assert main_chains(timers) == {UNNAMED}
    (notice,) = map_notices(timers)
    assert reason in notice


def test_the_fixture_with_late_names_opens_whole(bench):
    path = FIXTURES / "version-1-generated.tprof"
    expected = {
        "main;named at once": 1, "main;named late": 2, f"main;{UNNAMED}": 4 + 8,
        f"other run;{UNNAMED}": 16,
    }
    assert bench.folded(path) == expected
    assert {";".join(sample.stack) for sample in tprof.samples(path)} == expected.keys()
