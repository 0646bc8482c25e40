#!/usr/bin/env python3
"""What tickprof costs whole programs, beside gperftools and perf: the tables of docs/cost.md."""

import argparse
import csv
import json
import os
import random
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from contest import (
    WARM_UP_TURNS, Contestant, Profiler, Turn, cpus_kept_awake, hold, interval, middle,
    say_change, typical_change,
)
from servers import await_port, free_ports, redis_options
from truth import output_of

SOURCE = Path(__file__).resolve().parents[2]
ROUNDS = 25
GAP_ROUNDS = 50
TURN_SECONDS = 0.04
SETTLING_SECONDS = 2.5
FLUSH_SECONDS = 5
BUDGET_SECONDS = 90
LUA_WORK = """
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
repeat print(fib(27)); io.flush() until not io.read()
"""
SERVER_COLUMNS = (
    "Throughput", "CPU a request, with the stops", "p99 latency", "Its own threads",
    "CPU a request",
)
BARE = Profiler("bare")
Load = Callable[[Contestant], Turn]


class Setup:
    def __init__(self, args: argparse.Namespace) -> None:
        build: Path = args.build.resolve()
        self.build = build
        self.generations: int = args.generations
        self.service: str = args.service
        self.has_peers: bool = not args.no_peers
        self.tool = str(build / "tools/tickprof")
        self.subject = str(build / "tests/bench/subject")
        self.plain_subject = str(build / "tests/bench/plain_subject")

    def tickprof(self, name: str, **settings: object) -> Profiler:
        environment = {f"TICKPROF_{key}": str(value) for key, value in settings.items()}
        if "NATIVE" in settings:
            environment["LD_PRELOAD"] = str(self.build / "lib/.libs/libtickprof-preload.so")
        return Profiler(name, environment={"TICKPROF": "1", **environment})


def gperftools(hz: int) -> Profiler:
    return Profiler("gperftools", environment={
        "LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "profile", "CPUPROFILE_FREQUENCY": str(hz),
    })


def perf(hz: int) -> Profiler:
    words = f"perf record -N -e cpu-clock -F {hz} --call-graph dwarf -o profile --"
    # perf ends when its child is stopped, so its child is a shell that never is.
    return Profiler("perf, DWARF stacks", [*words.split(), "sh", "-c", '"$@"; exit', "sh"])


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    fields = {key.strip(): text.strip() for key, _, text in (s.partition(":") for s in lines)}
    return ", ".join(
        f"{key} {fields[key]}" for key in ("model name", "cpu family", "model") if key in fields
    ).removeprefix("model name ")


def heading(*columns: str) -> None:
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def say_time(seconds: list[float]) -> str:
    return "{:.0f} ± {:.0f} µs".format(*(1e6 * value for value in interval(seconds)))


@contextmanager
def started(
    profilers: list[Profiler], command: Callable[[int], list[str]]
) -> Iterator[list[Contestant]]:
    with ExitStack() as stack:
        found = {}
        order = random.sample(range(len(profilers)), len(profilers))
        for at, port in zip(order, free_ports(len(order))):
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            found[at] = Contestant(profilers[at], command(port), directory, port)
        try:
            yield [found[at] for at in sorted(found)]
        finally:
            for contestant in found.values():
                if contestant.process.poll() is None:
                    os.killpg(contestant.process.pid, signal.SIGKILL)
                    contestant.process.communicate()


def ask_redis(contestant: Contestant, requests: int = 800) -> Turn:
    port = str(contestant.port)
    if not (contestant.directory / "filled").exists():
        output_of(["redis-cli", "-p", port, "rpush", "list", *map(str, range(100))])
        (contestant.directory / "filled").touch()
    words = f"redis-benchmark -p {port} -c 2 -n {requests} --csv lrange list 0 99"
    (result,) = csv.DictReader(output_of(list(words.split())).splitlines())
    # It gives the elapsed time in whole milliseconds, but two clients are never idle.
    seconds = requests * float(result["avg_latency_ms"]) / 2000
    return Turn(requests, seconds, float(result["p99_latency_ms"]))


def own_share_without_stops(
    profiler: Profiler, command: Callable[[int], list[str]], load: Load
) -> float:
    """Of the program's CPU time, over one flush period under unbroken load."""

    def load_for(seconds: float) -> tuple[float, float]:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            load(it)
        return it.own_cpu(), it.cpu()

    with started([profiler], command) as (it,):
        await_port(it.port)
        before, after = load_for(SETTLING_SECONDS), load_for(FLUSH_SECONDS)
    own, whole = (b - a for a, b in zip(before, after))
    return own / (whole - own)


def contest_servers(
    setup: Setup, name: str, command: Callable[[int], list[str]],
    load: Load, profilers: list[Profiler], base: Profiler = BARE,
) -> None:
    def figures(turns: list[Turn], bare: list[Turn]) -> list[float]:
        pairs = list(zip(turns, bare))
        return [
            typical_change([a.requests / a.seconds / (b.requests / b.seconds) for a, b in pairs]),
            typical_change([a.cpu / a.requests / (b.cpu / b.requests) for a, b in pairs]),
            typical_change([a.p99 / b.p99 for a, b in pairs]),
            typical_change([
                (a.cpu - a.own_cpu) / a.requests / ((b.cpu - b.own_cpu) / b.requests)
                for a, b in pairs
            ]),
            sum(turn.own_cpu for turn in turns),
        ]

    control = replace(base, name=f"{'none' if base is BARE else base.name}, as a control")
    profilers = [control, *profilers] if setup.has_peers else profilers[:1]
    changes: list[list[list[float]]] = [[] for _ in profilers]
    for _ in range(setup.generations):
        with cpus_kept_awake(), started([base, *profilers], command) as contestants:
            for contestant in contestants:
                await_port(contestant.port)
            hold(contestants, load, ROUNDS)
        for found, contestant in zip(changes, contestants[1:]):
            found.append(figures(contestant.turns, contestants[0].turns))
    base_share = 0 if base is BARE else own_share_without_stops(base, command, load)
    for profiler, found in zip(profilers, changes):
        *columns, in_program, own = (list(column) for column in zip(*found))
        share = own_share_without_stops(profiler, command, load) if any(own) else 0
        row(
            name, profiler.name, *map(say_change, columns), f"{100 * share:.2f}%" if share else "",
            say_change([change + share - base_share for change in in_program]),
        )


def http_load(setup: Setup) -> Load:
    def ask(contestant: Contestant) -> Turn:
        client = setup.build / "samples/service/notes-load"
        result = json.loads(output_of([client, str(contestant.port), str(TURN_SECONDS)]))
        return Turn(result["requests"], result["seconds"], result["p99_us"])

    return ask


def redis(port: int) -> list[str]:
    return ["redis-server", *redis_options(port)]


def python(port: int) -> list[str]:
    return ["/usr/bin/python3", str(SOURCE / "tests/bench/json_server.py"), str(port)]


def services(setup: Setup) -> None:
    def notes(port: int) -> list[str]:
        handlers = SOURCE / "samples/service/handlers.lua"
        return [str(setup.build / "samples/service/notes"), str(handlers), "notes.db", str(port)]

    peers = [gperftools(100), perf(100)]
    native = [
        setup.tickprof("tickprof", NATIVE=1),
        setup.tickprof("tickprof, task clock", NATIVE=1, PERF=1), *peers,
    ]
    heading("Program", "Profiler, at 100 Hz", *SERVER_COLUMNS)
    programs: dict[str, tuple[Callable[[int], list[str]], Load, list[Profiler]]] = {
        "sample service": (notes, http_load(setup), [setup.tickprof("tickprof"), *peers]),
        "Redis": (redis, ask_redis, native),
        "python3": (python, http_load(setup), native),
    }
    for name, program in programs.items():
        if name.startswith(setup.service):
            contest_servers(setup, name, *program)


def recorded(setup: Setup, contestant: Contestant, said: str) -> tuple[int, int]:
    """The count of samples on a CPU, and the size of the profile."""
    peer = re.search(r"bytes = (\d+)/|\((\d+) samples\)", said)
    if peer:
        return int(peer[1] or peer[2]), (contestant.directory / "profile").stat().st_size
    out = contestant.directory / "tickprof-data"
    lines = output_of([setup.tool, "export", "-f", "jsonl", "--no-debug-info", out]).splitlines()
    samples = sum(line["samples"] for line in map(json.loads, lines) if line["cpu_ns"])
    return samples, sum(path.stat().st_size for path in out.iterdir())


def at_one_kilohertz(setup: Setup) -> list[Profiler]:
    return [
        setup.tickprof("tickprof", NATIVE=1, HZ=1000),
        setup.tickprof("tickprof, task clock", NATIVE=1, HZ=1000, PERF=1),
        gperftools(1000), perf(1000),
    ]


def contest_samples(setup: Setup, name: str, command: list[str]) -> None:
    def work(contestant: Contestant) -> Turn:
        contestant.ask("\n")
        return Turn(1, 1, 1)

    profilers = at_one_kilohertz(setup)
    found: list[list[tuple[float, float]]] = [[] for _ in profilers]
    for _ in range(max(setup.generations // 2, 2)):
        with started([BARE, *profilers], lambda _: command) as contestants:
            for contestant in contestants:
                contestant.ask()
            hold(contestants, work, ROUNDS)
            bare = sum(turn.cpu for turn in contestants[0].turns)
            for results, contestant in zip(found, contestants[1:]):
                extra = sum(turn.cpu for turn in contestant.turns) - bare
                count = recorded(setup, contestant, contestant.finish())[0]
                results.append((extra / bare, extra / count * (ROUNDS + WARM_UP_TURNS) / ROUNDS))
    for profiler, results in zip(profilers, found):
        share = say_change([share for share, _ in results])
        row(name, profiler.name, share, say_time([each for _, each in results]))


def samples(setup: Setup) -> None:
    heading("Program", "Profiler, asked for 1 kHz", "CPU time added", "For each sample")
    contest_samples(setup, "arithmetic", [setup.plain_subject, "chain"])
    contest_samples(setup, "Lua", ["lua5.4", "-e", LUA_WORK])


def time_loop(
    setup: Setup, command: list[str], profilers: list[Profiler], steps: int
) -> list[tuple[float, str]]:
    """For each, the ns of CPU time that a step takes, and that as a multiple of the first's."""

    def work(contestant: Contestant) -> Turn:
        contestant.ask(f"{steps}\n")
        return Turn(1, 1, 1)

    found: list[list[tuple[float, float]]] = [[] for _ in profilers]
    for _ in range(max(setup.generations // 4, 3)):
        with started(profilers, lambda _: command) as contestants:
            for contestant in contestants:
                contestant.ask()
            hold(contestants, work, ROUNDS)
        for results, it in zip(found, contestants):
            ratios = [a.cpu / b.cpu for a, b in zip(it.turns, contestants[0].turns)]
            each_ns = 1e9 * statistics.median(turn.cpu for turn in it.turns) / steps
            results.append((each_ns, 1 + typical_change(ratios)))
    return [
        (statistics.mean(ns for ns, _ in results),
         "{:.2f} ± {:.2f}".format(*interval([ratio for _, ratio in results])))
        for results in found
    ]


def time_in_gaps(contestants: list[Contestant]) -> list[float]:
    """What each takes of a spinning thread's time beyond the first, as a share."""
    gaps: dict[Contestant, list[float]] = {contestant: [] for contestant in contestants}
    for _ in range(GAP_ROUNDS):
        for contestant in random.sample(contestants, len(contestants)):
            gaps[contestant].append(float(contestant.ask(f"{TURN_SECONDS}\n")) / TURN_SECONDS)
    bare, *others = gaps.values()
    return [statistics.mean(middle([a - b for a, b in zip(found, bare)])) for found in others]


def own_share(contestant: Contestant) -> float:
    """Of a core, beside a thread that spins without a break."""
    contestant.ask(f"{SETTLING_SECONDS}\n")
    before = contestant.own_cpu()
    contestant.ask(f"{FLUSH_SECONDS}\n")
    return (contestant.own_cpu() - before) / FLUSH_SECONDS


def defaults(setup: Setup) -> None:
    """At 100 Hz the cost is too small to show in a program's speed. So the program spins on the
    clock and adds up the gaps in it, and the profiler's own threads are read from their clocks."""
    profilers = [setup.tickprof("tickprof", NATIVE=1), gperftools(100), perf(100)]
    spun = SETTLING_SECONDS + FLUSH_SECONDS + GAP_ROUNDS * TURN_SECONDS
    floors: list[float] = []
    found: list[list[tuple[float, float, float]]] = [[] for _ in profilers]
    for _ in range(max(setup.generations // 8, 3)):
        with started([BARE], lambda _: [setup.plain_subject, "floor", "100"]) as contestants:
            floors.append(share_of_core(contestants, 2)[0] / 100)
        with started([BARE, *profilers], lambda _: [setup.plain_subject, "gaps"]) as contestants:
            for contestant in contestants:
                contestant.ask()
            owns = [own_share(contestant) for contestant in contestants[1:]]
            gaps = time_in_gaps(contestants)
            for results, it, inside, own in zip(found, contestants[1:], gaps, owns):
                rate = recorded(setup, it, it.finish())[0] / spun
                results.append((inside / rate, own / rate, own / floors[-1]))
    heading("Profiler, at 100 Hz", "In the sampled thread", "In its own threads", "A sample in all",
            "Own threads, times the floor")
    for profiler, results in zip(profilers, found):
        insides, owns, ratios = (list(column) for column in zip(*results))
        row(profiler.name, say_time(insides), say_time(owns),
            say_time([a + b for a, b in zip(insides, owns)]),
            "{:.2f} ± {:.2f}".format(*interval(ratios)))
    print(f"\nThe floor is {100 * statistics.mean(floors):.2f}% of a core.")


def budget(setup: Setup) -> None:
    heading("2,000 threads that wake 10 times a second", "Cost, by the profile",
            "Its threads' part", "The same, by the kernel", "Longest interval")
    for profiler in setup.tickprof("explicit frames"), setup.tickprof("native stacks", NATIVE=1):
        with started([profiler], lambda _: [setup.subject, "waking", "2000"]) as (it,):
            time.sleep(BUDGET_SECONDS)
            own = it.own_cpu()
            it.finish()
            out = it.directory / "tickprof-data"
            info = json.loads(output_of([setup.tool, "info", "--json", out]))
            said = re.search(r"grew to (.*?)\. The", output_of([setup.tool, "info", out]))
        seconds = [
            (info["profiler_cpu_ns"] + info["cost_in_host_ns"]) / 1e9,
            info["profiler_cpu_ns"] / 1e9, own,
        ]
        shares = (f"{100 * each / BUDGET_SECONDS:.2f}%" for each in seconds)
        row(profiler.name, *shares, said[1] if said else "as asked")


def sizes(setup: Setup) -> None:
    heading("Program", "Profiler, asked for 1 kHz", "Bytes for each sample on a CPU")
    handlers = str(SOURCE / "samples/service/handlers.lua")
    notes = [str(setup.build / "samples/service/notes"), handlers, "notes.db"]
    with started([setup.tickprof("", HZ=1000)], lambda port: [*notes, str(port)]) as (it,):
        await_port(it.port)
        output_of([setup.build / "samples/service/notes-load", str(it.port), "10"])
        count, size = recorded(setup, it, it.finish(signal.SIGTERM))
        row("sample service", "tickprof, explicit frames", f"{size / count:,.1f}")
    for profiler in at_one_kilohertz(setup):
        with started([profiler], redis) as (it,):
            await_port(it.port)
            ask_redis(it, 400_000)
            count, size = recorded(setup, it, it.finish(signal.SIGTERM))
            row("Redis", profiler.name, f"{size / count:,.1f}")


def share_of_core(contestants: list[Contestant], seconds: float) -> list[float]:
    """In percent."""
    for contestant in contestants:
        contestant.ask()
    time.sleep(1.5)
    before = [it.own_cpu() for it in contestants]
    time.sleep(seconds)
    return [100 * (it.own_cpu() - start) / seconds for it, start in zip(contestants, before)]


def timer(setup: Setup) -> None:
    def measure(profiler: Profiler, kind: str) -> float:
        with started([profiler], lambda _: [setup.subject, kind, "1000"]) as contestants:
            return share_of_core(contestants, 1)[0]

    cases = {
        "a frame every microsecond": (setup.tickprof("", HZ=1000, FLUSH="1s"), "dense"),
        "the same, `TICKPROF_PERF=0`": (setup.tickprof("", HZ=1000, FLUSH="1s", PERF=0), "dense"),
        "a frame every 100 µs": (setup.tickprof("", HZ=1000, FLUSH="1s"), "sparse"),
    }
    turns = [
        (measure(BARE, "floor"), [measure(*case) for case in cases.values()])
        for _ in range(max(setup.generations // 4, 2))
    ]
    heading("At 1 kHz, one busy thread", "Profiler's threads, of a core", "Times the floor")
    row("the floor", f"{statistics.mean(floor for floor, _ in turns):.2f}%", "")
    for at, name in enumerate(cases):
        mean, margin = interval([ours[at] / floor for floor, ours in turns])
        share = statistics.mean(ours[at] for _, ours in turns)
        row(name, f"{share:.2f}%", f"{mean:.2f} ± {margin:.2f}")


def idle(setup: Setup) -> None:
    profilers = [setup.tickprof("explicit frames"), setup.tickprof("native stacks", NATIVE=1)]
    heading("Parked threads", *(profiler.name for profiler in profilers))
    for count in ("4", "1000"):
        with started(profilers, lambda _: [setup.subject, "parked", count]) as contestants:
            row(count, *(f"{share:.3f}%" for share in share_of_core(contestants, 20)))


def start(setup: Setup) -> None:
    def ns_to_main(program: str, profiler: Profiler, directory: str) -> int:
        began = time.monotonic_ns()
        return int(subprocess.run(
            [program, "start"], env=profiler.environment, cwd=directory, check=True,
            capture_output=True,
        ).stdout) - began

    cases = {
        "linked, off": (setup.subject, BARE),
        "linked, on": (setup.subject, setup.tickprof("")),
        "preloaded, native stacks": (setup.plain_subject, setup.tickprof("", NATIVE=1)),
        "gperftools, preloaded": (setup.plain_subject, gperftools(100)),
    }
    heading("Library", "Added before `main`, median")
    with tempfile.TemporaryDirectory() as directory:
        for name, case in cases.items():
            added = statistics.median(
                ns_to_main(*case, directory) - ns_to_main(setup.plain_subject, BARE, directory)
                for _ in range(300)
            )
            row(name, f"{added / 1e6:.2f} ms")


def run_parts(description: str | None, *functions: Callable[[Setup], None]) -> None:
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--generations", type=int, default=16, help="fresh sets of processes")
    parser.add_argument("--service", choices=["sample", "Redis", "python3"], default="")
    parser.add_argument("--no-peers", action="store_true", help="for many generations of services")
    args = parser.parse_args()
    if os.geteuid() != 0:
        print("perf may refuse call graphs to an ordinary user.")
    print("Processor:", processor())
    for name in args.only:
        parts[name](Setup(args))


if __name__ == "__main__":
    run_parts(__doc__, services, defaults, samples, timer, idle, budget, sizes, start)
