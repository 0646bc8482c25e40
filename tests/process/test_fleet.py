"""Profiles of many hosts and containers: what is told apart, and what is not read."""

import json
import os
import re

import fleet_profiles
import pytest
import tprof
from support import LINK, TICKPROF, no_tsan, unsanitized


def rows(bench, *words, **options):
    """The CPU time and the name of each."""
    text = bench.tool("report", *words, **options).stdout
    return re.findall(r"^ *([\d.]+ \w+|0) +[\d.]+% .*%  (.*)$", text, re.M)


@pytest.fixture
def containers(bench):
    for host, start_ns, ms, program in (
        ("web-1", 1, 400, "/bin/shop"), ("web-1", 2, 300, "/bin/shop"),
        ("web-2", 1, 200, "/bin/db"),
    ):
        writer = tprof.Writer(1, host=host, start_ns=start_ns, program=program)
        writer.add(f"main;work{ms}", ms).save(bench.out / f"{ms}.tprof")
    return bench


def test_processes_with_one_pid_stay_apart_and_each_can_be_chosen(containers):
    for kind, name in (("thread", "main"), ("process", "shop")):
        found = rows(containers, "--by", kind)
        assert [re.sub(r"run \w{10}", "run X", title) for _, title in found] == [
            f"{name} (1) on web-1, run X", f"{name} (1) on web-1, run X", f"{name} (1) on web-2",
        ]
    run = found[1][1].split()[-1]
    assert containers.folded("--process", run.upper()) == {"main;work300": 300}
    assert [process["run"] for process in containers.info()["processes"]].count(run) == 1
    lines = map(json.loads, containers.tool("export", "-f", "jsonl").stdout.splitlines())
    assert len({(line["host"], line["run"]) for line in lines}) == 3
    assert containers.folded("--host", "WEB-2") == containers.folded("--host=*2") == {
        "main;work200": 200
    }


def test_groups_by_host_and_by_program(containers):
    assert rows(containers, "--by", "host") == [("700 ms", "web-1"), ("200 ms", "web-2")]
    assert rows(containers, "--by", "program") == [("700 ms", "shop"), ("200 ms", "db")]
    assert rows(containers, "--by", "service") == [("900 ms", "shop")]
    assert rows(containers, "--by", "host", "--program", "d?") == [("200 ms", "web-2")]
    assert rows(containers, "--by", "host", "--program", "/bin/shop") == [("700 ms", "web-1")]
    assert containers.folded("--by", "host")["web-2;main;work200"] == 200


def test_a_first_report_suggests_commands_that_work(containers):
    text = containers.tool("report", "--host", "web-*", "tickprof-data").stdout
    commands = re.findall(r"  tickprof (.*)", text.partition("To ask next:")[2])
    assert "report --by host --host 'web-*' tickprof-data" in commands and len(commands) == 4
    for command in commands:
        containers.run("sh", "-c", f"{TICKPROF} {command}")
    assert "To ask next" not in containers.tool("report", "--limit", "5").stdout


def test_a_first_report_suggests_no_label_that_is_an_id(bench):
    writer = tprof.Writer()
    for number in range(300):
        writer.add("main", labels={"id": str(number), "route": f"/{number % 3}"})
    writer.save(bench.out / "a.tprof")
    assert re.findall("--by label:(.*)", bench.tool("report").stdout) == ["route"]


@unsanitized
@pytest.mark.parametrize("how", ["explicit", "record", "attached"])
def test_a_thread_that_renames_itself_has_each_sample_under_the_name_of_then(bench, how):
    if how == "explicit":
        bench.host(program=bench.compile("renames", "renames.c", *LINK))
    else:
        program = bench.compile("renames", "renames.c", "-DWITHOUT_LIBRARY")
        bench.tool("record", *["--outside"] * (how == "attached"), "--", program)
    for job, other in ("ab", "ba"):
        stacks = bench.folded("--thread", f"job-{job}", clock="cpu")
        own = sum(ms for stack, ms in stacks.items() if f"job_{job}" in stack)
        assert own > 0.9 * sum(stacks.values()) and own == pytest.approx(300, rel=0.25)
        assert not [stack for stack in stacks if f"job_{other}" in stack]
    if how == "record":
        stacks = bench.folded("--thread", "waiting")
        assert sum(ms for stack, ms in stacks.items() if "sleep" in stack) > 150
    assert "1 thread\n" in bench.tool("report", "--thread", "job-?").stdout


def test_a_busy_thread_is_not_idle_under_the_names_that_it_waits_in(bench):
    writer = tprof.Writer()
    for job in range(3):
        writer.add("main;compute", 100, thread=(1, "compute"))
        writer.add("main;query", 200, 0, thread=(1, f"query-{job}"))
    writer.save(bench.out / "a.tprof")
    text = bench.tool("report", "--metric", "wall").stdout
    assert "Left out" not in text and re.search(r"600 ms +66.7% .* query\n", text)
    assert len(json.loads(bench.tool("export", "-f", "speedscope").stdout)["profiles"]) == 1


@pytest.mark.parametrize("period", [[], [60 * 10**9]], ids=["unknown", "stated"])
def test_a_range_has_the_long_wait_that_comes_after_early_flushes(bench, period):
    writer = tprof.Writer(timing=(10**6, 10**6, 1, 0, 0, 1, 1, *period))
    for _ in range(50):
        writer.add("main;work", 1000).flush()
    stuck = writer.place((2, "stuck"), "stuck", None)
    writer.events += tprof.pack(63, 0, *stuck, 1, 50 * 10**9, 0)
    writer.save(bench.out / "a.tprof")
    assert bench.folded("--until", "+3s") == {"main;work": 3000, "stuck": 3000}


def test_overlapping_processes_with_one_pid_each_have_their_open_requests(bench):
    for start_ns, requests, flushes in ((1, 3, 9), (2, 5, 2)):
        writer = tprof.Writer(1, start_ns=start_ns)
        for _ in range(requests):
            writer.begin("get")
        for _ in range(flushes):
            writer.add("main", 1000).flush()
        writer.save(bench.out / f"{start_ns}.tprof")
    assert bench.info()["requests"]["names"][0]["open"] == 8


def test_an_inverted_tree_has_callers_to_any_depth(bench):
    writer = tprof.Writer().add("main;parse;copy", 60).add("main;render;blend;copy", 30)
    writer.add("main;render;copy;fault", 9).add("main;rare;copy", 1).save(bench.out / "a.tprof")
    assert rows(bench, "--invert", "--min-share", "5") == [
        ("91.0 ms", "copy"), ("60.0 ms", " parse"), ("60.0 ms", "  main"), ("30.0 ms", " blend"),
        ("30.0 ms", "  render"), ("30.0 ms", "   main"), ("9.00 ms", "fault"),
        ("9.00 ms", " copy"), ("9.00 ms", "  render"), ("9.00 ms", "   main"),
    ]
    assert rows(bench, "--tree", "--callers", "copy", "--min-share", "20")[:2] == [
        ("100 ms", "copy"), ("60.0 ms", " parse"),
    ]
    assert rows(bench, "--tree", "--callees", "render") == [
        ("39.0 ms", "render"), ("30.0 ms", " blend"), ("30.0 ms", "  copy"), ("9.00 ms", " copy"),
        ("9.00 ms", "  fault"),
    ]


def test_the_result_does_not_depend_on_the_number_of_cores(bench):
    fleet_profiles.write_fleet(bench.out, hosts=6, files_each=4, stacks=100, samples=500)
    damaged = bench.out / "web-3/shop.1.tprof"
    damaged.write_bytes(damaged.read_bytes()[:-9] + bytes(9))
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), TICKPROF]
    for words in (["report", "--by", "thread"], ["info", "--json"], ["export", "-f", "speedscope"]):
        parallel, serial = bench.tool(*words), bench.run(*one_core, *words)
        assert (parallel.stdout, parallel.stderr) == (serial.stdout, serial.stderr)
        assert parallel.stderr.count("fails its checksum") == 1
    lines = map(json.loads, bench.tool("export", "-f", "jsonl").stdout.splitlines())
    assert sum(line["wall_ns"] for line in lines) == bench.info()["wall_ns"]


@pytest.mark.parametrize("words", [["--host", "web-0"], ["--until", "+8s"], ["--since", "+55s"]])
def test_what_a_filter_rules_out_is_not_inflated(bench, words):
    """Each file that is read warns of its damage."""
    fleet_profiles.write_fleet(bench.out, hosts=2, files_each=6, stacks=100, samples=500)
    damaged = bench.out / "web-1/shop.4.tprof"
    damaged.write_bytes(damaged.read_bytes()[:-9] + bytes(9))
    assert "checksum" in bench.tool("report").stderr
    # On one core, earlier files have told by then that the range is complete.
    done = bench.run("taskset", "-c", min(os.sched_getaffinity(0)), TICKPROF, "report", *words)
    assert not done.stderr and "function_" in done.stdout


@no_tsan
def test_idle_threads_are_left_out_exactly_when_too_many_samples_are_in_doubt(bench):
    writer = tprof.Writer()
    for flush in range(30):
        for tid, stack in ((2, "pool;wait"), (3, "pool;wait"), (4, "main;stuck")):
            writer.add(stack, 1, 0, (tid, "idle"), times=4000)
        writer.flush()
    writer.save(bench.out / "idle.tprof")
    tprof.Writer(pid=2).add("main;work", 50).save(bench.out / "busy.tprof")
    text = bench.tool("report", "--metric", "wall").stdout
    assert "2 idle threads with 240 s" in text and "Samples   360,050" in text
    assert re.search(r"120 s +100.0% +100.0% +\S+  stuck", text) and "wait\n" not in text


def test_names_are_whole_in_a_pipe(bench):
    name = "n" * 300
    writer = tprof.Writer(service=name).add("main", 9)
    request = writer.begin(name)
    writer.add(["main", name], 50, request=request).end(request)
    for tid in (2, 3):
        writer.add([name], 900, 0, (tid, "pool"))
    writer.save(bench.out / "a.tprof")
    for words in ([], ["--requests"], ["--invert"], ["--by", "process"]):
        text = bench.tool("report", *words).stdout
        assert "…" not in text and "..." not in text and name in text
