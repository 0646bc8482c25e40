#!/usr/bin/env python3
"""How far tickprof, gperftools and perf are from what each workload measured of itself.

Prints the tables of docs/accuracy.md, and fails if tickprof is past one of its limits.
The modes record, always-on and attached measure native stacks, without the peers.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import native_accuracy
from truth import AS_NOBODY, Shares, as_shares, measure, output_of, parse_truth, worst_error

WALL_LIMIT = 3
THREAD_LIMIT = 2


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


def cpu_lists(text: str) -> list[list[str]]:
    usable = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    counts = [int(word) for word in text.split(",")]
    if min(counts) < 1:
        raise ValueError(text)
    return [usable[:count] for count in counts]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory, after 'make check-programs'")
    parser.add_argument("--mode", choices=["explicit", *native_accuracy.RATES], default="explicit")
    parser.add_argument(
        "--seconds", type=float, default=10,
        help="of each run; the native modes lengthen the runs that would draw too few samples",
    )
    parser.add_argument("--only", help="workload names, with commas between")
    parser.add_argument(
        "--cpus", type=cpu_lists,
        help="how many CPUs, with commas between (default: 2,1 for explicit frames, else 2)",
    )
    explicit = parser.add_argument_group("explicit frames")
    explicit.add_argument("--dense", action="store_true", help="push and pop every microsecond")
    explicit.add_argument("--no-peers", action="store_true")
    native = parser.add_argument_group("native stacks")
    native.add_argument("--perf", choices=["auto", "0"], help="TICKPROF_PERF (default: both)")
    native.add_argument("--linked", action="store_true", help="always-on: link, do not preload")
    native.add_argument("--jobs", type=int, default=1, help="light workloads to run at once")
    native.add_argument("--verbose", action="store_true", help="print each function's shares")
    args = parser.parse_args()
    is_explicit = args.mode == "explicit"
    if is_explicit and (args.perf or args.jobs != 1 or args.verbose):
        parser.error("--perf, --jobs and --verbose need --mode record or always-on")
    if args.dense and not is_explicit:
        parser.error("--dense needs --mode explicit")
    if args.linked and args.mode != "always-on":
        parser.error("--linked needs --mode always-on")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    names = [w.name for w in native_accuracy.WORKLOADS]
    if is_explicit:
        names = [w.name for w in WORKLOADS]
    if args.only and not set(args.only.split(",")) <= set(names):
        parser.error(f"this mode's workloads are {','.join(names)}")
    args.cpus = args.cpus or cpu_lists("2,1" if is_explicit else "2")
    return args


def main() -> int:
    args = parse_arguments()
    if args.mode != "explicit":
        return native_accuracy.run_all(args)
    tickprof = args.build.resolve() / "tools/tickprof"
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
            command = [program, workload.name, str(args.seconds), "1", *["dense"] * args.dense]
            for allowed in args.cpus:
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
