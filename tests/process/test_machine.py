"""What the machine allows and what it costs: tickprof doctor, and bench internals."""

import re

import pytest
from support import HOST, TICKPROF, no_tsan, unsanitized

pytestmark = no_tsan


def verdicts(text):
    return {
        name.strip(): reason.strip() or answer
        for name, answer, reason in re.findall(r"^(.{40}) (yes|no)\n(    .*\n)?", text, re.M)
    }


def test_doctor_says_what_a_run_then_does(bench):
    said = verdicts(bench.tool("doctor").stdout)
    assert said["explicit frames"] == said["native stacks"] == said["tickprof ctl"] == "yes"
    bench.host("simple", NATIVE=0)
    has_events = bench.info()["cpu_method"].startswith("perf_switches")
    assert has_events == (said["with context-switch events"] == "yes")
    said = verdicts(bench.tool("doctor", PERF=0).stdout)
    assert said["on the task clock, without signals"] == "TICKPROF_PERF is 0"


def test_a_thread_that_switches_often_loses_its_switch_events_unless_they_are_demanded(bench):
    if verdicts(bench.tool("doctor").stdout)["with context-switch events"] != "yes":
        pytest.skip("perf_event_open is not allowed")
    assert bench.host("switches_often", HZ=100)["rings"] == 1
    assert bench.info()["cpu_method"] == "perf_switches_and_clocks"
    assert "for some threads only" in bench.tool("report").stdout
    assert bench.host("switches_often", "briefly", HZ=100, PERF=1, OUT="kept")["rings"] == 2
    assert bench.info("kept")["cpu_method"] == "perf_switches"


@unsanitized
def test_doctor_survives_a_filter_that_kills(bench):
    number = bench.host("call_numbers", ON=0)["perf_event_open"]

    def under_filter(**settings):
        done = bench.run(HOST, "filtered", f"kill:{number}", TICKPROF, "doctor", **settings)
        return verdicts(done.stdout)["with context-switch events"]

    assert "set TICKPROF_PERF=1" in under_filter()
    assert "a seccomp filter kills" in under_filter(PERF=1)


@unsanitized
def test_bench_internals_times_every_part(bench):
    out = bench.tool("bench", "internals", "--iterations", 2, ON=1).stdout
    rows = [line for line in out.splitlines()[1:] if "unavailable" not in line]
    assert all(re.search(r" -?[\d.]+ [num]?s +[\d.]+ [num]?s", row) for row in rows)
    for part in ("push and pop", "512 explicit", "unwind", "tick", "flush", "decoding", "start-up",
                 "synthesis"):
        assert part in out
    assert not bench.out.exists()


def test_bench_takes_parts_and_explains_mistakes(bench):
    assert len(bench.tool("bench", "internals", "-i", 2, "sample").stdout.splitlines()) == 5
    assert "frames, sample" in bench.tool("bench", "internals", "nothing", status=2).stderr
    assert "internals" in bench.tool("bench", status=2).stderr
