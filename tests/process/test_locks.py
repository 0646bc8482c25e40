"""Who waited for locks, and for whom, in programs that time their own waits."""

import json
import re
import signal
import subprocess

import pytest
from support import HOST, SANITIZER, TICKPROF, built_with, needs, unsanitized, wait_until

# Under a sanitizer, pthread's locks are part of the program.
KINDS = ["own"] if SANITIZER else ["mutex", "rwlock", "condition", "own"]


def contend(bench, kind, rounds, hold_us, **settings):
    told = bench.host("contends", kind, rounds, hold_us, LOCKS=1, **settings)
    return told["waited_us"] / 1000


def milliseconds_in(bench, metric, function, *words):
    stacks = bench.folded(*words, clock=metric)
    return sum(ms for stack, ms in stacks.items() if function in stack.split(";"))


@pytest.mark.parametrize("kind", KINDS)
def test_waits_and_their_cause_add_up_to_the_programs_own_clock(each_mode, kind):
    waited = contend(each_mode, kind, 10, 20_000)
    waits = milliseconds_in(each_mode, "lock-wait", "waits_for_lock")
    assert waits == pytest.approx(waited, rel=0.1)
    total = each_mode.info()["locks"]
    assert total["lock_hold_ns"]["total"] == pytest.approx(total["lock_wait_ns"]["total"], rel=0.1)
    # Waiters hold each other up too, but no longer than the machine keeps them from a CPU.
    assert milliseconds_in(each_mode, "lock-hold", "holds_lock") > 0.9 * 10 * 3 * 20
    assert not any(each_mode.info()["losses"].values())


@pytest.mark.parametrize("kind", KINDS[::3])
def test_short_waits_are_sampled_without_bias(bench, kind):
    waited = contend(bench, kind, 3000, 50, HZ=250)
    locks = bench.info()["locks"]
    assert locks["lock_wait_ns"]["margin"] > 0
    for key in ("lock_wait_ns", "lock_hold_ns"):
        # The program's clock also counts the calls themselves.
        error = abs(locks[key]["total"] / 1e6 - waited)
        assert error < 2.5 * locks[key]["margin"] / 1e6 + waited / 10


@unsanitized
def test_every_kind_of_lock_gives_the_same_results(each_mode):
    bare = each_mode.run(HOST, "locks_of_every_kind").stdout
    watched = each_mode.run(HOST, "locks_of_every_kind", ON=1, LOCKS=1, HZ=1000, **each_mode.mode)
    assert watched.stdout == bare and len(set(bare.split())) > 6
    assert each_mode.info()["locks"]["open_waits"] == 0


@unsanitized
def test_a_wait_inside_another_is_part_of_it(bench):
    waited_us = bench.host("nests_waits", LOCKS=1)["waited_us"]
    assert 45 <= milliseconds_in(bench, "lock-wait", "outer") <= waited_us / 1000


def test_a_thread_that_ends_in_a_wait_waits_no_longer(bench):
    most_us = bench.host("ends_a_thread_in_a_wait", LOCKS=1)["most_us"]
    for key in ("lock_wait_ns", "lock_hold_ns"):
        assert 10e6 <= bench.info()["locks"][key]["total"] <= 1000 * most_us


@unsanitized
def test_a_writer_has_waited_for_the_last_reader_to_leave(each_mode):
    each_mode.host("has_two_readers", LOCKS=1)
    holders = each_mode.frames(clock="lock-hold")
    assert "reads_for_long" in holders and "reads_briefly" not in holders


@unsanitized
def test_free_locks_are_no_waits_and_another_wrapper_sees_each_call(bench):
    wrapper = bench.compile("wrapper.so", "counts_locks.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    told = bench.host("takes_free_locks", LOCKS=1, env={"LD_PRELOAD": str(wrapper)})
    assert told["calls"] >= 100_000 and "locks" not in bench.info()


def run_until_waits_are_open(bench, *words):
    def open_waits():
        out = bench.start(TICKPROF, "info", "--json").communicate()[0]
        return out and json.loads(out).get("locks", {}).get("open_waits")

    host = bench.start(HOST, "deadlocks", *words, ON=1, LOCKS=1, FLUSH="50ms", **bench.mode)
    wait_until(lambda: open_waits() == 2, "both waits")
    host.kill()
    bench.finish(host, -signal.SIGKILL)


@unsanitized
@built_with("DW")
def test_a_deadlock_is_reported_with_its_threads_locks_and_stacks(each_mode):
    run_until_waits_are_open(each_mode)
    report = each_mode.tool("report", "--locks").stdout
    waits = re.findall(r"thread (\d+) .* for (\S+), held by thread (\d+) .*\n .*transfer\n", report)
    assert "Deadlock in process" in report and len(waits) == 2
    assert {lock for _, lock, _ in waits} == {"accounts", "accounts+0x28"} or "+0x30" in report
    assert (waits[0][0], waits[0][2]) == (waits[1][2], waits[1][0])
    plain = each_mode.tool("report", "--clock", "wall", "--sort", "total").stdout
    assert "2 threads were in a deadlock" in plain and "transfer" in plain
    assert milliseconds_in(each_mode, "lock-wait", "transfer") >= 100


@unsanitized
def test_waits_with_a_timeout_are_open_but_no_deadlock(bench):
    run_until_waits_are_open(bench, "timed")
    report = bench.tool("report", "--locks").stdout
    assert "Deadlock" not in report and report.count("with a timeout") == 2


@unsanitized
def test_threads_that_wait_for_a_mutex_are_not_hidden_as_idle(bench):
    host = bench.start(HOST, "deadlocks", ON=1, NATIVE=1, FLUSH="50ms")

    def shown():
        words = "report", "--clock", "wall", "--sort", "total"
        return bench.start(TICKPROF, *words).communicate()[0]

    wait_until(lambda: re.search(r"worth .* and [\d.]+ s of wall", shown()), "a second's samples")
    host.kill()
    assert "transfer" in shown() and "Left out" not in shown()


@unsanitized
@built_with("DW")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_record_names_the_locks_waiters_and_holders_of_a_cxx_program(bench, level):
    program = bench.compile("guarded", "guarded.cc", level, "-std=c++17", compiler="c++")
    assert "report --locks" in bench.tool("record", "--locks", "--", program).stderr
    report = bench.tool("report", "--locks").stdout
    assert re.search(r"^cache_lock: .*\n  waiters .* look_up\n  holders .* refresh\n", report, re.M)
    assert re.search(r"^taken in read_shared: .*\n.*\n  holders .* main\n", report, re.M)


@needs("go")
def test_every_export_has_the_same_total(bench):
    contend(bench, "own", 3, 20_000)
    total_ns = bench.info()["locks"]["lock_hold_ns"]["total"]
    lines = map(json.loads, bench.tool("export", "-f", "jsonl").stdout.splitlines())
    assert sum(line.get("lock_hold_ns", 0) for line in lines) == total_ns > 0
    speedscope = json.loads(bench.tool("export", "-f", "speedscope", "--metric=lock-hold").stdout)
    assert sum(sum(thread["weights"]) for thread in speedscope["profiles"]) == total_ns
    bench.tool("export", "-f", "pprof", "--metric", "lock-hold", "-o", "locks.pb.gz")
    raw = bench.run("go", "tool", "pprof", "-raw", bench.path / "locks.pb.gz").stdout
    assert "PeriodType: contentions count" in raw and "contentions/count delay/nanoseconds" in raw
    assert sum(map(int, re.findall(r"^ +\d+ +(\d+): ", raw, re.M))) == total_ns


def test_without_locks_the_command_says_how_to_get_them(bench):
    bench.host("contends", "own", 2, 10_000)
    for words in ["--locks"], ["--metric", "lock-hold"]:
        assert "record --locks" in bench.tool("report", *words, status=1).stderr
    assert "locks" not in bench.info()


@unsanitized
def test_ctl_switches_locks(bench):
    host = bench.start(HOST, "stands_by", stdin=subprocess.PIPE, ON="standby")
    wait_until(lambda: bench.start(TICKPROF, "ctl", host.pid, "status").wait() == 0)
    for flag, is_on in ("--locks", True), ("--no-locks", False), ("--locks", True):
        status = json.loads(bench.tool("ctl", "--json", host.pid, "start", flag).stdout)
        assert status["locks"] == is_on
    bench.finish(host)
    assert "waits that had begun by then are unknown" in " ".join(bench.info()["notices"])
