#!/usr/bin/env python3
"""How right and how dear the heap profile is, beside heaptrack and jemalloc's profiler: the tables
of docs/heap.md."""

import json
import re
import signal
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from contest import Profiler, say_change
from overhead import (
    BARE, SERVER_COLUMNS, SOURCE, Load, Setup, ask_redis, contest_servers, heading, http_load,
    python, redis, row, run_parts, started, time_loop,
)
from servers import await_port
from truth import output_of

JEMALLOC = Profiler("jemalloc", environment={"LD_PRELOAD": "libjemalloc.so.2"})
JEMALLOC_PROFILER = Profiler(
    "jemalloc's profiler", environment={**JEMALLOC.environment, "MALLOC_CONF": "prof:true"}
)
# Only its part inside the program. Its other two processes would add to its cost.
HEAPTRACK = Profiler("heaptrack", environment={
    "LD_PRELOAD": "/usr/lib/heaptrack/libheaptrack_preload.so",
    "DUMP_HEAPTRACK_OUTPUT": "/dev/null",
})
JSON_KEYS = {
    "alloc": "alloc_bytes", "alloc-count": "alloc_count", "live": "live_bytes",
    "live-count": "live_count",
}
TOP = 5
PYTHON_WORK = """
import json, re, zlib
for round in range(400):
    notes = [{"id": n, "text": str(n) * 200} for n in range(500)]
    text = json.dumps(notes)
    json.loads(zlib.decompress(zlib.compress(text.encode(), 1)))
    re.split(",", text)
"""


def over_jemalloc(profiler: Profiler) -> Profiler:
    preload = f"{profiler.environment['LD_PRELOAD']}:{JEMALLOC.environment['LD_PRELOAD']}"
    return replace(profiler, environment={**profiler.environment, "LD_PRELOAD": preload})


def contest_loop(setup: Setup, base: Profiler, profilers: list[Profiler], pairs: int) -> None:
    command = [str(setup.build / "tests/bench/malloc_loop")]
    (bare_ns, _), *results = time_loop(setup, command, [base, *profilers], pairs)
    for profiler, (_, ratio) in zip(profilers, results):
        row(f"{base.name}, {bare_ns:.1f} ns", profiler.name, ratio)


def loop(setup: Setup) -> None:
    glibc = replace(BARE, name="glibc")
    ours = [
        setup.tickprof("tickprof, heap off", NATIVE=1),
        setup.tickprof("tickprof", NATIVE=1, HEAP=1),
        setup.tickprof("tickprof, no budget", NATIVE=1, HEAP=1, BUDGET="none"),
    ]
    heading("Allocator, and its pair", "Profiler", "CPU time, times the bare loop's")
    contest_loop(setup, glibc, ours, 8_000_000)
    contest_loop(setup, glibc, [HEAPTRACK], 100_000)
    contest_loop(setup, JEMALLOC, [*map(over_jemalloc, ours[1:]), JEMALLOC_PROFILER], 8_000_000)


def services(setup: Setup) -> None:
    native = setup.tickprof("native stacks", NATIVE=1)
    heap = setup.tickprof("tickprof's heap", NATIVE=1, HEAP=1)

    def beside_native(peer: Profiler) -> Profiler:
        preload = f"{native.environment['LD_PRELOAD']}:{peer.environment['LD_PRELOAD']}"
        return replace(
            peer, environment={**native.environment, **peer.environment, "LD_PRELOAD": preload}
        )

    profilers = [heap, *map(beside_native, (JEMALLOC_PROFILER, HEAPTRACK))]
    heading("Program", "Added to native stacks", *SERVER_COLUMNS)
    programs: list[tuple[str, Callable[[int], list[str]], Load]] = [
        ("Redis", redis, ask_redis), ("python3", python, http_load(setup)),
    ]
    for name, command, load in programs:
        if name.startswith(setup.service):
            contest_servers(setup, name, command, load, profilers, native)


def by_leaf(folded: str) -> Counter[str]:
    found: Counter[str] = Counter()
    for stack, _, value in (line.rpartition(" ") for line in folded.splitlines()):
        found[stack.rpartition(";")[2]] += int(value)
    return found


def export(setup: Setup, metric: str, out: Path) -> str:
    return output_of([setup.tool, "export", "-f", "folded", "--no-debug-info", "--metric", metric,
                      out])


def estimates(setup: Setup) -> None:
    errors: dict[tuple[str, str], list[float]] = {}
    covered = []
    for _ in range(2 * setup.generations):
        with tempfile.TemporaryDirectory() as name:
            out = Path(name)
            told = output_of([
                setup.tool, "record", "-o", out, "--heap-interval", "32K", "--",
                setup.build / "tests/hosts/plain_heap_host", "shapes", str(32 << 10),
            ])
            truth = [line.split() for line in told.splitlines()]
            heap = json.loads(output_of([setup.tool, "info", "--json", out]))["heap"]
            for column, (metric, key) in enumerate(JSON_KEYS.items(), 1):
                found = by_leaf(export(setup, metric, out))
                whole = sum(int(words[column]) for words in truth)
                for words in truth:
                    errors.setdefault((words[0], metric), []).append(
                        found[words[0]] / int(words[column]) - 1
                    )
                covered.append(abs(found.total() - whole) <= heap[key]["margin"])
    heading("Function", "Metric", "Mean error", "Deviation", "Runs within 10%")
    for (function, metric), shares in errors.items():
        row(function, metric, say_change(shares), f"{100 * statistics.stdev(shares):.1f}%",
            f"{sum(abs(share) <= 0.1 for share in shares)} of {len(shares)}")
    print(f"\nThe margin covered the total's error in {sum(covered)} of {len(covered)}.")


def used_memory(setup: Setup) -> None:
    heading("Redis, after", "`used_memory`", "Live bytes", "Difference")
    for words in "-d 1000 -t set", "-d 100 -t set", "-d 200 -t set,lpush,sadd,hset,zadd":
        with started([setup.tickprof("", NATIVE=1, HEAP=1)], redis) as (it,):
            await_port(it.port)
            port = str(it.port)
            output_of(["redis-benchmark", "-p", port, *"-q -P 64 -n 1000000 -r 100000000".split(),
                       *words.split()])
            info = output_of(["redis-cli", "-p", port, "info", "memory"])
            used = int(re.findall(r"used_memory:(\d+)", info)[0])
            it.finish(signal.SIGTERM)
            live = by_leaf(export(setup, "live", it.directory / "tickprof-data")).total()
        row(f"`{words}`", f"{used >> 20} MiB", f"{live >> 20} MiB", f"{live / used - 1:+.1%}")


def bare_name(name: str) -> str:
    """Without arguments, template arguments and a return type."""
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return name.partition("(")[0].strip().rpartition(" ")[2]


def named_callers(folded: str) -> Counter[str]:
    """By the innermost function that has a symbol. The two profilers spell the rest differently."""
    found: Counter[str] = Counter()
    for stack, _, value in (line.rpartition(" ") for line in folded.splitlines()):
        frames = [frame for frame in stack.split(";") if not re.search(r"^$|0x|^\[|\+\?", frame)]
        found[bare_name(frames[-1]) if frames else ""] += int(value)
    return found


def compare_with_heaptrack(setup: Setup, name: str, command: list[str], scratch: Path) -> None:
    output_of([setup.tool, "record", "--heap-interval", "8K", "-o", scratch / name, "--", *command])
    ours = named_callers(export(setup, "alloc-count", scratch / name))
    output_of(["heaptrack", "-o", scratch / f"{name}-peer", *command])
    (trace,) = scratch.glob(f"{name}-peer.*")
    output_of(["heaptrack_print", "-t", "0", "-F", scratch / "folded", trace])
    theirs = named_callers((scratch / "folded").read_text())
    top = [function for function, _ in theirs.most_common(TOP)]
    worst = max(abs(ours[f] / ours.total() - theirs[f] / theirs.total()) for f in ours | theirs)
    row(name, f"{len(set(top) & set(dict(ours.most_common(TOP))))} of {TOP}", f"{100 * worst:.1f}",
        f"{ours.total() / theirs.total() - 1:+.1%}")


def agreement(setup: Setup) -> None:
    heading("Program", "heaptrack's top functions among ours", "Worst share, points apart",
            "Number of allocations")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        script = scratch / "work.py"
        script.write_text(PYTHON_WORK)
        compare_with_heaptrack(setup, "python3", ["/usr/bin/python3", str(script)], scratch)
        source = str(SOURCE / "tools/page/main.js")
        compare_with_heaptrack(setup, "clang-format", ["clang-format", *[source] * 20], scratch)


if __name__ == "__main__":
    run_parts(__doc__, estimates, used_memory, agreement, loop, services)
