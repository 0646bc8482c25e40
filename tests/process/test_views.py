"""Reports, filters and diffs, on profiles whose every figure is known."""

import fcntl
import os
import pty
import random
import re
import struct
import subprocess
import termios
import time

import pytest
import tprof
from support import SOURCE, TICKPROF

MINUTE = 60_000


@pytest.fixture
def day(bench):
    """From 22:13:20 UTC: two processes, three minutes."""
    shop = tprof.Writer(labels={"version": "1"})
    shop.add("main;search;sql", MINUTE, labels={"route": "/search"})
    shop.add("main;add;sql", MINUTE, cpu=MINUTE // 2, labels={"route": "/add"})
    shop.add("main;add", MINUTE, thread=(2, "helper")).save(bench.out / "shop.tprof")
    cache = tprof.Writer(pid=200, service="cache", labels={"version": "2"})
    cache.add("loop;evict", MINUTE, thread=(3, "main")).save(bench.out / "cache.tprof")
    return bench


def table(bench, *words):
    lines = bench.tool(*words).stdout.split("\n\n")[1].splitlines()
    return [" ".join(line.split()) for line in lines[1:]]


def test_the_tree_gives_each_share_of_its_parent(day):
    assert table(day, "report", "--tree", "--process", "shop") == [
        "150 s 100.0% 180 s 100.0% 100.0% main",
        "90.0 s 60.0% 120 s 66.7% 60.0% add",
        "30.0 s 20.0% 60.0 s 33.3% 33.3% sql",
        "60.0 s 40.0% 60.0 s 33.3% 40.0% search",
        "60.0 s 40.0% 60.0 s 33.3% 100.0% sql",
    ]


def test_callers_and_callees(day):
    assert table(day, "report", "--callers", "sq") == [
        "60.0 s 66.7% 60.0 s 50.0% search", "30.0 s 33.3% 60.0 s 50.0% add",
    ]
    assert table(day, "report", "--callees", "add") == [
        "60.0 s 66.7% 60.0 s 50.0% [self]", "30.0 s 33.3% 60.0 s 50.0% sql",
    ]
    assert "could be" in day.tool("report", "--callers", "a", status=1).stderr


@pytest.mark.parametrize(
    "group, first",
    [
        ("thread", "90.0 s 42.9% 120 s 50.0% main (1)"),
        ("process", "150 s 71.4% 180 s 75.0% shop (100)"),
        ("label:route", "120 s 57.1% 120 s 50.0% [no label]"),
        ("label:version", "150 s 71.4% 180 s 75.0% 1"),
        ("module", "210 s 100.0% 100.0% 240 s 100.0% 100.0%"),
        ("line", "90.0 s 42.9% 42.9% 120 s 50.0% 50.0%"),
    ],
)
def test_grouping(day, group, first):
    row = table(day, "report", "--by", group)[0]
    assert row.startswith(first) and (group != "line" or row.endswith("shop.c:3 (sql)"))


@pytest.mark.parametrize(
    "words, seconds",
    [
        ("--since 22:14", 160), ("--until 22:14", 80), ("--at 22:15", 60), ("--at 10:15pm", 60),
        ("--since 22:13:50 --until 22:14:00.5", 21), ("--since 2023-11-14T23:16+01:00", 20),
        ("--since 2023-11-14T22:16:00Z", 20), ("--since @1700000170", 10), ("--at 2023-11-14", 240),
        ("--since 22.16.00", 20), ("--since 10.16pm", 20), ("--since 2023-11-14T22.16", 20),
        ("--since 22h16", 20), ("--since 1700000170000", 10), ("--since @1700000170000000", 10),
        ("--since 22:16 --until 01:00", 20), ("--until 5m", 240),
        ("--thread helper", 60), ("--thread 1", 120), ("--thread h* --thread main", 240),
        ("--process 200", 60), ("--label route=/add", 60), ("--label route", 120),
        ("--label route=/add --label route=/search", 120), ("--label version=2", 60),
        ("--focus ^sql$", 120), ("--ignore add|evict", 60), ("--focus sql --ignore search", 60),
    ],
)
def test_filters(day, words, seconds):
    assert day.info(*words.split())["wall_ns"] == seconds * 10**9
    assert sum(day.folded(*words.split()).values()) == seconds * 1000


def test_times_are_local_and_relative_ones_count_from_now(day):
    local = day.tool("export", "-f", "folded", "--at", "17:15", env={"TZ": "EST5"}).stdout
    assert local == "main;add 40000000\nmain;add;sql 10000000\n"
    recent = tprof.Writer(pid=3, real_ns=time.time_ns() - 600 * 10**9)
    recent.add("old", MINUTE).add("new", 9 * MINUTE).save(day.out / "recent.tprof")
    assert day.folded("--since", "5 min ago") == {"new": pytest.approx(5 * MINUTE, rel=0.1)}


@pytest.mark.parametrize("cause, texts", [
    ("takes a time such as", ["2023-02-30", "25:00", "soon", ""]),
    ("could be a time of day or a number of seconds", ["14", "17.30", " 17,30 ", "1730"]),
    ("could have its day or its month first", ["01/02/2024", "1.2.2024 17:30", "1/2"]),
])
def test_a_time_that_is_unclear_is_refused(day, cause, texts):
    for text in texts:
        assert cause in day.tool("report", "--since", text, status=2).stderr


def test_an_hour_that_comes_twice_is_the_one_in_the_profile_or_is_refused(bench):
    zone = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    summer = tprof.Writer(real_ns=1_698_539_400 * 10**9)  # 2023-10-29 02:30 CEST
    summer.add("summer", MINUTE).save(bench.out / "a.tprof")
    at = ["export", "-f", "folded", "--at"]
    assert bench.tool(*at, "2:30", env=zone).stdout.startswith("summer")
    winter = tprof.Writer(pid=2, real_ns=summer.real_ns + 3600 * 10**9)
    winter.add("winter", MINUTE).save(bench.out / "b.tprof")
    assert "comes twice" in bench.tool(*at, "2:30", env=zone, status=2).stderr
    assert bench.tool(*at, "2:30 cet", env=zone).stdout.startswith("winter")
    assert bench.tool(*at, "2:30 CEST", env=zone).stdout.startswith("summer")


def test_filters_that_leave_nothing_say_what_there_is(day):
    assert "2023-11-14 22:1" in day.tool("report", "--since", "1m", status=1).stderr
    assert "regular expression" in day.tool("report", "--focus", "(", status=2).stderr


def test_an_idle_pool_does_not_drown_a_stuck_thread(bench):
    writer = tprof.Writer().add("work", 100).add("deadlock", 1000, cpu=0, thread=(2, "stuck"))
    for tid in range(10, 60):
        writer.add("pool;wait", 1000, cpu=0, thread=(tid, "pool"))
    writer.save(bench.out / "a.tprof")
    assert "50 idle threads with 50.0 s" in bench.tool("report").stdout
    assert table(bench, "report", "--clock", "wall")[0].endswith("deadlock")
    assert table(bench, "report", "--clock", "wall", "--keep-idle")[0].endswith("wait")
    assert bench.folded("--no-idle") == {"work": 100} and len(bench.folded()) == 3


def on_terminal(bench, columns, env, *words):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    subprocess.run([TICKPROF, *words], cwd=bench.path, stdout=theirs, env=env, check=True)
    os.close(theirs)
    data = b""
    with pytest.raises(OSError):
        while True:
            data += os.read(ours, 65536)
    os.close(ours)
    return data.decode()


@pytest.mark.parametrize("view", [[], ["--tree", "--min-share=0"], ["--callees", "f"]])
def test_it_fits_the_terminal_and_has_colour_only_there(bench, view):
    tprof.Writer().add(["f"] * 30 + ["long" * 50]).save(bench.out / "a.tprof")
    plain = on_terminal(bench, 72, {"NO_COLOR": "1"}, "report", *view)
    assert "\x1b" not in plain + bench.tool("report", *view).stdout
    assert max(map(len, plain.splitlines())) <= 72 and "longlong" in plain
    assert "\x1b[1m" in on_terminal(bench, 72, {"TERM": "xterm"}, "report", *view)


def test_a_closed_pipe_ends_it_quietly(bench):
    tprof.Writer().add("a", times=50_000).save(bench.out / "a.tprof")
    done = bench.run("sh", "-c", f"trap '' PIPE; '{TICKPROF}' export -f jsonl | head -n 1")
    assert not done.stderr and done.stdout.count("\n") == 1


def sampled(bench, name, count, seed, **weights):
    writer = tprof.Writer(pid=seed)
    for leaf in random.Random(seed).choices(list(weights), list(weights.values()), k=count):
        writer.add(["main", leaf])
    return writer.save(bench.path / name)


def test_diff_tells_change_from_noise(bench):
    mix = {f"f{n}": 1 for n in range(40)}
    before = sampled(bench, "a", 5000, 1, parse=10, **mix)
    again = sampled(bench, "b", 15000, 2, parse=10, **mix)
    slower = sampled(bench, "c", 5000, 3, parse=15, **mix)
    assert "\n0 of 42 functions" in bench.tool("diff", "--threshold", 0, before, again).stdout
    assert re.search(r"\+[678]\.\d .* grew parse$", table(bench, "diff", before, slower)[0])
    assert table(bench, "diff", slower, before)[0].endswith("shrank parse")
    failed = bench.tool("diff", "--threshold", "3%", before, slower, status=3)
    assert "regression: parse grew" in failed.stderr
    bench.tool("diff", "--threshold", 12, before, slower)


def test_diff_within_one_directory(day):
    by_label = day.tool("diff", "--label-a", "version=1", "--label-b", "version=2").stdout
    assert re.search(r"\+100\.0 .* grew +evict", by_label)
    assert re.search("shrank +evict", day.tool("diff", "--split", "22:14:20").stdout)


def test_the_man_pages_and_the_completion_know_every_name(bench):
    manual = (SOURCE / "docs/tickprof.1").read_text().replace("\\-", "-")
    for command in re.findall(r"^  (\w+) ", bench.tool("--help").stdout, re.M):
        flags = re.findall(r"^  (?:-., |    )(--[\w-]+)", bench.tool(command, "-h").stdout, re.M)
        assert flags and [flag for flag in flags if flag + "\\fR" not in manual] == []
        offered = bench.run("bash", "-c", f"""
            . '{SOURCE}/tools/completion/tickprof'; COMP_WORDS=(tickprof {command} --); COMP_CWORD=2
            _tickprof '{TICKPROF}'; echo "${{COMPREPLY[@]}}" """).stdout
        assert offered.split() == flags
    header = (SOURCE / "include/tickprof.h").read_text()
    settings = (SOURCE / "lib/settings/settings_table.c").read_text()
    variables = re.findall(r'"(TICKPROF_\w+)"', settings)
    for name in re.findall(r"_ [\w *]*?(tickprof_\w+)\(", header) + variables:
        assert name in (SOURCE / "docs/tickprof.3").read_text()
    assert all(name in (SOURCE / "docs/settings.md").read_text() for name in variables)
