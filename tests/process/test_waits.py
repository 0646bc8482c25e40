"""Kernel events: record --sched and --event, report --waits, and the trace export."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import tprof
import waits
from support import (
    AS_NOBODY, BUILD, FIXTURES, MS, SANITIZER, TICKPROF, is_built_with, no_tsan,
    wait_until,
)

pytestmark = no_tsan

WAITER = BUILD / "tests/bench/waiter"
TRACEFS = "/sys/kernel/tracing"
GLOBAL_STATE = [
    "tracing_on", "set_event", "set_event_pid", "trace_clock", "trace_options", "buffer_size_kb",
]


class Tracing:
    """A mount namespace that has tracefs."""

    def __init__(self, bench):
        self.bench = bench
        holder = bench.start(*waits.WITH_TRACEFS, "sh", "-c", "echo; exec sleep 600")
        if not holder.stdout.readline():
            pytest.skip(f"tracefs cannot be mounted here: {holder.stderr.read().strip()}")
        self.root = Path(f"/proc/{holder.pid}/root{TRACEFS}")
        self.inside = ["nsenter", "-t", holder.pid, "-m", f"--wdns={bench.path}"]

    def start(self, *words, **options):
        return self.bench.start(*self.inside, TICKPROF, "record", *words, **options)

    def record(self, *words, status=0):
        process = self.start(*words)
        done = self.bench.finish(process, status)
        assert not self.instance(process).exists()
        return done

    def start_waiting(self, *words):
        process = self.start("--sched", "sh", "-c", "echo; read line; " + " ".join(map(str, words)),
                             stdin=subprocess.PIPE)
        assert process.stdout.readline() == "\n" and self.instance(process).exists()
        return process

    def instance(self, process):
        return self.root / f"instances/tickprof-{process.pid}"

    def global_state(self):
        return [(self.root / name).read_text() for name in GLOBAL_STATE]


@pytest.fixture
def tracing(bench):
    if not is_built_with("TRACEFS") or SANITIZER:
        pytest.skip("needs libtracefs, and a preloadable library")
    if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("the kernel's thread IDs are not those of this PID namespace")
    it = Tracing(bench)
    before = it.global_state()
    yield it
    assert it.global_state() == before


@pytest.mark.parametrize("native", [0, 1])
def test_known_waits_are_split_rightly_with_the_right_waker(bench, tracing, native):
    done = tracing.record("--sched", "--native", native, WAITER, "mixed", 1500, 5000)
    seen, wakers = waits.read_report(bench.tool("report", "--waits", "-n", 0).stdout)
    assert waits.worst_error(waits.read_truth(done.stdout), seen) < 5
    assert (wakers["take_lock"], wakers["nap"]) == ("holder", "[interrupt]")
    info = bench.info()
    assert info["events"] > 100 and info["losses"]["event"] == info["warnings"] == 0
    assert "kernel-events" not in [process["service"] for process in info["processes"]]


def test_events_have_their_fields_and_are_the_commands_alone(bench, tracing):
    stranger = bench.start("sh", "-c", "while echo; do sleep 0.01; done")
    tracing.record(
        "--event", "syscalls:sys_*_write", "--event", "sched:sched_process_exec",
        "--event", "raw_syscalls:sys_enter",
        "sh", "-c", "sleep 0.1; /bin/echo hello >&- 2>&-; echo hi",
    )
    stranger.kill()
    events = tprof.events(*bench.files())
    assert stranger.pid not in {event.tid for event in events}
    assert [Path(e.fields["filename"]).name for e in events if "filename" in e.fields] == [
        "sh", "sleep", "echo",
    ]
    traced = json.loads(bench.tool("export", "-f", "trace").stdout)["traceEvents"]
    instants = [(event["name"], event["args"]) for event in traced if event["ph"] == "i"]
    assert [name for name, _ in instants] == [event.name for event in events]
    assert any(args.get("filename") == "/bin/echo" for _, args in instants)
    assert any(name == "sys_enter_write" and args["count"] == 3 for name, args in instants)
    assert any(name == "sys_exit_write" and args["ret"] == -9 for name, args in instants)
    assert all(len(args["args"].split()) == 6 for name, args in instants if name == "sys_enter")


def test_a_running_process_is_traced_and_one_that_never_wakes_leaves_no_damage(bench, tracing):
    busy = bench.start("bash", "-c", "echo; while :; do read -t 0.01; done", stdin=subprocess.PIPE)
    still = bench.start("sh", "-c", "echo; read line", stdin=subprocess.PIPE)
    assert busy.stdout.readline() == still.stdout.readline() == "\n"
    tracing.record("--sched", "-p", still.pid, "--duration", "50ms", "-o", "still")
    assert not bench.tool("report", "--metric", "wall", "still").stderr
    tracing.record("--sched", "-p", busy.pid, "--duration", "500ms")
    assert "select" in bench.tool("report", "--waits").stdout


def test_lost_events_are_counted(bench, tracing):
    recorder = tracing.start_waiting("taskset -c 0", WAITER, "relay 80000; echo")
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    said = bench.finish(recorder).stderr
    info = bench.info()
    assert info["losses"]["event"] > 0 and f"{info['losses']['event']:,} lost" in said
    assert "kernel events, which came faster" in bench.tool("report", "--waits").stdout


def test_the_instance_is_removed_on_every_way_out(bench, tracing):
    tracing.record("--sched", "sh", "-c", "exit 7", status=7)
    tracing.record("--sched", "./missing", status=127)
    assert "no event sched:no" in tracing.record("--event", "sched:no", "true", status=1).stderr
    assert "SYSTEM:NAME" in tracing.record("--event", "nothing", "true", status=2).stderr
    assert "not to a socket" in tracing.record("--sched", "-o", "unix:x", "true", status=2).stderr
    living, killed = tracing.start_waiting(), tracing.start_waiting()
    killed.kill()
    killed.wait()
    wait_until(lambda: (tracing.instance(killed) / "tracing_on").read_text() == "0\n", "the fuse")
    tracing.record("--sched", "true")
    assert tracing.instance(living).exists() and not tracing.instance(killed).exists()
    living.terminate()
    assert living.wait(30) == 128 + signal.SIGTERM and not tracing.instance(living).exists()
    bench.finish(killed, -signal.SIGKILL)


def test_each_obstacle_has_its_remedy(bench, tracing):
    def refusal(*prefix):
        words = [tool, "record", "--sched", "touch", "ran"]
        return bench.run(*tracing.inside, *prefix, *words, status=1).stderr

    tool = shutil.copy(TICKPROF, bench.path)
    unmounted = ["unshare", "-m", "sh", "-c", 'umount -a -t tracefs,debugfs; exec "$@"', "sh"]
    assert "mount -t tracefs" in refusal(*unmounted)
    assert "Permission denied; run as root" in refusal(*AS_NOBODY)
    assert "PID namespace" in refusal("unshare", "-pf", "--mount-proc")
    assert not (bench.path / "ran").exists()


@pytest.fixture
def known(bench):
    """Thread 1 works for 10 ms, sleeps 30, queues 10, is preempted for 20, and blocks for 40."""
    tprof.Writer().add("main;work", 10).add("main;sleep", 40, 0).add("main;work", 25, 5).add(
        "main;disk", 40, 0
    ).save(bench.out / "samples")
    (bench.out / "events").write_bytes(tprof.scheduler_events(
        (10.5, "sched_switch", 1, 1, 0), (40.5, "sched_waking", 9, 1),
        (50.5, "sched_switch", 0, 0, 1), (53, "sched_switch", 1, 256, 9),
        (73, "sched_switch", 9, 0, 1), (75.5, "sched_switch", 1, 2, 0),
        (115.5, "sched_waking", 0, 1), (115.5, "sched_switch", 0, 0, 1),
    ))
    return bench


def rows(bench, *words):
    lines = bench.tool("report", "--waits", *words).stdout.split("[all]\n")[1].splitlines()
    return [" ".join(word for word in line.split() if word[-1] != "%") for line in lines]


def test_each_wait_goes_to_its_stack(known):
    sleep = ["30.0 ms 0 10.0 ms sleep < main", "woken by odd\\x1b (9)"]
    disk = ["0 40.0 ms 0 disk < main", "woken by [interrupt]"]
    assert sorted(rows(known)) == sorted([*sleep, *disk, "0 0 20.0 ms work < main"])
    assert rows(known, "--focus", "sleep") == sleep
    assert rows(known, "--since", f"@{tprof.EPOCH_NS // 10**9}.100")[0] == "0 15.5 ms 0 disk < main"


def test_the_trace_has_a_track_of_states(known):
    events = json.loads(known.tool("export", "-f", "trace").stdout)["traceEvents"]
    states = [event for event in events if event["ph"] == "X"]
    assert [(state["name"], state["dur"] * 1000 / MS) for state in states] == [
        ("Asleep", 30), ("Waiting for a CPU", 10), ("Running", 2.5), ("Waiting for a CPU", 20),
        ("Running", 2.5), ("Uninterruptible", 40),
    ]
    assert states[0]["args"] == {"woken_by": "odd\x1b (9)"}
    assert {"name": "main 1 state"} in [e["args"] for e in events if e["ph"] == "M"]


def test_a_released_file_of_events_opens_whole(bench):
    path = FIXTURES / "version-1-events.tprof"
    info = bench.info(path)
    assert (info["events"], info["warnings"]) == (len(tprof.events(path)), 0) == (6, 0)


def test_waits_need_events(known):
    (known.out / "events").unlink()
    assert "record --sched" in known.tool("report", "--waits", status=1).stderr
