"""The page's numbers against those of the command that it shows, and the size of large pages."""

import base64
import datetime
import random
import re
import shlex
from urllib.parse import urlencode

import fleet_profiles
import pytest
import tprof
from browsers import Page, page_data
from heap_profiles import MIB, write_churn
from request_profiles import write_shop
from support import TICKPROF, unsanitized

UNITS = {
    "": 1, "ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6, "min": 6e7, "h": 3.6e9,
    "byte": 1, "bytes": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30,
}
AMOUNT = r" *([\d.,]+)(?: ([a-zA-Z]+))? +"
TIMES = re.compile(rf"^{AMOUNT}\S+% +(\S+)% {AMOUNT}\S+% +(\S+)% +\S+  (.*)$", re.M)
AMOUNTS = re.compile(rf"^{AMOUNT}\S+% +[\d.,]+(?: [a-zA-Z]+)? +(\S+)%.*  (\S.*)$", re.M)
VIEWS = 40


def reported(bench, command):
    """Self and the total share by function, or None if the command finds nothing."""
    program, *words = shlex.split(command)
    assert program == "tickprof"
    process = bench.start(TICKPROF, *words, "--limit", "0")
    out, err = process.communicate()
    if process.returncode:
        assert re.search("no samples pass|no request|no wait for|no heap samples", err), err
        return None
    metric = words[words.index("--metric") + 1] if "--metric" in words else "cpu"
    rows = AMOUNTS.findall(out)
    if metric in ("cpu", "wall"):
        rows = [(*(row[:3] if metric == "cpu" else row[3:6]), row[6]) for row in TIMES.findall(out)]
    return {
        name: (float(number.replace(",", "")) * UNITS[unit], float(share))
        for number, unit, share, name in rows
    }


def assert_agrees(bench, page):
    """Returns whether the view has anything. The report rounds to three digits."""
    command, total, shown = page.text("command"), page.total(), page.values()
    wanted = reported(bench, command) or {}
    assert page.text("command-note") == "The same numbers:"
    assert bool(total) != page["empty"].is_displayed(), command
    for name in {*shown, *wanted}:
        own, whole = shown.get(name, (0, 0))
        assert own == pytest.approx(wanted.get(name, (0, 0))[0], rel=0.006, abs=3), (command, name)
        share = pytest.approx(wanted.get(name, (0, 0))[1], abs=0.06 + 300 / max(total, 1))
        assert 100 * whole / max(total, 1) == share, (command, name)
    return total > 0


def random_view(chance, data):
    """Its filters are those of one source, so that most views have something."""
    metric = chance.choice([*(metric["name"] for metric in data["metrics"]), "wall", "cpu"])
    view = {"metric": metric}
    table = data["tables"][0 if metric in ("cpu", "wall") else 1 if "lock" in metric else 2]
    for key, edge in zip(("from", "to"), sorted(chance.sample(data["edges"], 2))):
        if chance.random() < 0.6:
            instant = datetime.datetime.fromtimestamp(edge / 1000, datetime.timezone.utc)
            view[key] = instant.isoformat(timespec="milliseconds")
    for value in (data["values"][at] for at in chance.choice(table["sources"])[6:]):
        facet = data["facets"][value["facet"]]
        if chance.random() < 0.2:
            view[f"label.{facet['key']}" if facet["key"] else facet["kind"]] = value["text"]
    if data["latencyEdges"] and chance.random() < 0.2:
        view["slower"] = chance.choice(data["latencyEdges"])
    if chance.random() < 0.2:
        view["idle"] = "shown"
    return urlencode(view)


def check_random_views(bench, browser, *words):
    bench.tool("flame", "-o", "page.html", *words)
    page, data = Page(browser, bench.path / "page.html"), page_data(bench.path / "page.html")
    chance, with_samples = random.Random(browser.name), 0
    for _ in range(VIEWS):
        page.visit(random_view(chance, data))
        with_samples += assert_agrees(bench, page)
    assert with_samples > VIEWS / 3 and not page.errors()
    return page


def write_containers(bench):
    """For 90 s, three processes with the PID 1. Their idle pool has one burst of work."""
    for seed, (host, start_ns) in enumerate([("web-1", 1), ("web-1", 2), ("web-2", 1)]):
        chance = random.Random(seed)
        writer = tprof.Writer(1, host=host, start_ns=start_ns, labels={"zone": host[-1]},
                              real_ns=tprof.EPOCH_NS + 123_456_789 * seed)
        for step in range(150):
            writer.add(
                f"main;serve;step{chance.randrange(6)}", 200, chance.randrange(200),
                thread=(1, chance.choice(["job-a", "job-[b]"])),
                labels=chance.choice([None, {"route": "/a*"}, {"route": "/ab"}, {"zone": "it's"}]),
            )
            for tid in (2, 3):
                writer.add("pool;wait", 200, 0, (tid, "pool"))
            if step == 70:
                writer.add("pool;burst", 20, thread=(2, "pool"))
            if step % 10 == 9:
                writer.flush()
        writer.save(bench.out / f"{seed}.tprof")


def test_random_views_of_containers_agree_with_report(bench, each_browser):
    write_containers(bench)
    page = check_random_views(bench, each_browser)
    page.visit("metric=wall")
    page.drag(0.45, 0.5)
    assert assert_agrees(bench, page) and "burst" in page.values()
    shown = re.search(r"(\S+ \S+) to (\S+) (UTC\S*)", page.text("status"))
    since, until = (f"'{time} {shown[3]}'" for time in (shown[1], shown[2]))
    typed = f"tickprof report --metric wall --since {since} --until {until}"
    assert reported(bench, typed) == reported(bench, page.text("command"))


def test_random_views_of_a_filtered_page_agree_with_report(bench, each_browser):
    write_containers(bench)
    check_random_views(
        bench, each_browser, "--since=+10.5s", "--host=web-1", "--label=route", "--ignore=step3"
    )


def test_random_views_of_heaps_and_requests_agree_with_report(bench, each_browser):
    write_churn(bench, seed=5)
    again = tprof.HeapWriter(pid=200, run=1, real_ns=tprof.EPOCH_NS + 8 * 10**9)
    again.alloc("main;f1", 150 * MIB)
    again.wait(2000).save(bench.out / "again.tprof")
    write_shop(bench.out / "shop.tprof", pid=300, flushes=10)
    check_random_views(bench, each_browser)


@unsanitized
def test_random_views_of_real_native_stacks_and_locks_agree_with_report(bench, each_browser):
    bench.host("contends", "own", 30, 10_000, LOCKS=1, NATIVE=1)
    assert "Lock hold" in check_random_views(bench, each_browser).text("metric")


def test_a_part_of_brief_processes_is_said_to_be_nearly_the_same(bench, browser):
    tprof.Writer(1).add(["[too brief]"], 3, count=0).save(bench.out / "1.tprof")
    tprof.Writer(2).add("main", 3, count=1).save(bench.out / "2.tprof")
    bench.tool("flame", "-o", "page.html")
    page = Page(browser, bench.path / "page.html")
    assert assert_agrees(bench, page) and page.values() == {"main": (6000, 6000)}
    page.pick("process", "(1)")
    assert page.text("command-note") == "Nearly the same numbers:"


def test_forty_thousand_trace_ids_on_one_stack_take_under_a_megabyte(bench, browser):
    fleet_profiles.write_request_ids(bench.out / "a.tprof", 40_000, "trace_id")
    bench.tool("flame", "-o", "page.html")
    assert (bench.path / "page.html").stat().st_size < 10**6
    page = Page(browser, bench.path / "page.html")
    assert page.total() == 40 * 10**6
    assert "35,000 values of trace_id (--label trace_id=VALUE)" in page.text("notices")
    page["label-menu"].click()
    assert page.texts("#menu-items li")[0].startswith("87.5%trace_id=[other]")
    page.visit(f"label.trace_id={fleet_profiles.request_id(39_999)}")
    assert "folded into [other]" in page.text("empty")
    assert reported(bench, page.text("command"))["handle"] == (1000, 100)


@unsanitized
def test_a_fleet_is_folded_with_exact_totals_and_exact_values_of_what_is_kept(bench, each_browser):
    fleet_profiles.write_fleet(bench.out, hosts=60, files_each=5)
    bench.tool("flame", "-o", "page.html")
    assert (bench.path / "page.html").stat().st_size < 10**7
    page = Page(each_browser, bench.path / "page.html", "metric=wall&idle=shown")
    assert page.total() * 1000 == bench.info()["wall_ns"]
    assert "threads (--thread)" in page.text("notices")
    for view in ("", "metric=wall", "label.zone=zone-1&from=2023-11-14T22:13:40Z"):
        page.visit(view)
        assert assert_agrees(bench, page)


@unsanitized
def test_rare_stacks_are_folded_between_their_callers_and_a_hot_leaf(bench, browser):
    writer = tprof.Writer().add("main;hot", 5000)
    for number in range(30_000):
        leaf = "copy" if number % 2 else f"leaf{number % 1000}"
        writer.add(["main", "rare", f"own{number}", *(f"at{depth}" for depth in range(13)), leaf])
    writer.save(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html")
    page = Page(browser, bench.path / "page.html", "search=/^(hot|rare|copy|.other.)$/")
    values = page.values()
    assert values["hot"] == (5e6, 5e6) and values["rare"] == (0, 30e6)
    assert values["copy"] == (15e6, 15e6)
    count, share = re.search(r"([\d,]+) stacks with (\S+)% of this", page.text("notices")).groups()
    folded = int(count.replace(",", ""))
    assert values["[other]"] == pytest.approx((500 * folded, 1000 * folded), abs=1000)
    assert 0 < folded < 4000 and float(share) == round(folded / 350, 1)
    assert page.text("command-note") == "The same total, with nothing folded:"


@unsanitized
@pytest.mark.parametrize("long", ["names", "labels"])
def test_long_texts_are_folded_until_the_page_is_under_ten_megabytes(bench, long):
    writer, chance = tprof.Writer(), random.Random(1)
    for _ in range(1000):
        text = base64.b64encode(chance.randbytes(9000)).decode()
        stack, labels = (text, None) if long == "names" else ("work", {"key": text})
        writer.add(["main", stack], labels=labels).flush()
    writer.save(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html")
    assert 3e6 < (bench.path / "page.html").stat().st_size < 1e7
    table = page_data(bench.path / "page.html")["tables"][0]
    assert bool(table["foldedStacks"]) == (long == "names") != bool(table["foldedValues"])
    assert sum(table["cells"]["time"]["a"]) == 10**6
