"""How the commands show the library's notices."""

import re
import time

import pytest
import tprof
from browsers import Page
from support import FIXTURES, TICKPROF, needs, wait_until

HOSTILE = b"</script><b>bold</b>\x1b[2J\xff\nnext"


def test_each_text_is_shown_once_with_who_gave_it(bench):
    for pid in (1, 2, 3):
        writer = tprof.Writer(pid).add("main", pid).notice("no perf").flush()
        writer.add("main").notice("no perf", *["disk full"] * (pid == 2))
        writer.save(bench.out / f"{pid}.tprof")
    assert bench.info()["notices"] == ["no perf", "disk full"]
    lines = "Notices   shop[1] and 2 more processes: no perf\n          shop[2]: disk full\n"
    for command in ("info", "report"):
        assert lines in bench.tool(command).stdout
    assert bench.info("--process", 3)["notices"] == ["no perf"]
    assert "Notices   shop[3]: no perf\n" in bench.tool("report", "--process", 3).stdout


def test_without_notices_the_key_is_still_there(bench):
    tprof.Writer().add("main").save(bench.out / "a.tprof")
    assert bench.info()["notices"] == [] and "Notices" not in bench.tool("info").stdout


@pytest.mark.parametrize("words", [[], ["--no-idle"]])
def test_a_range_has_the_notices_that_applied_within_it(bench, words):
    writer = tprof.Writer(1).add("a", 1000).notice("before").flush().add("b", 1000).flush()
    writer.add("c", 1000).notice("in the last chunk").flush().add("d", 1000).notice("after")
    writer.save(bench.out / "1.tprof")
    tprof.Writer(2).add("a", 500).notice("ended before").save(bench.out / "2.tprof")
    later = tprof.Writer(3, real_ns=tprof.EPOCH_NS + 3 * 10**9)
    later.add("a").notice("started after").save(bench.out / "3.tprof")
    info = bench.info("--since", "+1500ms", "--until", "@1700000002.5", *words)
    assert info["notices"] == ["before", "in the last chunk"]
    assert info["wall_ns"] == 10**9


def test_thousands_are_cut_short_except_in_json(bench):
    texts = [f"trouble {number}" for number in range(5000)]
    tprof.Writer().add("main").notice(*texts).save(bench.out / "a.tprof")
    assert bench.info()["notices"] == texts
    report = bench.tool("report").stdout
    assert report.count("trouble") == 10 and "and 4,990 more notices" in report


def test_a_text_cannot_steer_the_terminal(bench):
    tprof.Writer().add("main").notice(HOSTILE).save(bench.out / "a.tprof")
    assert "</b>\\x1b[2J\ufffd\\x0anext\n" in bench.tool("report").stdout
    assert bench.info()["notices"] == [HOSTILE.decode(errors="replace")]


@pytest.mark.parametrize("payload", [b"\x09cut", tprof.pack("x" * 16385)], ids=["cut", "long"])
def test_a_malformed_notice_costs_only_its_chunk(bench, payload):
    writer = tprof.Writer().add("lost").flush(extra_events=tprof.pack(tprof.NOTICE, payload))
    writer.add("kept").notice("whole").save(bench.out / "a.tprof")
    info = bench.info()
    assert (info["notices"], info["warnings"], info["samples"]) == (["whole"], 1, 1)


@pytest.mark.parametrize(
    "words", [["report"], ["report", "--waits"], ["flame"], ["export", "-f", "folded"]]
)
def test_notices_explain_a_profile_without_samples(bench, words):
    tprof.Writer().notice("cannot start a thread").save(bench.out / "a.tprof")
    assert bench.tool(*words, status=1).stderr == (
        "tickprof: shop[100]: cannot start a thread\n"
        "tickprof: the profile has no samples; see the notices above\n"
    )


@pytest.mark.parametrize(
    "ms, reason", [(0, "less than the sampling period of 1"), (5000, "covers 5.*Possible causes")]
)
def test_a_short_run_is_blamed_only_if_it_was_short(bench, ms, reason):
    writer = tprof.Writer()
    writer.now_ms = ms
    writer.flush().save(bench.out / "a.tprof")
    assert re.search(reason, bench.tool("report", status=1).stderr)


def test_the_fixture_with_notices_opens_whole(bench):
    path = FIXTURES / "version-1-notices.tprof"
    first, second = "the first notice", "the second notice, in a chunk without samples"
    assert tprof.notices(path) == [first, second, first, second]
    info = bench.info(path)
    assert (info["notices"], info["samples"], info["warnings"]) == ([first, second], 5, 0)


def test_the_page_shows_them_as_text(bench, browser):
    tprof.Writer().add("main").notice("plain", HOSTILE).save(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html")
    Page(browser, bench.path / "page.html")
    plain, hostile = browser.find_elements("css selector", "#notices *")
    assert plain.text == "shop[100]: plain"
    assert hostile.text.startswith("shop[100]: </script><b>bold</b>")


@needs("tmux")
def test_top_shows_those_from_before_its_window(bench):
    def tmux(*words):
        return bench.run("tmux", "-S", bench.path / "tmux", "-f", "/dev/null", *words).stdout

    writer = tprof.Writer(real_ns=time.time_ns() - 1200 * 10**9).add("long_ago")
    writer.notice("no perf", "second", "third").flush().add("gap", 1_000_000)
    for number in range(30):
        writer.add(f"small_{number}")
    writer.save(bench.out / "a.tprof")
    tmux("new-session", "-d", "-x", 80, "-y", 12, f"'{TICKPROF}' top --window 10m")
    try:
        pattern = r"(?s)^Last 10m.*\nshop\[100\]: no perf\nand 2 more notices.* gap\n.*more"
        wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)
    finally:
        tmux("kill-server")
