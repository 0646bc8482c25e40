"""Reading requests: their latencies, the filters, and slow ones against typical ones."""

import gzip
import json
import math
import random
import re
import shlex
import time

import pytest
import tprof
from heap_profiles import amounts
from request_profiles import LOCK, MIB, write_shop
from support import MS, TICKPROF, unsanitized

HOSTILE = "a\x1b[2J\n'$(b)"


@pytest.fixture
def shop(bench):
    write_shop(bench.out / "a.tprof")
    return bench


def by_name(bench, *words):
    return {name["name"]: name for name in bench.info(*words)["requests"]["names"]}


def row(text, label, ending=""):
    """Milliseconds for a slow request and for a typical one."""
    found = re.search(rf"^{label} +([\d.]+) +([\d.]+) .*{re.escape(ending)}$", text, re.M)
    assert found, text
    return float(found[1]), float(found[2])


def test_the_second_decoder_reads_what_it_wrote(shop):
    path = shop.out / "a.tprof"
    slowest = max(tprof.requests(path), key=lambda request: request.duration_ns)
    assert (slowest.id, slowest.labels) == ("trace-100-199", {"user": "u199"})
    inside = [sample for sample in tprof.samples(path) if sample.request == slowest.number]
    assert sum(sample.wall_ns for sample in inside) == slowest.duration_ns == 82 * MS
    assert sum(bucket.count for one in tprof.latencies(path) for bucket in one.buckets) == 603


@pytest.mark.parametrize("periods", [range(4), range(1, 3), range(3, 4)])
def test_percentiles_are_right_for_any_periods_and_across_processes(bench, periods):
    chance, wanted = random.Random(1), []
    for pid in (100, 200):
        writer = tprof.Writer(pid=pid)
        for period in range(4):
            for _ in range(700):
                ms = chance.lognormvariate(period + pid / 100, 1.5)
                writer.end(writer.begin("get"), ms, has_record=False)
                wanted += [ms * MS] * (period in periods)
            writer.add("main", 1000).flush()
        writer.save(bench.out / f"{pid}.tprof")
    wanted.sort()
    get = by_name(bench, f"--since=+{periods.start}s", f"--until=+{periods.stop}s")["get"]
    assert (get["count"], get["max_ns"]) == (len(wanted), round(wanted[-1]))
    for rank in (50, 90, 99):
        true = wanted[math.ceil(len(wanted) * rank / 100) - 1]
        assert get[f"p{rank}_ns"] == pytest.approx(true, rel=0.016)
    assert by_name(bench, "--process=200")["get"]["count"] == 2800


def test_the_slowest_are_listed_with_a_command_that_opens_one(bench):
    for pid in (100, 200):
        write_shop(bench.path / "my data" / f"{pid}.tprof", pid=pid, flushes=1)
    text = bench.tool("report", "--requests", "my data").stdout
    assert re.search(r"^ +400 +2.0. ms +10.. ms +40.. ms +82.0 ms +0  get$", text, re.M)
    lines = text.partition("The slowest:\n")[2].splitlines()[1:11]
    assert [line.split()[1] for line in lines] == ["82.0"] * 2 + ["40.0"] * 6 + ["10.0"] * 2
    assert re.fullmatch(
        r"22:13:20.355 +40.0 ms +8.00 ms  \w{10}  get  ID trace-100-49  user=u49  in shop \(100\)",
        lines[2],
    )
    command = shlex.split(re.search(r"^  tickprof (.*)", text, re.M)[1])
    assert "get trace-100-199 began at" in bench.tool(*command).stdout
    assert sum(bench.folded(*command[-3:]).values()) == 82


def test_open_requests_are_those_of_the_last_flush_in_the_range(bench):
    writer = tprof.Writer()
    stuck, late = writer.begin("job", "stuck"), writer.begin("job", "late")
    writer.add("main;hang", 1000, cpu=0, request=stuck).flush()
    writer.add("main;hang", 1000, cpu=0, request=stuck).end(late, has_record=False).flush()
    writer.save(bench.out / "a.tprof")
    for words, ages in ([], {"stuck": 2000}), (["--until=+1s"], {"stuck": 1000, "late": 1000}):
        requests = bench.info(*words)["requests"]
        assert requests["names"][0]["open"] == len(ages)
        assert {one["id"]: one["duration_ns"] / MS for one in requests["oldest_open"]} == ages
    text = bench.tool("report", "--requests").stdout
    assert re.search(r"still open:\n.*\n.* 2.00 s .* stuck\n", text)
    assert bench.folded("--slower-than=1.5s") == {"main;hang": 2000}
    assert bench.folded("--slower-than=p99", "--until=+1s") == {"main;hang": 1000}


@pytest.mark.parametrize("threshold, slow", [
    ("30ms", 12), ("40ms", 3), ("9.9MS", 90), ("P98", 12), ("p99.5", 3), ("p50", 90), ("p90", 90),
])
def test_slower_than_keeps_the_samples_inside_such_requests(shop, threshold, slow):
    kept = shop.folded("--slower-than", threshold)
    assert kept["main;handle;parse"] == 2 * slow and "main;poll" not in kept
    # A percentile is that of each name, and all pings are equally slow.
    assert ("main;ping" in kept) == (threshold[0] in "pP")


def test_request_takes_a_name_a_pattern_or_an_id(shop):
    assert shop.folded("--request=ping") == shop.folded("--request=p*") == {"main;ping": 12}
    assert shop.folded("--request=trace-100-49") == {"main;handle;parse": 2, LOCK: 30}
    assert shop.folded("--request=ping", "--request=trace-100-99")[LOCK] == 30
    assert list(by_name(shop, "--request=ping")) == ["ping"]


def test_a_record_counts_wherever_it_is_and_only_for_its_own_run(bench):
    first, other = tprof.Writer(), tprof.Writer(pid=200)
    early, late = first.begin("get"), first.begin("get")
    first.end(early, 50).add("main;before", 5, request=late).flush()
    first.add("main;after", 7, request=early).save(bench.out / "a.tprof")
    rotated = tprof.Writer()
    rotated.tables_id, rotated.first_ms, rotated.now_ms = 7, 12, 60
    rotated.open[late] = first.open[late]
    rotated.end(late).save(bench.out / "b.tprof")
    fast = other.begin("get")
    other.add("main;other", 3, request=fast).end(fast).save(bench.out / "c.tprof")
    assert bench.folded("--slower-than=30ms") == {"main;before": 5, "main;after": 7}
    assert bench.folded("--slower-than=55ms", "--until=+4ms") == {"main;before": 4}


def test_samples_of_requests_without_a_record_are_reported(bench):
    writer = tprof.Writer()
    for has_record in (True, True, True, False):
        request = writer.begin("get")
        writer.add("main", 10, request=request).end(request, has_record=has_record)
    writer.save(bench.out / "a.tprof")
    done = bench.tool("report", "--slower-than=1ms")
    assert "25.0% of the samples inside requests have an unknown latency" in done.stderr


def test_allocations_follow_the_filters_and_levels_are_refused(shop):
    assert amounts(shop, "alloc", "--slower-than=30ms") == {"main;handle;rebuild": 192 * MIB}
    assert amounts(shop, "alloc-count", "--request=trace-100-3") == {"main;handle;render": 1}
    info = shop.info("--slower-than=30ms")
    assert info["alloc_bytes"] == 192 * MIB and "live_bytes" not in json.dumps(info)
    assert " live" not in shop.tool("report", "--slower-than=30ms").stdout
    for words in (["report", "--metric=live"], ["flame", "--metric=peak"], ["report", "--leaks"]):
        assert "not recorded by request" in shop.tool(*words, "--request=get", status=2).stderr


def test_idle_threads_are_not_hidden_inside_a_request(bench):
    writer = tprof.Writer().add("main;work", 100)
    request = writer.begin("get")
    for tid, inside in ((2, request), (3, 0), (4, 0)):
        writer.add("pool;wait", 1000, cpu=0, thread=(tid, "pool"), request=inside)
    writer.end(request).save(bench.out / "a.tprof")
    assert "Left out  2 idle threads" in bench.tool("report").stdout
    assert bench.folded("--no-idle") == {"main;work": 100, "pool;wait": 1000}


@pytest.mark.parametrize("range_words", [[], ["--since=+1.2s", "--until=+1.7s"]])
def test_slow_requests_are_set_against_typical_ones(shop, range_words):
    text = shop.tool("report", "--requests", "--slower-than=30ms", *range_words).stdout
    parse, render = 2, 8 * 26 / 196
    assert row(text, "latency") == pytest.approx((50.5, parse + render), rel=0.016)
    assert row(text, "running") == pytest.approx((22, parse + render), abs=0.001)
    assert (row(text, "waiting"), row(text, "queued")) == ((22.5, 0), (6, 0))
    assert row(text, "running", "  rebuild < handle < main") == (20, 0)
    assert row(text, "waiting", "  lock < lookup < handle < main") == (22.5, 0)
    assert "parse" not in text and "ping, slower" not in text
    assert re.search(r"explain (99|100|101)% of the slow ones' latency", text)


def test_a_request_that_its_sample_delayed_is_still_typical(bench):
    writer = tprof.Writer()
    for ms in [0.05] * 98 + [0.15, 20]:
        request = writer.begin("get")
        if ms > 0.05:
            writer.add("main;work", 5, request=request)
        writer.end(request, ms)
    writer.save(bench.out / "a.tprof")
    assert row(bench.tool("report", "--requests").stdout, "running") == (5, round(5 / 99, 3))


def test_the_samples_are_not_stretched_to_fit_the_latency(bench):
    writer = tprof.Writer()
    for ms in [1] * 99 + [100]:
        request = writer.begin("get")
        writer.add("main;work", min(ms, 25), request=request).end(request, ms)
    writer.save(bench.out / "a.tprof")
    text = bench.tool("report", "--requests").stdout
    assert row(text, "running") == (25, 1) and "explain 25% of the slow" in text


@pytest.mark.parametrize("option", [
    "--thread=main", "--label=user=u1", "--focus=parse", "--ignore=parse", "--request=trace-100-1",
])
def test_a_filter_that_latencies_cannot_honour_is_refused(shop, option):
    message = shop.tool("report", "--requests", option, status=2).stderr
    assert f"--requests does not go with {option.partition('=')[0]}" in message
    assert shop.info(option)["requests"] is None


@pytest.mark.parametrize("option, status, message", [
    ("--slower-than=p100", 2, "takes a time such as 30ms"),
    ("--slower-than=p", 2, "takes a time such as 30ms"),
    ("--slower-than=soon", 2, "takes a time such as 30ms"),
    ("--slower-than=30", 1, "the slowest took 82.0 ms"),
    ("--request=nobody", 1, 'no request has the name, ID or handle "nobody"'),
])
def test_a_filter_that_takes_nothing_says_why(shop, option, status, message):
    assert message in shop.tool("report", option, status=status).stderr


def test_only_a_profile_with_requests_mentions_them(shop):
    assert "Requests  603 ended; see report --requests" in shop.tool("report").stdout
    plain = tprof.Writer().add("main", 10).save(shop.path / "plain.tprof")
    assert "requests" not in shop.info(plain) and "Requests" not in shop.tool("info", plain).stdout
    for option in ("--requests", "--slower-than=p99", "--request=get"):
        assert "has no requests" in shop.tool("report", option, plain, status=1).stderr


def test_latencies_need_no_samples(bench):
    writer = tprof.Writer()
    writer.now_ms = 10
    writer.end(writer.begin("get", "only"), 5).save(bench.out / "a.tprof")
    assert "see tickprof report --requests" in bench.tool("report", status=1).stderr
    assert "5.00 ms      0  get" in bench.tool("report", "--requests").stdout
    assert "took 5.00 ms" in bench.tool("report", "--request=only", status=1).stderr


@unsanitized
def test_the_summary_of_record_points_to_the_requests(bench):
    write_shop(bench.out / "a.tprof", real_ns=time.time_ns() + 600 * 10**9)
    text = bench.tool("record", "--", "true").stderr
    assert "603 requests ended" in text and "  tickprof report --requests " in text


def test_diff_filters_both_sides(shop):
    text = shop.tool("diff", "--split=+1006ms", "--slower-than=30ms", "--limit=0").stdout
    assert "rebuild" in text and "render" not in text


def test_only_jsonl_has_the_ids_and_reads_each_sample_once(shop):
    done = shop.run("sh", "-c", f"'{TICKPROF}' export -f jsonl - < tickprof-data/a.tprof")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert sum(line["wall_ns"] for line in lines) == 3 * 1006 * MS
    assert not any("request" in line for line in lines if line["stack"] == ["main", "poll"])
    waiter = next(line["request"] for line in lines if line["stack"][-1] == "lock")
    assert (waiter["name"], waiter["id"], waiter["duration_ns"]) == ("get", "trace-100-49", 40 * MS)
    shop.tool("export", "-f", "pprof", "--slower-than=p99", "-o", "out.pb")
    assert b"trace-" not in gzip.decompress((shop.path / "out.pb").read_bytes())


@pytest.mark.parametrize("real_ns", [tprof.EPOCH_NS - 10**9, tprof.EPOCH_NS + 10**9])
def test_damage_before_or_after_the_first_request_is_reported_once(shop, real_ns):
    data = tprof.Writer(pid=200, real_ns=real_ns).add("main").flush().add("main").flush().data
    (shop.out / "b.tprof").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    for words in (["info", "--json"], ["info", "--json", "--slower-than=p99"]):
        done = shop.tool(*words)
        assert json.loads(done.stdout)["warnings"] == done.stderr.count("warning") == 1


def test_names_and_ids_stay_text(bench):
    writer = tprof.Writer()
    request = writer.begin(HOSTILE, HOSTILE, {HOSTILE: HOSTILE})
    writer.add("main", 10, request=request).end(request).save(bench.out / "a.tprof")
    for option in ("--requests", f"--request={HOSTILE}"):
        text = bench.tool("report", option).stdout
        assert "\x1b" not in text and "\n'$" not in text and "$(b)" in text
    assert bench.info()["requests"]["slowest"][0]["id"] == HOSTILE
