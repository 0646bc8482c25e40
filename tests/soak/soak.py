#!/usr/bin/env python3
"""The sample service at 1 kHz under load, with thread churn, forks, rotation and a failing sink.

Fails unless memory and descriptors are flat, and every sample is in a file or counted as lost.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
SERVICE_THREADS = 5  # four workers, and main, which has frames while it loads the handlers
ROUND_SECONDS = 10
FAILING_SECONDS = 2


def footprint(pid: int) -> tuple[int, int]:
    """Resident KiB, and the descriptors in the tables of the profiler's threads."""
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    descriptors = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            if (task / "comm").read_text().startswith("tickprof"):
                descriptors += len(list((task / "fd").iterdir()))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return int(resident[0]), descriptors


def limit_file_size(pid: int, size: int) -> None:
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def watch(pid: int, rounds: int) -> list[tuple[int, int]]:
    footprints = []
    for _ in range(rounds):
        limit_file_size(pid, 0)
        time.sleep(FAILING_SECONDS)
        limit_file_size(pid, resource.RLIM_INFINITY)
        time.sleep(ROUND_SECONDS - FAILING_SECONDS)
        footprints.append(footprint(pid))
    return footprints


def soak(build: Path, scratch: Path, rounds: int, heap: str) -> bool:
    mischief = scratch / "mischief.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-O2", f"-I{SOURCE}/include", SOURCE / "tests/soak/mischief.c",
         build / "lib/.libs/libtickprof.so", f"-Wl,-rpath,{build}/lib/.libs", "-o", mischief],
        check=True,
    )
    settings = {
        "LD_PRELOAD": str(mischief), "TICKPROF": "1", "TICKPROF_HZ": "1000",
        "TICKPROF_FLUSH": "1s", "TICKPROF_ROTATE_AGE": "3s", "TICKPROF_OUT": str(scratch / "out"),
        "TICKPROF_HEAP": heap,
    }
    with subprocess.Popen(
        [build / "samples/service/notes", SOURCE / "samples/service/handlers.lua", ":memory:"],
        env={**os.environ, **settings}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
    ) as service:
        assert service.stdout
        try:
            port = service.stdout.readline().strip()
            start = time.monotonic()
            load = [str(build / "samples/service/notes-load"), port, str(rounds * ROUND_SECONDS)]
            with subprocess.Popen(load) as client:
                footprints = watch(service.pid, rounds)
        finally:
            service.terminate()
        elapsed = time.monotonic() - start
        told = json.loads(service.stdout.read())
    files = sorted((scratch / "out").glob(f"*Z.{service.pid}.*"))
    info = json.loads(subprocess.check_output([build / "tools/tickprof", "info", "--json", *files]))
    expected = 1000 * (SERVICE_THREADS * elapsed + told["lived_ns"] / 1e9)
    found = info["samples"] + info["dropped_samples"]
    settled = footprints[len(footprints) // 4 :]
    memory, descriptors = ([min(column), max(column)] for column in zip(*settled))
    print(f"{elapsed:.0f} s, {len(files)} files, {len(info['threads'])} threads with samples")
    print(f"after the first quarter: {memory} KiB resident, {descriptors} descriptors")
    print(f"{info['samples']} samples in files + {info['dropped_samples']} counted as lost")
    print(f"= {100 * found / expected:.3f}% of the ticks that fell in the threads' lives")
    return (
        client.returncode == service.returncode == info["warnings"] == 0
        and all(info[key] == told[key] > 0 for key in ("samples", "dropped_samples"))
        and abs(found / expected - 1) < 0.005
        and memory[1] - memory[0] < 2048
        and descriptors[1] - descriptors[0] <= 2 * SERVICE_THREADS
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--heap", default="0", help="TICKPROF_HEAP")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rounds = round(args.minutes * 60 / ROUND_SECONDS)
        passed = soak(args.build.resolve(), Path(scratch), rounds, args.heap)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
