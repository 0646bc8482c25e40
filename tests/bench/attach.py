#!/usr/bin/env python3
"""Recording from outside, beside perf record --call-graph dwarf: the tables of docs/attach.md. It
needs root."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from contest import Profiler
from native import agreement, folded, named_shares, percent
from overhead import (
    SERVER_COLUMNS, SOURCE, Setup, ask_redis, contest_servers, heading, perf, redis, row, run_parts,
)
from servers import SERVERS, USER, Server, await_port, free_port
from truth import Shares, as_shares, output_of

SECONDS = 8
MINUTES = 10
PERF = "perf record -N -e cpu-clock -F 1000 --call-graph dwarf".split()
SUFFIX = re.compile(r"_\[k\]$|@.*|\.(part|isra|constprop|cold).*")
# perf's name for a function of several, and ours.
ALIASES = {"__memmove_": "__memcpy_", "llseek": "lseek", "__vdso_": ""}


def server_named(name: str) -> Server:
    return next(server for server in SERVERS if server.name == name)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextmanager
def running(command: Sequence[str | Path], directory: Path, ending: int) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=directory, stdout=quiet, stderr=quiet) as process:
        try:
            yield process.pid
        finally:
            process.send_signal(ending)


@contextmanager
def serving(server: Server, directory: Path) -> Iterator[tuple[int, int]]:
    port = free_port()
    with running([*USER, *server.command(port, directory)], directory, signal.SIGTERM) as pid:
        await_port(port)
        yield pid, port


def record_load(recorder: list[str], server: Server, directory: Path, pid: int, port: int) -> None:
    with running([*recorder, "-p", str(pid)], directory, signal.SIGINT):
        time.sleep(1)
        server.load(port, SECONDS)


def whole(setup: Setup) -> None:
    def tell(name: str, out: Path) -> None:
        stacks = folded(setup.tool, "cpu", out)
        with_stack = [(frames[0], amount) for frames, amount in stacks if len(frames) > 1]
        lone = as_shares(Counter({";".join(frames): amount for frames, amount in stacks}))
        row(
            name,
            percent(sum(n for root, n in with_stack if root != "[cut short]"),
                    sum(n for _, n in with_stack)),
            *(f"{lone.get(marker, 0):.1f}%" for marker in ("[kernel]", "[unsampled]")),
        )

    heading("An ordinary user attaches to", "Whole", "`[kernel]`", "`[unsampled]`")
    server = server_named("redis-server")
    with scratch() as directory:
        record = [*USER, str(shutil.copy(setup.tool, directory)), "record"]
        with serving(server, directory) as (pid, port):
            record_load([*record, "-o", "redis"], server, directory, pid, port)
        tell("Redis", directory / "redis")
        source = SOURCE / "tests/bench/word_server.cc"
        output_of(["c++", "-O2", "-static", "-pthread", source, "-o", directory / "word_server"])
        server = server_named("C++")
        with serving(server, directory) as (pid, port):
            record_load([*record, "-o", "static"], server, directory, pid, port)
        tell("a static C++ server", directory / "static")


def shares_of(leaves: Counter[str]) -> Shares:
    merged: Counter[str] = Counter()
    for name, amount in leaves.items():
        for theirs, ours in ALIASES.items():
            name = name.replace(theirs, ours)
        merged[SUFFIX.sub("", name)] += amount
    return named_shares(merged)


def perf_shares(data: Path) -> Shares:
    script = output_of([*"perf script -f -G -F ip,sym -i".split(), data])
    return shares_of(Counter(line.split(None, 1)[-1].strip() for line in script.splitlines()))


def seconds_of(command: Sequence[str | Path]) -> float:
    began = time.monotonic()
    output_of(command)
    return time.monotonic() - began


def postgres(setup: Setup) -> None:
    server = server_named("postgres")
    with scratch() as directory:
        first, out, second = (directory / name for name in ("first", "ours", "second"))
        with serving(server, directory) as (pid, port):
            server.load(port, 2)
            for recorder, path in (PERF, first), ([setup.tool, "record"], out), (PERF, second):
                record_load([*recorder, "-o", str(path)], server, directory, pid, port)
        leaves: Counter[str] = Counter()
        for frames, amount in folded(setup.tool, "cpu", out):
            leaves[frames[-1]] += amount
        ours, peers = shares_of(leaves), [perf_shares(first), perf_shares(second)]
        heading("PostgreSQL", "The ten hottest in common", "Overlap")
        row("perf and perf", *agreement(*peers))
        for peer in peers:
            row("tickprof and perf", *agreement(ours, peer))
        heading("Recorder", "File", "Report")
        row("tickprof", f"{sum(file.stat().st_size for file in out.iterdir()) >> 10:,} KiB",
            f"{seconds_of([setup.tool, 'report', out]):.2f} s")
        row("perf", f"{first.stat().st_size >> 10:,} KiB",
            f"{seconds_of([*'perf report -f --stdio -i'.split(), first]):.2f} s")


def slowdown(setup: Setup) -> None:
    peer = perf(1000)
    shell = peer.wrapper[peer.wrapper.index("--"):]
    ours = Profiler("tickprof", [setup.tool, "record", "--outside", *shell])
    heading("Program", "Recorder, at 1 kHz", *SERVER_COLUMNS)
    contest_servers(setup, "Redis", redis, ask_redis, [ours, peer])


def memory(setup: Setup) -> None:
    """The server forks for each save, so processes come and go too."""
    server = server_named("redis-server")
    heading("Minute", "The recorder's resident memory", "Its descriptors")
    with scratch() as directory, serving(server, directory) as (pid, port):
        with running([setup.tool, "record", "-p", str(pid)], directory, signal.SIGINT) as recorder:
            for minute in range(1, MINUTES + 1):
                for _ in range(60):
                    output_of(["redis-cli", "-p", str(port), "bgsave"])
                    server.load(port, 1)
                status = Path(f"/proc/{recorder}/status").read_text()
                row(str(minute), re.findall(r"VmRSS:\s*(.*)", status)[0],
                    str(len(os.listdir(f"/proc/{recorder}/fd"))))


if __name__ == "__main__":
    run_parts(__doc__, whole, postgres, slowdown, memory)
