#!/usr/bin/env python3
"""How fast report reads, and how time and memory grow with ten times the samples."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "process"))
import tprof  # noqa: E402

SAMPLES_A_CHUNK = 10_000
RUNS = 5


def generate(path: Path, samples: int) -> None:
    """Every sample names its thread, stack and weights anew, which is the slowest kind to read."""
    chance = random.Random(1)
    names = [f"function_{n}" for n in range(300)]
    stacks = [["main", *chance.choices(names, k=chance.randint(3, 20))] for _ in range(2000)]
    writer = tprof.Writer()
    for _ in range(SAMPLES_A_CHUNK):
        writer.add(chance.choice(stacks), thread=(chance.randint(1, 8), "worker"))
    events = writer.events
    with path.open("wb") as file:
        for _ in range(samples // SAMPLES_A_CHUNK):
            file.write(writer.flush().data)
            writer.data, writer.events = b"", events
            writer.now_ms += SAMPLES_A_CHUNK


def time_report(tickprof: Path, path: Path) -> tuple[float, int]:
    """Seconds, and peak resident KiB."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", tickprof, "report", path],
        check=True, text=True, capture_output=True,
    )
    return time.perf_counter() - start, int(re.findall(r"\d+", done.stderr)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    tickprof = parser.parse_args().build / "tools/tickprof"
    print("| Samples | Seconds | Million a second | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for samples in (2_000_000, 20_000_000):
            path = Path(scratch) / "profile.tprof"
            generate(path, samples)
            seconds, kib = min(time_report(tickprof, path) for _ in range(RUNS))
            print(f"| {samples:,} | {seconds:.2f} | {samples / seconds / 1e6:.1f} | {kib:,} KiB |")


if __name__ == "__main__":
    main()
