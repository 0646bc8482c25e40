#!/usr/bin/env python3
"""How the time of pruning grows with ten times the files. Fails past 15 times."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "process"))
import tprof  # noqa: E402

RUNS = 5
GROWTH_MAX = 15


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_programs(program: Path, count: int, out: Path, cap: str) -> float:
    """The CPU seconds of `count` profiled processes that start together."""
    env = {
        **os.environ, "TICKPROF": "1", "TICKPROF_OUT": str(out), "TICKPROF_DISK": cap,
        "TICKPROF_SERVICE": "service", "TICKPROF_PERF": "0",
    }
    before = children_cpu_seconds()
    for process in [subprocess.Popen(program, env=env) for _ in range(count)]:
        if process.wait():
            sys.exit(f"{program} failed")
    return children_cpu_seconds() - before


def remove_files(program: Path, count: int, out: Path) -> float:
    profile = tprof.Writer().add("old").flush().data
    for pid in range(count):
        (out / f"service.20200101T000000Z.{pid}.0000.tprof").write_bytes(profile)
    seconds = run_programs(program, 1, out, "64K")
    if len(os.listdir(out)) > 16:
        sys.exit("the files were not pruned")
    return seconds


def start_workers(program: Path, count: int, out: Path) -> float:
    seconds = run_programs(program, count, out, "256M")
    if len(os.listdir(out)) < count:
        sys.exit("some workers made no file")
    return seconds


def median_seconds(case: Callable[[Path, int, Path], float], program: Path, count: int) -> float:
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as out:
            runs.append(case(program, count, Path(out)))
    return statistics.median(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    program = parser.parse_args().build.resolve() / "tests/bench/short_job"
    growths = []
    print("| Case | N | CPU time | With 10 N | Times |\n|---|---|---|---|---|")
    for title, case, count in (
        ("one process prunes N files", remove_files, 2000),
        ("N processes start a file each", start_workers, 50),
    ):
        few, many = (median_seconds(case, program, n) for n in (count, 10 * count))
        growths.append(many / few)
        print(f"| {title} | {count:,} | {few * 1e3:.0f} ms | {many * 1e3:.0f} ms "
              f"| {many / few:.1f} |")
    if max(growths) > GROWTH_MAX:
        sys.exit(f"ten times the files took more than {GROWTH_MAX} times as long")


if __name__ == "__main__":
    main()
