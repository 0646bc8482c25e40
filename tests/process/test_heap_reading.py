"""The heap's metrics in every reading command, on profiles whose figures are known."""

import json
import math
import random
import re

import pytest
import tprof
from heap_profiles import KIB, METRICS, MIB, amounts, expected, write_churn
from support import MS, built_with, needs, unsanitized
from tprof import EPOCH_NS, HeapWriter


@pytest.fixture
def shop(bench):
    """At the peak, `parse` holds 300 MiB and `cache` 100. At the end, `cache` holds 200."""
    writer = HeapWriter().add("main;work", 100)
    writer.alloc("main;cache", 100 * MIB, labels={"route": "/a"})
    request = writer.wait(900).flush().alloc("main;parse", 300 * MIB, thread=(2, "second"))
    writer.wait(1000).free(request).alloc("main;cache", 100 * MIB)
    writer.resident(210 * MIB).wait(1000).save(bench.out / "a.tprof")
    return bench


@pytest.mark.parametrize("metric", METRICS)
def test_every_range_agrees_with_a_replay_of_the_blocks(bench, metric):
    write_churn(bench, seed=1)
    assert amounts(bench, metric) == expected(bench, metric)
    chance = random.Random(2)
    for start_ms in (1000, 7000, 7001, *chance.sample(range(1, 11000), 12)):
        end_ms = start_ms + chance.randrange(100, 5000)
        found = amounts(bench, metric, f"--since=+{start_ms}ms", f"--until=+{end_ms}ms")
        assert found == expected(bench, metric, start_ms * MS, end_ms * MS), (start_ms, end_ms)


def test_the_head_says_that_resident_sizes_are_summed(bench):
    write_churn(bench, seed=1)
    assert "800 MiB resident, summed over 2 processes" in bench.tool("report").stdout


def test_a_flush_that_has_lost_its_beginning_does_not_double_the_levels(bench):
    writer = HeapWriter()
    block = writer.alloc("main", 100 * MIB)
    writer.wait(1000).flush().wait(1000)
    writer.heap = writer.heap_record([(tprof.LIVE, 1000, block.bytes, *block.ids, *block[2:])])
    tprof.Writer.flush(writer).save(bench.out / "a.tprof")
    assert amounts(bench, "peak") == {"main": 100 * MIB}


def test_the_peak_is_the_process_s_before_any_filter(shop):
    assert amounts(shop, "peak", "--focus=cache") == {"main;cache": 100 * MIB}
    assert amounts(shop, "peak", "--thread=second") == {"main;parse": 300 * MIB}
    assert amounts(shop, "live", "--label=route=/a") == {"main;cache": 100 * MIB}
    assert amounts(shop, "alloc", "--ignore=cache") == {"main;parse": 300 * MIB}
    assert "no samples pass" in shop.tool("report", "--metric=live", "--focus=x", status=1).stderr


def test_a_later_run_replaces_the_levels_of_its_process(bench):
    for run, size in enumerate((300, 100)):
        writer = HeapWriter(run=run, real_ns=EPOCH_NS + run * 2000 * MS)
        writer.alloc(f"run_{run}", size * MIB)
        writer.wait(1000).save(bench.out / f"{run}.tprof")
    assert amounts(bench, "live") == {"run_1": 100 * MIB}
    assert amounts(bench, "live", "--until=+1500ms") == {"run_0": 300 * MIB}
    assert amounts(bench, "peak") == {"run_0": 300 * MIB}
    assert sum(amounts(bench, "alloc").values()) == 400 * MIB


def test_runs_with_one_pid_at_the_same_time_are_different_processes(bench):
    for run in range(2):
        writer = HeapWriter(pid=1, run=run, real_ns=EPOCH_NS + run * 1500 * MS)
        writer.alloc("main", 100 * MIB)
        writer.wait(1000).flush().wait(2000).save(bench.out / f"{run}.tprof")
    assert amounts(bench, "live") == amounts(bench, "peak") == {"main": 200 * MIB}
    assert amounts(bench, "live", "--until=+2s") == {"main": 200 * MIB}


def test_inherited_blocks_are_live_and_not_allocated_and_a_stray_free_stops_at_zero(bench):
    writer = HeapWriter()
    writer.alloc("parent", 100 * MIB, thread=(7, ""), kind=tprof.LIVE)
    own = writer.alloc("child", 50 * MIB)
    writer.free(own, own).alloc("child", 20 * MIB)
    writer.wait(10).save(bench.out / "a.tprof")
    assert amounts(bench, "live") == {"parent": 100 * MIB, "child": 20 * MIB}
    assert amounts(bench, "alloc") == {"child": 70 * MIB}


def test_a_plain_report_stays_about_time_and_points_to_the_heap(shop):
    text = shop.tool("report").stdout
    assert "200 MiB live at the end, 400 MiB at the peak, 500 MiB allocated; 210 MiB res" in text
    assert "report --leaks" in text and "Resident" not in text
    assert re.search(r"CPU SELF +TOTAL +WALL SELF +TOTAL +MARGIN +FUNCTION", text)
    assert "cache" not in text


@pytest.mark.parametrize("words, line", [
    ([], r"300 MiB +75.0% +300 MiB +75.0% +0 bytes +1 +parse"),
    (["--tree"], r"100 MiB +25.0% +0 bytes +25.0% +cache"),
    (["--by=thread"], r"300 MiB +75.0% +0 bytes +second \(2\)"),
    (["--by=label:route"], r"100 MiB +25.0% +0 bytes +/a"),
    (["--callees=main"], r"300 MiB +75.0% +0 bytes +parse"),
])
def test_each_view_shows_bytes(shop, words, line):
    assert re.search(line, shop.tool("report", "--metric=peak", *words).stdout)


@pytest.mark.parametrize("words", [
    ["report", "--metric=live"], ["report", "--leaks"], ["annotate", "main", "--metric=peak"],
    ["diff", "--split=+5ms", "--metric=alloc"], ["flame", "--metric=live"],
    *(["export", "-o", "out", "--metric=live", "-f", name] for name in ("pprof", "jsonl")),
])
def test_without_a_heap_the_error_says_how_to_record_one(bench, words):
    tprof.Writer().add("main", 10).save(bench.out / "a.tprof")
    assert "record --heap" in bench.tool(*words, status=1).stderr


def test_idle_threads_keep_their_memory(bench):
    writer = HeapWriter().add("main;work", 100)
    for tid in (2, 3):
        writer.add("pool;wait", 1000, cpu=0, thread=(tid, "pool"))
        writer.alloc("pool;buffer", 100 * MIB, thread=(tid, ""))
    writer.wait(1).save(bench.out / "a.tprof")
    text = bench.tool("report").stdout
    assert "2 idle threads" in text and "200 MiB live" in text
    assert amounts(bench, "live", "--no-idle", "--thread=pool") == {"pool;buffer": 200 * MIB}


def test_a_heap_without_samples_of_time_is_a_profile(bench):
    writer = HeapWriter()
    writer.alloc("main", 100 * MIB)
    writer.wait(1000).save(bench.out / "a.tprof")
    text = bench.tool("report").stdout
    assert "shop: 1 process" in text and "100 MiB live" in text and "(1.00 s)" in text
    bench.tool("flame", "-o", "page.html")
    assert json.loads(bench.tool("export", "-f", "trace").stdout)["traceEvents"]


def test_the_margin_holds_nineteen_times_in_twenty(bench):
    chance, truth, trials = random.Random(3), 4 * MIB, 400
    writer = HeapWriter()
    for trial in range(trials):
        for _ in range(truth // (64 * KIB)):
            if chance.random() < -math.expm1(-64 * KIB / writer.interval):
                writer.alloc(f"f{trial}", 64 * KIB)
    writer.wait(10).flush().wait(10).save(bench.out / "a.tprof")
    text = bench.tool("report", "--metric=live", "--limit=0").stdout
    rows = re.findall(r"([\d.]+) MiB +\S+% +([\d.]+) MiB +\d+ +f\d+", text)
    inside = sum(abs(float(value) - truth / MIB) <= float(margin) for value, margin in rows)
    assert 0.94 * trials <= inside < trials


def test_bytes_without_a_stack_are_in_every_margin(bench):
    writer = HeapWriter()
    writer.alloc("main", 300 * MIB)
    writer.alloc("[lost]", 100 * MIB)
    writer.wait(10).save(bench.out / "a.tprof")
    text = bench.tool("report", "--metric=live").stdout
    assert "25.0% of live memory" in text and re.search(r"75.0% +100 MiB +1 +main", text)
    assert bench.info()["heap"]["live_bytes"]["unknown"] == 100 * MIB


@pytest.mark.parametrize("live, before, after, said", [
    (100, 500, 500, "400 MiB of the 500 MiB resident in process 100 is not in the live heap"),
    (900, 910, 1110, "200 MiB of the 200 MiB by which the resident size of process 100 grew"),
    (900, 1000, 1010, None),
    (10, 20, 70, None),
])
def test_the_head_says_when_memory_is_outside_the_heap(bench, live, before, after, said):
    writer = HeapWriter().add("main", 10)
    writer.alloc("main", live * MIB)
    writer.resident(before * MIB).wait(1000).resident(after * MIB).save(bench.out / "a.tprof")
    text = bench.tool("report").stdout
    assert (said in text and "mmap" in text) if said else "mmap" not in text


def test_a_budget_that_held_back_only_the_heap_says_so(bench):
    writer = HeapWriter().add("main", 1000).flush().add("main", 1000)
    writer.interval, writer.counters = 2 * MIB, (0, 0, 0, 0, 0, 1000 * MS)
    writer.save(bench.out / "a.tprof")
    text = bench.tool("report").stdout
    assert "the heap's interval grew to 2.00 MiB" in text and "for CPU time and" not in text
    assert "512 KiB to 2.00 MiB allocated between samples" in text


def test_info_gains_the_heap_only_if_there_is_one(shop):
    info = shop.info()
    for part in (info, info["processes"][0]):
        assert [part[f"{key}_bytes"] >> 20 for key in ("alloc", "live", "peak")] == [500, 200, 400]
    assert {t["name"]: t["alloc_count"] for t in info["threads"]} == {"main": 2, "second": 1}
    assert info["heap"]["resident_bytes"] == 210 * MIB and info["samples"] == 100
    plain = tprof.Writer().add("main").save(shop.path / "plain")
    assert not re.search("live|alloc|peak", shop.tool("info", "--json", plain).stdout)


def test_diff_compares_the_levels_at_the_ends_of_its_sides(shop):
    text = shop.tool("diff", "--split=+1500ms", "--metric=live", "--flame=page.html").stdout
    assert "400 MiB of live memory" in text and "200 MiB of live memory" in text
    assert re.search(r"25.0% 100.0% +\+75.0 .* grew +cache", text)


def test_jsonl_speedscope_and_trace(shop):
    def export(name):
        return shop.tool("export", "-f", name, "--metric=peak").stdout

    lines = [json.loads(line) for line in export("jsonl").splitlines()]
    assert sum(line["cpu_ns"] for line in lines) == 100 * MS
    assert sum(line.get("peak_bytes", 0) for line in lines) == 400 * MIB
    profiles = json.loads(export("speedscope"))["profiles"]
    assert [(p["unit"], p["weights"]) for p in profiles] == [
        ("bytes", [100 * MIB]), ("bytes", [300 * MIB])
    ]
    counters = [e["args"] for e in json.loads(export("trace"))["traceEvents"] if e["ph"] == "C"]
    assert [args["live_bytes"] // MIB for args in counters] == [0, 100, 400, 200]
    assert counters[-1]["resident_bytes"] == 210 * MIB


@needs("go")
@pytest.mark.parametrize("metric, kind, total", [
    ("live", "inuse_space", "200MB"), ("peak", "inuse_space", "400MB"),
    ("alloc", "alloc_space", "500MB"), ("alloc-count", "alloc_objects", "3"),
])
def test_pprof_has_the_types_of_go(shop, metric, kind, total):
    shop.tool("export", "-f", "pprof", "--metric", metric, "-o", "heap.pb.gz")
    top = shop.run("go", "tool", "pprof", "-top", shop.path / "heap.pb.gz").stdout
    assert f"Type: {kind}" in top and f"of {total} total" in top
    raw = shop.run("go", "tool", "pprof", "-raw", shop.path / "heap.pb.gz").stdout
    assert "PeriodType: space bytes\nPeriod: 524288" in raw
    types = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"
    assert types in raw.replace("[dflt]", "")


VECTOR_SOURCE = """#include <vector>
std::vector<char> *volatile kept;
__attribute__((noinline)) void load_table() {
    kept = new std::vector<char>(64 << 20);
}
int main() { load_table(); }
"""


@unsanitized
@built_with("DW")
def test_a_recorded_vector_belongs_to_the_line_that_made_it(bench):
    (bench.path / "table.cc").write_text(VECTOR_SOURCE)
    program = bench.compile("table", bench.path / "table.cc", compiler="c++")
    said = bench.tool("record", "--heap", "--", program).stderr
    assert "of the heap (64." in said and "tickprof report --leaks" in said
    table = bench.tool("report", "--metric=live", "--limit=1").stdout
    assert re.search(r"FUNCTION\n.* load_table\n", table)
    source = bench.tool("annotate", "load_table", "--metric=live").stdout
    assert re.search(r"100.0% +> +4 +kept = ", source)
