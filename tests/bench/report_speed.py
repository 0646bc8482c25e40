#!/usr/bin/env python3
"""How fast report reads one long file, a fleet's files and a million stacks."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "process"))
import fleet_profiles  # noqa: E402
import tprof  # noqa: E402

SAMPLES_A_CHUNK = 10_000
RUNS = 3


def write_long_file(path: Path, samples: int) -> Path:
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
    return path


def time_report(tickprof: Path, *words: Path | str) -> tuple[float, int]:
    """Seconds, and peak resident KiB."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", tickprof, "report", *words],
        check=True, text=True, capture_output=True,
    )
    return time.perf_counter() - start, int(re.findall(r"\d+", done.stderr)[-1])


def measure(tickprof: Path, title: str, *words: Path | str) -> tuple[float, float]:
    """Prints and returns the median seconds, and the most MiB."""
    runs = sorted(time_report(tickprof, *words) for _ in range(RUNS))
    seconds, mib = runs[RUNS // 2][0], max(kib for _, kib in runs) / 1024
    print(f"| {title} | {seconds:.2f} | {mib:.0f} |", flush=True)
    return seconds, mib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    tickprof = parser.parse_args().build / "tools/tickprof"
    print("| Input | Seconds | Peak MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        long_file = write_long_file(scratch / "long.tprof", 20_000_000)
        measure(tickprof, "one file of 20 million samples", long_file)
        tenth, _ = measure(
            tickprof, "1,000 files from 100 hosts", fleet_profiles.write_fleet(scratch / "few", 100)
        )
        fleet = fleet_profiles.write_fleet(scratch / "fleet", 1000)
        seconds, mib = measure(tickprof, "10,000 files from 1,000 hosts", fleet)
        measure(tickprof, "the same, with `--host web-7`", "--host", "web-7", fleet)
        stacks = fleet_profiles.write_distinct_stacks(scratch / "stacks.tprof", 10**6, 3)
        _, stacks_mib = measure(tickprof, "a million stacks", stacks)
    print()
    for figure, value, limit in (
        ("seconds for 10,000 files", seconds, 10), ("MiB for them", mib, 200),
        ("times as long as for a tenth", seconds / tenth, 12),
        ("MiB for a million stacks", stacks_mib, 300),
    ):
        verdict = "within" if value <= limit else "OVER"
        print(f"{value:.1f} {figure}: {verdict} the limit of {limit}")


if __name__ == "__main__":
    main()
