"""Time without a stack: how it is counted, explained and, for brief processes, estimated."""

import json
import math

import pytest
import tprof
from browsers import page_data

MS = 10**6
FRAMES = (MS, MS, 1)
NATIVE = (10 * MS, 50 * MS, 4, 50 * MS)
RECORD = (MS, 5 * MS, 4, 5 * MS)


def head(bench, *words):
    return " ".join(bench.tool(*words).stdout.partition("\n\n")[0].split())


def page_notices(bench):
    bench.tool("flame", "-o", "page.html")
    return page_data(bench.path / "page.html")["notices"]


def with_marker(marker, ms, timing=FRAMES):
    writer = tprof.Writer(timing=timing).add("main;work", times=10000 - ms)
    return writer.add([marker], ms, count=0)


@pytest.mark.parametrize("marker, timing, remedy", [
    ("[lost]", FRAMES, "Lower TICKPROF_HZ"),
    ("[kernel]", NATIVE, "CAP_PERFMON"),
    ("[unsampled]", NATIVE, "libtickprof-preload.so"),
    ("[unsampled]", FRAMES, "never pushed a frame"),
    ("[blocked, stack not readable]", NATIVE, "not dumpable"),
    ("[too brief]", NATIVE, "Record more runs"),
])
def test_every_head_gives_the_share_the_cause_and_the_remedy(bench, marker, timing, remedy):
    with_marker(marker, 3000, timing).save(bench.out / "a.tprof")
    for text in (head(bench, "report"), head(bench, "info"), page_notices(bench)[0]):
        assert f"30.0% of CPU time and 30.0% of wall time is {marker}: " in text and remedy in text
    info = bench.info()
    assert info["unknown"][marker] == {"cpu_ns": 3000 * MS, "wall_ns": 3000 * MS}
    assert info["margin_points"]["cpu"] == pytest.approx(30 + 1.36 * math.sqrt(0.7), abs=0.01)
    row = next(s for s in bench.tool("report").stdout.splitlines() if s.endswith(" work"))
    assert 30 < float(row.split()[-2]) < 31


def test_a_little_unknown_time_counts_in_the_margin_without_a_word(bench):
    with_marker("[lost]", 400).save(bench.out / "a.tprof")
    assert "within 5.3 points" in head(bench, "report") and "Unknown" not in head(bench, "report")


def test_notices_explain_unsampled_time(bench):
    with_marker("[unsampled]", 3000, NATIVE).notice("no timers").save(bench.out / "a.tprof")
    assert "See the notices" in head(bench, "report") and "preload" not in head(bench, "report")


def test_known_markers_are_not_unknown(bench):
    writer = with_marker("[starting or ending]", 3000).add("main;read;[kernel]", 1000)
    writer.add("main;[truncated];leaf", 1000).save(bench.out / "a.tprof")
    assert bench.info()["margin_points"]["cpu"] < 2


def test_unknown_time_may_belong_to_the_focus_unless_it_is_ignored(bench):
    with_marker("[lost]", 3000).save(bench.out / "a.tprof")
    assert "30.0% of CPU time" in head(bench, "report", "--focus", "work")
    assert bench.info("--focus", "work")["margin_points"]["cpu"] > 30
    assert bench.info("--ignore", "lost")["margin_points"]["cpu"] < 2


def test_without_samples_nothing_is_known(bench):
    tprof.Writer().flush().save(bench.out / "a.tprof")
    assert bench.info()["margin_points"] == {"cpu": 100, "wall": 100}
    assert "no share is known" in head(bench, "info")


def test_the_head_describes_only_the_chosen_process(bench):
    tprof.Writer(1, "one", timing=NATIVE).add("a", 10).save(bench.out / "a.tprof")
    tprof.Writer(2, "two").add("b", 100).save(bench.out / "b.tprof")
    text = head(bench, "report", "--process", "one")
    assert "CPU from native samples on CPU timers Cost" in text and "varies" not in text
    assert "10.0 ms of CPU time between samples" in text and "every 50.0 ms, median 50.0" in text
    assert [each["wall_interval_ns"] for each in bench.info()["processes"]] == [50 * MS, MS]


def test_running_samples_have_the_wall_noise_of_the_looks(bench):
    tprof.Writer(timing=NATIVE).add("a", 10, times=500, count=1).save(bench.out / "a.tprof")
    margins = bench.info()["margin_points"]
    assert margins == pytest.approx({"cpu": 136 / math.sqrt(500), "wall": 13.6}, abs=0.001)


def crowded(bench, cpu, timing=NATIVE):
    """Runs for 80 s, of which `cpu` percent are on a CPU, and sleeps for 20 s."""
    writer = tprof.Writer(timing=timing).add("work", 100, cpu=cpu, times=800, count=1)
    writer.add("sleep", 50, cpu=0, times=400, count=1).save(bench.out / "a.tprof")
    return bench.info()


def test_waiting_for_a_cpu_is_said_and_counts_in_the_wall_margin_alone(bench):
    alone, info = crowded(bench, 100)["margin_points"], crowded(bench, 25)
    assert info["runnable_share"] == 0.6
    assert info["margin_points"] == pytest.approx({**alone, "wall": alone["wall"] + 60}, abs=0.01)
    for text in (head(bench, "report"), head(bench, "info"), page_notices(bench)[0]):
        assert "60.0% of wall time is waiting for a CPU" in text and "more CPUs" in text


@pytest.mark.parametrize("timing, points", [(NATIVE, 9.18), ((10 * MS, 50 * MS, 3, 50 * MS), 0)])
def test_far_more_waiting_than_running_widens_the_cpu_margin_of_cpu_timers(bench, timing, points):
    alone, info = crowded(bench, 25, timing)["margin_points"], crowded(bench, 2, timing)
    assert info["margin_points"]["cpu"] == pytest.approx(alone["cpu"] + points, abs=0.02)
    assert ("skews the shares of CPU time" in head(bench, "report")) == (points > 0)


@pytest.mark.parametrize("cpu, timing, share", [
    (93, NATIVE, 0.056), (94, NATIVE, 0.048), (25, FRAMES, 0),
])
def test_it_is_said_above_a_twentieth_and_counts_for_native_samples(bench, cpu, timing, share):
    info = crowded(bench, cpu, timing)
    assert info["runnable_share"] == share
    assert (info["margin_points"]["wall"] > 7) == (share > 0)
    assert ("waiting for a CPU" in head(bench, "report")) == (share > 0.05)


def test_samples_that_no_look_fell_on_make_up_for_those_that_one_did(bench):
    writer = tprof.Writer(timing=NATIVE)
    for _ in range(100):
        writer.add("work", 100, cpu=25, count=1).add("work", 0, cpu=25, times=3, count=1)
    writer.save(bench.out / "a.tprof")
    assert bench.info()["runnable_share"] == 0


def test_a_trace_has_no_gap_between_looks(bench):
    writer = tprof.Writer(timing=NATIVE).add("wait", 50, cpu=0, count=1)
    writer.add("other", 40, thread=(2, "second")).add("wait", 50, cpu=0, count=1)
    writer.save(bench.out / "a.tprof")
    events = json.loads(bench.tool("export", "--format", "trace").stdout)["traceEvents"]
    assert [event["ph"] for event in events if event["name"] == "wait"] == ["B", "E"]


def test_unknown_time_is_no_regression_but_hides_no_large_one(bench):
    def profile(name, parse, lost):
        writer = tprof.Writer().add("parse", times=parse).add("rest", times=10000 - parse - lost)
        return writer.add(["[lost]"], lost, count=0).save(bench.path / name)

    whole, holed = profile("a", 4000, 0), profile("b", 1000, 3000)
    for pair in ((whole, holed), (holed, whole)):
        text = bench.tool("diff", "--threshold", 0, *pair).stdout
        assert "\n0 of 3 functions" in text and "30.0% has no stack" in text
    failed = bench.tool("diff", "--threshold", 0, holed, profile("c", 6000, 0), status=3)
    assert "parse grew" in failed.stderr


@pytest.fixture
def brief(bench):
    """Of 40 runs of 2 ms, the last 8 drew a sample."""
    for pid in range(1, 41):
        writer = tprof.Writer(pid, "sum", timing=RECORD, real_ns=tprof.EPOCH_NS + 3 * MS * pid)
        if pid <= 32:
            writer.add(["[too brief]"], 3, cpu=2, count=0)
        else:
            writer.add("main;read" if pid % 4 == 0 else "main;hash", 3, cpu=2, count=1)
        writer.save(bench.out / f"{pid}.tprof")
    return bench


def test_brief_processes_are_estimated_from_their_like(brief):
    tprof.Writer(50, timing=RECORD).add("long", 16).save(brief.out / "long.tprof")
    tprof.Writer(51, program="/bin/other").add("other", 2).save(brief.out / "other.tprof")
    rest = {"long": 16, "other": 2}
    assert brief.folded(clock="cpu") == {"main;hash": 60, "main;read": 20, **rest}
    assert brief.folded(clock="wall") == {"main;hash": 90, "main;read": 30, **rest}
    info = brief.info("--process", "sum")
    assert (info["samples"], info["cpu_ns"], info["wall_ns"]) == (8, 80 * MS, 120 * MS)
    assert info["margin_points"]["cpu"] == pytest.approx(136 / math.sqrt(8), abs=0.001)


def test_a_sample_weighs_the_same_whether_or_not_its_process_drew_another(bench):
    alone = tprof.Writer(1, timing=RECORD).add("middle", 4, cpu=4, count=1)
    alone.add(["[too brief]"], 8, cpu=2, count=0).save(bench.out / "1.tprof")
    pair = tprof.Writer(2, timing=RECORD).add("first", 0, cpu=3, count=1)
    pair.add("last", 0, cpu=3, count=1).add("wait", 5, cpu=0, count=1).save(bench.out / "2.tprof")
    assert bench.folded(clock="cpu") == {"first": 4, "middle": 4, "last": 4}
    assert bench.folded() == {"first": 4, "middle": 4, "last": 4, "wait": 5}


def test_filters_choose_from_the_same_estimate(brief):
    assert brief.folded("--process", 1, clock="cpu") == {"main;hash": 2}
    assert brief.folded("--focus", "read", clock="cpu") == {"main;read": 20}
    assert brief.folded("--no-idle", clock="cpu") == {"main;hash": 60, "main;read": 20}
    assert sum(brief.folded("--until", "+10ms").values()) == 10


def test_a_process_that_waited_long_gives_no_wall_time(brief):
    writer = tprof.Writer(50, timing=RECORD).add("wait", 1000, cpu=0, count=200)
    writer.save(brief.out / "waiter.tprof")
    assert brief.folded() == {"main;hash": 90, "main;read": 30, "wait": 1000}


def test_a_brief_process_without_its_like_stays_unknown(brief):
    writer = tprof.Writer(50, program="/bin/true").add(["[too brief]"], 20, count=0)
    writer.save(brief.out / "true.tprof")
    assert brief.folded(clock="cpu")["[too brief]"] == 20
    assert "20.0% of CPU time" in head(brief, "report")
