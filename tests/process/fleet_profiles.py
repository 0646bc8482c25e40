"""Large profiles, for the tests of the page and for the benchmarks."""

import hashlib
import random
import zlib

import tprof

FLUSH_MS = 5000


def call_graph(chance, stacks, functions=300):
    """Stacks that share their outer frames, as those of one program do."""
    names = [f"shop::module_{n % 17}::function_{n}" for n in range(functions)]
    found = [("main", "serve")]
    while len(found) < stacks:
        known = chance.choice(found)
        start = known[: chance.randint(max(2, len(known) - 4), len(known))][:24]
        found.append((*start, *chance.choices(names, k=chance.randint(2, 8))))
    return found


def template(seed, stacks, samples, chunks):
    """One file's chunks, as pairs of definitions and events, without its process."""
    chance = random.Random(seed)
    graph = call_graph(random.Random(0), stacks)
    weights = [1 / (10 + rank) ** 0.5 for rank in range(stacks)]
    writer, parts = tprof.Writer(), []
    for _ in range(chunks):
        writer.definitions, writer.events = bytearray(), bytearray()
        for stack in chance.choices(graph, weights, k=samples // chunks):
            writer.add(
                stack, FLUSH_MS * chunks // samples, thread=(chance.randint(1, 8), "worker"),
                labels={"route": f"/route/{len(stack) % 5}"}, count=1,
            )
        for tid in (9, 10):
            writer.events += tprof.pack(
                63, 0, *writer.place((tid, "pool"), "main;wait", None), 1, FLUSH_MS * 10**6, 0
            )
        events = tprof.pack(tprof.SAMPLES, bytes(writer.events))
        events += tprof.record(tprof.COUNTERS, 0, 0, 0, 0)
        parts.append((bytes(writer.definitions), events))
    return parts


def write_fleet(directory, hosts, files_each=10, stacks=1000, samples=2500, chunks=2):
    """Each host runs one container, whose process has the PID 1, and rotates its file.

    A file has samples in eight busy threads, and two idle ones. Its stacks are drawn from the same
    program as all the others'.
    """
    templates = [template(seed, stacks, samples, chunks) for seed in range(7)]
    packed = {part: zlib.compress(part) for parts in templates for pair in parts for part in pair}
    for host in range(hosts):
        start = tprof.record(
            tprof.PROCESS, 1, 0, 0, 128, "shop", f"web-{host}", "/bin/shop", "0.1.0",
            {"zone": f"zone-{host % 3}"},
        ) + tprof.record(tprof.TIMING, 10**6, 10**6, 1, 0, 0, 1, 1, FLUSH_MS * 10**6)
        (directory / f"web-{host}").mkdir(parents=True)
        for file in range(files_each):
            data = b""
            for at, (definitions, events) in enumerate(templates[(host + file) % len(templates)]):
                first_ns = (file * chunks + at) * FLUSH_MS * 10**6
                data += tprof.chunk(
                    definitions if at else start + definitions, events, at,
                    1 + host * files_each + file, (first_ns, first_ns + FLUSH_MS * 10**6),
                    compress=lambda part: packed.get(part) or zlib.compress(part, 1),
                )
            (directory / f"web-{host}" / f"shop.{file}.tprof").write_bytes(data)
    return directory


def write_distinct_stacks(path, count, own_frames=1):
    """Each stack has one sample. They branch ten ways at each level, and end in own frames."""
    writer = tprof.Writer()
    tail = [f"leaf_{depth}" for depth in range(1, own_frames)]
    for number in range(count):
        writer.add([*(f"f{digit}" for digit in str(number).zfill(len(str(count - 1)))), *tail])
        if number % 10_000 == 9999:
            writer.flush()
    return writer.save(path)


def write_deep_stacks(path, count):
    """They are some 20 frames deep, and are drawn from 20,000 functions."""
    writer, chance = tprof.Writer(), random.Random(1)
    for stack in call_graph(chance, count, 20_000):
        writer.add(stack, chance.randint(1, 3), cpu=1)
    return writer.save(path)


def request_id(number):
    return hashlib.md5(str(number).encode(), usedforsecurity=False).hexdigest()


def write_request_ids(path, count, key="request_id"):
    """One stack, with another label in each sample."""
    writer = tprof.Writer()
    for number in range(count):
        writer.add("main;handle", labels={key: request_id(number)})
        if number % 1000 == 999:
            writer.flush()
    return writer.save(path)
