#!/usr/bin/env python3
"""How far tickprof, gperftools and perf are from what each workload measured of itself.

Prints the tables of docs/accuracy.md, and fails if tickprof is past one of its limits.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from truth import Shares, as_shares, measure, output_of, parse_truth, worst_error

WALL_LIMIT = 3
THREAD_LIMIT = 2
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    bursty: bool

    def cpu_limit(self, perf: str) -> int:
        return {"1": 10, "0": 15}[perf] if self.bursty else 3


WORKLOADS = [
    Workload("steady", "steady", False),
    Workload("periodic", "burst every tick", True),
    Workload("multiple", "burst every 4 ticks", True),
    Workload("irregular", "bursts at random", True),
    Workload("sleepy", "2 ms work, 50 ms sleep", True),
    Workload("syscalls", "system calls", False),
    Workload("contention", "lock contention", True),
    Workload("unequal", "one thread pushes 1,000x", False),
    Workload("crowded", "6 busy threads", False),
    Workload("brief", "threads of 0.3 ms", True),
]


def peer_cell(truth_text: str, shares: Shares) -> str:
    if not shares:
        return "no samples"
    return f"{worst_error(parse_truth(truth_text).shares['cpu'], shares):.1f}"


def run_gperftools(prefix: list[str], command: list[str], scratch: Path) -> str:
    profile = scratch / "gperftools.prof"
    settings = ["LD_PRELOAD=libprofiler.so.0", f"CPUPROFILE={profile}", "CPUPROFILE_FREQUENCY=1000"]
    truth = output_of([*prefix, "env", *settings, *command])
    if not profile.is_file():
        raise SystemExit("gperftools wrote no profile")
    table = output_of(["google-pprof", "--text", command[0], profile])
    rows = re.findall(r"(\d+)\s+[\d.]+%\s+(in_\w+)", table)
    return peer_cell(truth, as_shares({name: int(count) for count, name in rows}))


def run_perf(prefix: list[str], command: list[str], scratch: Path) -> str:
    data = str(scratch / "perf.data")
    record = "perf record -q -N -B -e cpu-clock:u -F 1000 -o".split()
    truth = output_of([*prefix, *record, data, *command])
    script = output_of(["perf", "script", "-f", "-F", "ip,sym", "-i", data])
    os.unlink(data)
    names = re.findall(r"\b(in_\w+)", script)
    return peer_cell(truth, as_shares({name: names.count(name) for name in set(names)}))


def marked(error: float, limit: int, misses: list[float]) -> str:
    if error <= limit:
        return f"{error:.1f}"
    misses.append(error)
    return f"**{error:.1f}**"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory, after 'make check-programs'")
    parser.add_argument("--seconds", default="10")
    parser.add_argument("--only", help="workload names, with commas between")
    parser.add_argument("--dense", action="store_true", help="push and pop every microsecond")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    tickprof = args.build.resolve() / "tools/tickprof"
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:2]]
    peers = {} if args.no_peers else {"gperftools": run_gperftools, "perf": run_perf}
    columns = ["Workload", "CPUs", "Wall", "CPU, portable", "CPU, perf events", "Thread", *peers]
    misses: list[float] = []

    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o777)
        program = shutil.copy(args.build / "tests/bench/workload", scratch)
        for workload in WORKLOADS:
            if args.only and workload.name not in args.only.split(","):
                continue
            command = [program, workload.name, args.seconds, "1", *["dense"] * args.dense]
            for allowed in (cpus, cpus[:1]):
                prefix = [*AS_NOBODY * (os.geteuid() == 0), "taskset", "-c", ",".join(allowed)]
                runs = {
                    perf: measure(tickprof, [*prefix, *command], {"TICKPROF_PERF": perf})
                    for perf in "01"
                }
                cells = [
                    workload.title,
                    str(len(allowed)),
                    marked(max(run.error("wall") for run in runs.values()), WALL_LIMIT, misses),
                    *(marked(runs[p].error("cpu"), workload.cpu_limit(p), misses) for p in "01"),
                    marked(max(run.thread_error() for run in runs.values()), THREAD_LIMIT, misses),
                    *(peer(prefix, command, scratch) for peer in peers.values()),
                ]
                print("| " + " | ".join(cells) + " |", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
