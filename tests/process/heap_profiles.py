"""Profiles with a heap, and what its metrics must be, worked out block by block."""

import random
from collections import Counter, defaultdict

import tprof

KIB, MIB = 1 << 10, 1 << 20
METRICS = ["alloc", "alloc-count", "live", "live-count", "peak"]


def amounts(bench, metric, *words):
    """By stack."""
    text = bench.tool("export", "--format", "folded", "--metric", metric, *words).stdout
    return {stack: int(value) for stack, _, value in (s.rpartition(" ") for s in text.splitlines())}


def write_churn(bench, seed, real_ns=tprof.EPOCH_NS):
    """Two processes allocate and free at random, for 12 s and 7 s. Every flush spans two chunks."""
    chance = random.Random(seed)
    for pid, flushes in ((100, 12), (200, 7)):
        writer, blocks = tprof.HeapWriter(pid=pid, real_ns=real_ns), []
        for _ in range(flushes):
            writer.add("main;work", 10)
            for _ in range(33):
                if blocks and chance.random() < 0.45:
                    writer.free(blocks.pop(chance.randrange(len(blocks))))
                else:
                    blocks.append(writer.alloc(
                        f"main;f{chance.randrange(5)}", chance.choice([100, 300 * KIB, 9 * MIB]),
                        thread=chance.choice([(1, "main"), (2, "second")]),
                    ))
                writer.wait(30)
            writer.resident(400 * MIB).flush(split=4)
        writer.save(bench.out / f"{pid}.tprof")


def replay(path, start_ns, end_ns):
    entries = [e for e in tprof.heap_entries(path) if e.kind in (tprof.ALLOC, tprof.FREE)]
    found = defaultdict(Counter)
    for entry in (entry for entry in entries if entry.time_ns < end_ns):
        stack, sign = ";".join(entry.stack), 1 if entry.kind == tprof.ALLOC else -1
        found["live"][stack] += sign * entry.bytes
        found["live-count"][stack] += sign * entry.count
        if entry.time_ns >= start_ns and sign > 0:
            found["alloc"][stack] += entry.bytes
            found["alloc-count"][stack] += entry.count
        if entry.time_ns < start_ns or found["live"].total() > found["peak"].total():
            found["peak"] = +found["live"]
    return found


def expected(bench, metric, start_ns=0, end_ns=2**63):
    """By stack, for times from the profile's start. It uses no BEGIN and no LIVE."""
    total = Counter()
    for path in bench.files():
        if max(chunk.last_ns for chunk in tprof.chunks(path.read_bytes())) >= start_ns:
            total += replay(path, start_ns, end_ns)[metric]
    return dict(total)
