#!/usr/bin/env python3
"""What requests and locks cost, and how right the lock metrics are: the tables of docs/requests.md
and docs/locks.md."""

import json
import os
import re
import socket
import tempfile
import time

from contest import Contestant, Profiler, Turn, say_change
from overhead import (
    BARE, SERVER_COLUMNS, TURN_SECONDS, Setup, contest_servers, heading, row, run_parts, time_loop,
)
from truth import output_of

CLIENTS = 4
BATCH = b"".join(
    b"set k%d 0 0 100\r\n%s\r\n" % (n, b"x" * 100) + b"get k%d\r\n" % n * 9 for n in range(20)
) + b"version\r\n"


def linked(name: str, **settings: object) -> Profiler:
    variables = {f"TICKPROF_{key}": str(value) for key, value in settings.items()}
    return Profiler(name, environment={"TICKPROF": "1", **variables})


def calls(setup: Setup) -> None:
    program = str(setup.build / "tests/bench/call_cost")
    modes = [linked("explicit frames"), linked("native stacks", NATIVE=1)]
    heading("Sampling", "A request, the library's threads included")
    for mode, (ns, _) in zip(
        ["off", *(mode.name for mode in modes)],
        time_loop(setup, [program, "request"], [BARE, *modes], 500_000),
    ):
        row(mode, f"{ns:.0f} ns")
    heading("Uncontended", "Bare pair", "Times that, locks off", "Locks on")
    profilers = [BARE, linked("", NATIVE=1), linked("", NATIVE=1, LOCKS=1, FLUSH="1h")]
    for words in ["mutex"], ["rwlock"], ["mutex", "once-contended"]:
        (ns, _), (_, off), (_, on) = time_loop(setup, [program, *words], profilers, 3_000_000)
        row(", ".join(words), f"{ns:.1f} ns", off, on)


def accuracy(setup: Setup) -> None:
    heading("Lock", "Held for", "`lock-wait`, error", "`lock-hold`, error", "The worst run")
    host = setup.build / "tests/hosts/host"
    for kind in "mutex", "rwlock", "own":
        for rounds, hold_us in (20, 10_000), (3000, 50):
            errors: list[list[float]] = [[], []]
            for _ in range(max(setup.generations // 4, 3)):
                with tempfile.TemporaryDirectory() as out:
                    told = output_of([setup.tool, "record", "--locks", "-o", out, "--", host,
                                      "contends", kind, str(rounds), str(hold_us)])
                    locks = json.loads(output_of([setup.tool, "info", "--json", out]))["locks"]
                waited_ns = 1000 * int(re.findall(r"\d+", told)[0])
                for found, key in zip(errors, ("lock_wait_ns", "lock_hold_ns")):
                    found.append(locks[key]["total"] / waited_ns - 1)
            worst = max(errors[0] + errors[1], key=abs)
            row(kind, f"{hold_us} µs", *map(say_change, errors), f"{worst:+.1%}")


def ask_memcached(contestant: Contestant) -> Turn:
    """Several clients at once, each with 200 requests in a batch."""
    clients = [socket.create_connection(("127.0.0.1", contestant.port)) for _ in range(CLIENTS)]
    began = time.monotonic()
    batches = []
    while (start := time.monotonic()) < began + TURN_SECONDS:
        for client in clients:
            client.sendall(BATCH)
        for client in clients:
            answer = b""
            while not re.search(rb"VERSION .*\n$", answer[-40:]):
                answer += client.recv(1 << 16) or b"VERSION \n"
        batches.append(time.monotonic() - start)
    for client in clients:
        client.close()
    return Turn(len(batches) * CLIENTS * 200, sum(batches), max(batches))


def service(setup: Setup) -> None:
    def memcached(port: int) -> list[str]:
        user = ["-u", "root"] if os.geteuid() == 0 else []
        return ["memcached", "-l", "127.0.0.1", "-p", str(port), "-t", str(CLIENTS), *user]

    heading("Program", "Profiler", *SERVER_COLUMNS)
    contest_servers(setup, "memcached", memcached, ask_memcached, [
        setup.tickprof("native stacks, heap and locks", NATIVE=1, HEAP=1, LOCKS=1),
        setup.tickprof("native stacks alone", NATIVE=1),
    ])


if __name__ == "__main__":
    run_parts(__doc__, calls, accuracy, service)
