"""Switching on and off, settings, and the sinks."""

import pytest
import tprof
from support import HOST, MS, SANITIZER, no_tsan


@pytest.mark.parametrize("settings", [{}, {"ON": 0}, {"ON": " Off "}, {"ON": ""}])
def test_off_means_no_thread_and_no_file(bench, settings):
    done = bench.run(HOST, "simple", **settings)
    assert "threads 1\n" in done.stdout and not done.stderr
    assert not list(bench.path.iterdir())


def test_settings_are_read_as_typed(bench):
    bench.host(
        "simple", ON=" TRUE ", HZ='"0.5 kHz"', OUT="'a b/c' ", SERVICE="my shop", LABELS="v = 2"
    )
    (process,) = bench.info("a b")["processes"]
    assert (process["service"], process["labels"]) == ("my shop", {"v": "2"})
    assert process["interval_ns"] == 2 * MS


@pytest.mark.parametrize("name, value", [("HZ", "fast"), ("HZ", 0), ("MEMORY", "1k"), ("PERF", 7)])
def test_a_bad_value_gets_one_line_and_the_default(bench, name, value):
    (line,) = bench.host("simple", quiet=False, **{name: value})["stderr"].splitlines()
    assert line.startswith(f'tickprof: TICKPROF_{name}="{value}" is not valid: it takes ')
    assert bench.info()["samples"] > 0


def test_a_bad_switch_leaves_it_off(bench):
    assert "TICKPROF=" in bench.host("simple", quiet=False, ON="maybe")["stderr"]
    assert not bench.out.exists()


@pytest.mark.parametrize("memory", ["4M", "1G"])
def test_the_least_and_the_most_memory_work(bench, memory):
    bench.host("simple", MEMORY=memory)
    assert "outer;busy" in bench.folded()


def test_start_flush_and_stop_from_the_program(bench):
    told = bench.host("lifecycle", SANITIZER, ON=0, SERVICE="from the environment")
    info, stacks = bench.info(), bench.folded()
    assert [(p["service"], p["interval_ns"]) for p in info["processes"]] == 2 * [
        ("from options", 2 * MS)
    ]
    assert info["samples"] == told["samples"]
    assert stacks["opened_before_start;both_runs"] >= 76
    assert not any("while_off" in stack for stack in stacks)


def test_the_median_interval_is_measured(bench):
    bench.host("median", HZ=2000)
    assert bench.info()["median_interval_ns"] > 0
    bench.host("simple", HZ=10, OUT="few")
    assert bench.info("few")["median_interval_ns"] is None


@no_tsan
def test_with_nothing_to_say_it_writes_nothing(bench):
    # The flush that is asked for is followed by a little CPU time, which has to be told.
    assert bench.host("silent", FLUSH="10ms")["chunks_while_idle"] <= 3


def test_names_and_timing_are_sent_only_when_new(bench):
    bench.host("simple", FLUSH="10ms")
    (path,) = bench.files()
    chunks = list(tprof.chunks(path.read_bytes()))
    definitions = [entry for chunk in chunks for entry in chunk.definitions]
    timings = [payload for kind, payload in definitions if kind == tprof.TIMING]
    assert len(chunks) > 2
    assert sum(b"\x04busy" in p for kind, p in definitions if kind == tprof.FUNCTION) == 1
    assert all(earlier != later for earlier, later in zip(timings, timings[1:]))


@pytest.mark.parametrize("mood, failures", [("steady", 0), ("flaky", 3)])
def test_a_callback_gets_chunks_that_make_a_file(bench, mood, failures):
    told = bench.host("callback", mood, ON=0)
    done = bench.tool("info", "saved")
    info = bench.info("saved")
    assert not done.stderr and not bench.out.exists()
    assert told["failures"] == failures and (told["dropped"] > 0) == (failures > 0)
    assert (info["samples"], info["dropped_samples"]) == (told["samples"], told["dropped"])


@pytest.mark.parametrize("settings", [{"ROTATE_SIZE": "4K"}, {"ROTATE_AGE": "100ms"}])
def test_files_rotate_and_each_decodes_alone(bench, settings):
    bench.host("many_flushes", **settings)
    assert len(bench.files()) >= 3
    alone = [tprof.samples(path) for path in bench.files()]
    assert sum(s.count for samples in alone for s in samples) == bench.info()["samples"]
    assert {f"round_{n}" for n in range(150)} <= bench.folded().keys()
