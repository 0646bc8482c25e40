#!/usr/bin/env python3
"""What `tickprof record` costs commands made of short processes, beside perf: a table of
docs/cost.md. The recorder's own CPU time is included."""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from contest import Profiler, interval
from overhead import BARE, heading, row

PROCESSES = 150
SOURCES = 30
FUNCTIONS_A_SOURCE = 3


@dataclass(frozen=True)
class Cost:
    cpu: float
    elapsed: float


def repeated(command: str) -> list[str]:
    return ["bash", "-c", f"for ((i = 0; i < {PROCESSES}; i++)); do {command}; done"]


def generate_project(directory: Path) -> list[str]:
    """Returns the command that builds it."""
    for source in range(SOURCES):
        functions = (
            f"int f{source}_{at}(const char *s) {{ return printf(s, {at}) + (int)strlen(s); }}\n"
            for at in range(FUNCTIONS_A_SOURCE)
        )
        text = "#include <stdio.h>\n#include <string.h>\n" + "".join(functions)
        (directory / f"source{source}.c").write_text(text)
    objects = " ".join(f"source{source}.o" for source in range(SOURCES))
    (directory / "Makefile").write_text(f"CFLAGS = -O2\nall.so: {objects}\n\tcc -shared -o $@ $^\n")
    jobs = len(os.sched_getaffinity(0))
    return ["make", "-s", "-B", f"-j{jobs}", "-C", str(directory)]


def run(profiler: Profiler, command: list[str]) -> Cost:
    clean = {k: text for k, text in os.environ.items() if not k.startswith(("TICKPROF", "MAKE"))}
    with tempfile.TemporaryDirectory() as directory:
        began = time.monotonic()
        process = subprocess.Popen(
            [*profiler.wrapper, *command], cwd=directory, env=clean,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.monotonic() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(usage.ru_utime + usage.ru_stime, elapsed)


def say_ratio(ratios: list[float]) -> str:
    return "{:.2f} ± {:.2f}".format(*interval(ratios))


def contest(name: str, command: list[str], profilers: list[Profiler], turns: int) -> None:
    everyone = [BARE, *profilers]
    costs: dict[str, list[Cost]] = {profiler.name: [] for profiler in everyone}
    run(BARE, command)  # fills the page cache
    for _ in range(turns):
        for profiler in random.sample(everyone, len(everyone)):
            costs[profiler.name].append(run(profiler, command))
    bare = costs[BARE.name]
    row(
        name, f"{1000 * statistics.mean(cost.cpu for cost in bare):.0f} ms",
        *(say_ratio([a.cpu / b.cpu for a, b in zip(costs[p.name], bare)]) for p in profilers),
        say_ratio([a.elapsed / b.elapsed for a, b in zip(costs[profilers[0].name], bare)]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", nargs="+", choices=["hash", "true", "fork", "make"])
    parser.add_argument("--turns", type=int, default=10)
    args = parser.parse_args()
    profilers = [
        Profiler("tickprof record", [str(args.build.resolve() / "tools/tickprof"), "record", "--"]),
        # At its default rate, and without filling a cache in the home directory.
        Profiler("perf", "perf record -N --call-graph dwarf --".split()),
    ]
    if os.geteuid() != 0:
        print("perf may refuse call graphs to an ordinary user.")
    heading("Command", "CPU time, bare", "Times bare: `tickprof record`",
            "`perf record --call-graph dwarf`", "Elapsed under `tickprof record`")
    with tempfile.TemporaryDirectory() as project:
        commands = {
            "hash": (f"{PROCESSES} of `sha256sum /bin/bash`", repeated("sha256sum /bin/bash")),
            "true": (f"{PROCESSES} of `/bin/true`", repeated("/bin/true")),
            "fork": (f"{PROCESSES} forks without exec", repeated("(:)")),
            "make": (f"`make -j` of {SOURCES} C files", generate_project(Path(project))),
        }
        for key in args.only or commands:
            contest(*commands[key], profilers, args.turns)


if __name__ == "__main__":
    main()
