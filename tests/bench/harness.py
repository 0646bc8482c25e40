#!/usr/bin/env python3
"""How right the benchmark harness is: against Google Benchmark, and at telling regressions.

usage: harness.py BUILD [agreement|regressions]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PAIRS = 60
RUNS = 20
PHASES = ["parse", "process", "serialize"]


def build(libraries: Path, scratch: Path, source: str, *more: str) -> Path:
    program = scratch / Path(source).stem
    subprocess.run(
        ["cc", "-O2", f"-I{SOURCE}/include", SOURCE / "tests/bench" / source,
         SOURCE / "samples/pipeline/pipeline.c", "-o", program, f"-L{libraries}",
         f"-Wl,-rpath,{libraries}", "-Wl,--no-as-needed", "-ltickprof-bench", "-ltickprof-heap",
         "-ltickprof", *more],
        check=True,
    )
    return program


def median_ns(program: Path, name: str, *words: str) -> float:
    out = subprocess.run([program, *words], check=True, capture_output=True).stdout
    entries = json.loads(out)["benchmarks"]
    return statistics.median(float(e["real_time"]) for e in entries if e["name"] == name)


def agreement(program: Path) -> None:
    print("| Function | Google Benchmark | tickprof | Ratio |\n|---|---|---|---|")
    for name in subprocess.check_output([program, "--list"], text=True).split():
        theirs, ours = [], []
        for _ in range(PAIRS):
            theirs.append(median_ns(
                program, name, "--google", f"--benchmark_filter=^{name}$",
                "--benchmark_format=json", "--benchmark_min_time=0.002",
                "--benchmark_repetitions=15",
            ))
            ours.append(median_ns(
                program, name, "--filter", f"^{name}$", "--google-json", "-", "--time", "40ms",
                "--warm-up", "10ms",
            ))
        ratio = statistics.median(a / b for a, b in zip(ours, theirs))
        times = " | ".join(f"{statistics.median(runs):,.1f} ns" for runs in (theirs, ours))
        print(f"| `{name}` | {times} | {ratio:.3f} |", flush=True)


def regressions(program: Path) -> None:
    def run(*words: str, slower: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [program, *words], env={**os.environ, "SLOWER": slower}, text=True,
            capture_output=True, cwd=program.parent,
        )

    alarms = caught = undecided = 0
    # All baselines come first, so that the machine has time to change.
    for number in range(RUNS):
        run("--save", f"{number}.json").check_returncode()
    for number in range(RUNS):
        phase = PHASES[number % len(PHASES)]
        same = run("--baseline", f"{number}.json")
        slower = run("--baseline", f"{number}.json", slower=phase)
        alarms += same.returncode != 0
        caught += slower.returncode == 3 and f"regression in phases/{phase}:" in slower.stderr
        undecided += sum("cannot be judged" in done.stderr for done in (same, slower))
        print(same.stderr + slower.stderr, end="", file=sys.stderr)
    print(f"of {RUNS} runs each: {alarms} false alarms, {caught} caught, {undecided} undecided")


def main() -> None:
    libraries = Path(sys.argv[1]).resolve() / "lib/.libs"
    parts = sys.argv[2:] or ["agreement", "regressions"]
    with tempfile.TemporaryDirectory() as name:
        if "agreement" in parts:
            agreement(build(libraries, Path(name), "same_functions.cc", "-lbenchmark", "-lstdc++"))
        if "regressions" in parts:
            regressions(build(libraries, Path(name), "phases.c"))


if __name__ == "__main__":
    main()
