#!/usr/bin/env python3
"""How right report --waits is, and what an event costs. It needs root, and mounts tracefs in a
mount namespace of its own.

usage: waits.py BUILD
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

WITH_TRACEFS = [
    "unshare", "-m", "sh", "-c", 'mount -t tracefs nodev /sys/kernel/tracing && exec "$@"', "sh",
]
STATES = ["asleep", "uninterruptible", "runnable"]
FUNCTIONS = ["nap", "take_lock", "hold_locks", "starve", "await_child"]
UNITS = {"": 0, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
CELL = r" *([\d.]+) ?(ns|us|ms|s|) +[\d.]+%"

Times = dict[tuple[str, str], float]


def read_truth(text: str) -> Times:
    truth: Times = defaultdict(float)
    for function, state, ns in map(str.split, text.splitlines()):
        truth[function, state] += int(ns)
    return truth


def read_report(text: str) -> tuple[Times, dict[str, str]]:
    """Nanoseconds by function and state, and the first waker of each function's greatest stack."""
    times: Times = defaultdict(float)
    wakers: dict[str, str] = {}
    for row in re.finditer(rf"^{CELL * 3}  (?!\[all)(.*)(?:\n +woken by (\S+))?", text, re.M):
        function = next((name for name in FUNCTIONS if name in row[7].split()), "other")
        wakers.setdefault(function, row[8])
        for at, state in enumerate(STATES):
            times[function, state] += float(row[2 * at + 1]) * UNITS[row[2 * at + 2]]
    return times, wakers


def worst_error(truth: Times, seen: Times) -> float:
    """In points of all the time that was waited."""
    whole, seen_whole = sum(truth.values()), sum(seen.values())
    return max(100 * abs(truth[key] / whole - seen[key] / seen_whole) for key in {*truth, *seen})


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), check=True, text=True, capture_output=True).stdout


def accuracy(build: Path, scratch: Path) -> None:
    tool = build / "tools/tickprof"
    print("| Stacks | Naps of | Worst error | Waker of the lock |\n|---|---|---|---|")
    for native in (1, 0):
        for wait_us in (5000, 200):
            out = scratch / f"{native}-{wait_us}"
            truth = read_truth(run(
                *WITH_TRACEFS, tool, "record", "--sched", "--native", native, "-o", out,
                build / "tests/bench/waiter", "mixed", 5000, wait_us,
            ))
            seen, wakers = read_report(run(tool, "report", "--waits", "-n", 0, out))
            print(
                f"| {'native' if native else 'explicit'} | {wait_us / 1000} ms "
                f"| {worst_error(truth, seen):.1f} points | {wakers['take_lock']} |", flush=True,
            )


def cost(build: Path, scratch: Path) -> None:
    tool = build / "tools/tickprof"
    # The recorder's own CPU time, read by the command's shell just before it ends.
    script = f"{build}/tests/bench/waiter relay $0 && cut -d' ' -f1 /proc/$PPID/schedstat"
    print("\n| Events | Lost | Recorder's CPU | `report --waits` |\n|---|---|---|---|")
    for rounds in (50_000, 500_000):
        rows = []
        for attempt in range(5):
            out = scratch / f"{rounds}-{attempt}"
            cpu_ns = int(run(
                *WITH_TRACEFS, tool, "record", "--sched", "-o", out, "taskset", "-c", 0, "sh", "-c",
                script, rounds,
            ))
            info = json.loads(run(tool, "info", "--json", out))
            start = time.monotonic()
            run(tool, "report", "--waits", "--no-debug-info", out)
            rows.append((info["events"], info["losses"]["event"], cpu_ns / 1e9,
                         time.monotonic() - start))
        events, lost, recorded, reported = map(statistics.median, zip(*rows))
        print(f"| {events:,} | {lost:,} | {recorded:.3f} s | {reported:.3f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        accuracy(Path(sys.argv[1]).resolve(), Path(name))
        cost(Path(sys.argv[1]).resolve(), Path(name))
