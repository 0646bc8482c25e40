"""The command's basics, on profiles whose every figure is known."""

import json
import re

import pytest
import tprof
from support import FIXTURES


@pytest.fixture
def shop(bench):
    writer = tprof.Writer().add("main;parse", 30).add("main;parse;parse", 10).flush()
    writer.add("main;wait", 50, cpu=0).add("main", 10).save(bench.out / "shop.tprof")
    return bench


def test_report_gives_self_and_total_time(shop):
    rows = [line.split() for line in shop.tool("report").stdout.split("\n\n")[1].splitlines()[1:]]
    for row in rows:
        assert float(row.pop(-2)) < 10, "the margin"
    assert rows == [
        "40.0 ms 80.0% 80.0% 40.0 ms 40.0% 40.0% parse".split(),
        "10.0 ms 20.0% 100.0% 10.0 ms 10.0% 100.0% main".split(),
        "0 0.0% 0.0% 50.0 ms 50.0% 50.0% wait".split(),
    ]


def test_report_says_how_far_to_trust_it(bench):
    tprof.Writer().add("a", times=5000).add("b", times=5000).save(bench.out / "a.tprof")
    text = bench.tool("report").stdout
    for fact in ("10,000", "1.4 points for CPU", "1.00 ms asked, median 1.00 ms", "ticks late",
                 "thread clocks", "profiler's threads", "Losses    none"):
        assert fact in text


def test_folded_lines_are_microseconds_of_cpu_by_default(shop):
    assert shop.tool("export", "--format", "folded").stdout == (
        "main 10000\nmain;parse 30000\nmain;parse;parse 10000\n"
    )
    shop.tool("export", "--format=folded", "--clock=wall", "-o", "out.txt")
    assert "main;wait 50000\n" in (shop.path / "out.txt").read_text()


def test_folded_names_cannot_break_a_line(bench):
    tprof.Writer().add(["[u8; 4]", "a\nb", "worker 3"]).save(bench.out / "a.tprof")
    assert bench.folded() == {"[u8: 4];a_b;worker_3": 1}


def test_an_export_never_overwrites_a_profile(shop):
    (path,) = shop.files()
    assert "is a profile" in shop.tool("export", "-f", "folded", "-o", path, status=1).stderr
    assert shop.info()["samples"] == 100


def test_a_missing_or_empty_profile_gets_its_cause_and_remedy(bench):
    assert "TICKPROF=1" in bench.tool("report", status=1).stderr
    bench.out.mkdir()
    assert re.search("no profile data.*TICKPROF=1", bench.tool("info", status=1).stderr, re.S)
    tprof.Writer().flush().save(bench.out / "a.tprof")
    assert "raise TICKPROF_HZ" in bench.tool("report", status=1).stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "Usage:"),
        (["reprot"], 'did you mean "report"?'),
        (["report", "--clok=cpu"], "did you mean --clock?"),
        (["report", "--clock", "sun"], 'or lock-hold, not "sun"'),
        (["report", "--clock"], "needs a value"),
        (["export"], "--format is needed"),
    ],
)
def test_wrong_usage_exits_with_two(shop, words, message):
    assert message in shop.tool(*words, status=2).stderr


def test_help_and_version(bench):
    assert re.fullmatch(r"tickprof \d+\.\d+\.\d+\n", bench.tool("--version").stdout)
    commands = re.findall(r"^  (\w+) ", bench.tool("--help").stdout, re.M)
    assert {"report", "info", "export"} <= set(commands)
    for command in commands:
        assert bench.tool(command, "--help").stdout.startswith(f"Usage: tickprof {command}")


def test_unknown_records_and_trailing_fields_are_skipped(bench):
    future = tprof.record(31, 1, "later") + tprof.record(tprof.TIMING, 5, 5, 1, "one more field")
    tprof.Writer().add("main", 4).flush(future, tprof.record(99, "later")).save(bench.out / "a")
    assert bench.folded() == {"main": 4} and bench.info()["warnings"] == 0


def test_the_fixture_with_a_heap_requests_and_locks_opens_whole(bench):
    path = FIXTURES / "version-1-heap-requests-locks.tprof"
    info = bench.info(path)
    assert (info["alloc_bytes"], info["live_bytes"]) == (48 << 20, 32 << 20)
    (request,) = info["requests"]["slowest"]
    assert (request["id"], request["duration_ns"]) == ("trace-1", 81_279_399)
    assert bench.frames("--request", "order", path) == {"order"}
    for kind, key, ns, stack in (
        (0, "lock_wait_ns", 80_469_752, ("order",)),
        (1, "lock_hold_ns", 81_191_424, ("main", "restock")),
    ):
        entries = [entry for entry in tprof.lock_entries(path) if entry.kind == kind]
        assert sum(entry.ns for entry in entries) == info["locks"][key]["total"] == ns
        assert {entry.stack for entry in entries} == {stack}
    head = bench.tool("report", "--locks", path).stdout
    assert "(81." in head and "shares are within 37.3 points" in head


@pytest.mark.parametrize("name", ["version-1"])
def test_a_file_of_each_format_version_opens_whole(bench, name):
    path = FIXTURES / f"{name}.tprof"
    expected = json.loads(path.with_suffix(".json").read_text())
    info = bench.info(path)
    assert {key: info[key] for key in expected["info"]} == expected["info"]
    assert bench.folded("--no-debug-info", path) == expected["wall_ms"]
    assert sum(sample.cpu_ns for sample in tprof.samples(path)) == info["cpu_ns"]
