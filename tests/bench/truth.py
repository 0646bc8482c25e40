"""Runs a workload under tickprof and compares the profile with what the workload measured."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Shares = dict[str, float]
Stacks = list[tuple[list[str], int]]

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@dataclass(frozen=True)
class Truth:
    shares: dict[str, Shares]  # by clock, then frame, in percent
    thread_cpu_ns: dict[int, int]
    brief_cpu_ns: int


@dataclass(frozen=True)
class Outcome:
    truth: Truth
    shares: dict[str, Shares]
    info: dict[str, Any]

    def error(self, clock: str) -> float:
        return worst_error(self.truth.shares[clock], self.shares[clock])

    def total_error(self, clock: str) -> float:
        truth, found = self.truth.shares[clock], self.shares[clock]
        return sum(abs(truth.get(f, 0) - found.get(f, 0)) for f in {*truth, *found}) / 2

    def thread_error(self) -> float:
        """The worst thread's CPU time against its own clock, in percent."""
        found = {int(thread["tid"]): int(thread["cpu_ns"]) for thread in self.info["threads"]}
        # Threads too short to be hit one by one are held to their sum.
        if self.truth.brief_cpu_ns:
            brief_ns = sum(ns for tid, ns in found.items() if tid not in self.truth.thread_cpu_ns)
            return abs(100 * (brief_ns - found.get(0, 0)) / self.truth.brief_cpu_ns - 100)
        return max(
            abs(100 * found.get(tid, 0) / cpu_ns - 100)
            for tid, cpu_ns in self.truth.thread_cpu_ns.items()
        )


def as_shares(amounts: Mapping[str, float]) -> Shares:
    total = sum(amounts.values())
    return {name: 100 * amount / total for name, amount in amounts.items()} if total else {}


def worst_error(truth: Shares, found: Shares) -> float:
    return max(abs(truth.get(frame, 0) - found.get(frame, 0)) for frame in {*truth, *found})


def output_of(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    return subprocess.run(
        command, env={**os.environ, **(env or {})}, check=True, text=True, capture_output=True
    ).stdout


def parse_truth(text: str) -> Truth:
    told = json.loads(text)
    return Truth(
        {
            clock: as_shares({name: frame[clock] for name, frame in told["frames"].items()})
            for clock in ("cpu", "wall")
        },
        {int(tid): cpu_ns for tid, cpu_ns in told["threads"].items()},
        told["brief"],
    )


def parse_folded(text: str) -> Stacks:
    lines = (line.rpartition(" ") for line in text.splitlines())
    return [(stack.split(";"), int(amount)) for stack, _, amount in lines]


def lacks_stack(frames: list[str]) -> bool:
    """Whether a native stack is a lone marker. A thread that starts or ends has none to lack."""
    return len(frames) == 1 and frames[0].startswith("[") and frames[0] != "[starting or ending]"


def shares_of_folded(text: str) -> Shares:
    """Time that the profile could not place counts against it. Time outside any frame (starting
    threads, waiting for them) is no part of the truth, and is left out."""
    amounts: dict[str, float] = {}
    for frames, amount in parse_folded(text):
        frame = next((f for f in frames if f.startswith("in_")), frames[0])
        if frame.startswith("in_") or frame in ("[unsampled]", "[lost]"):
            amounts[frame] = amounts.get(frame, 0) + amount
    return as_shares(amounts)


def measure(tickprof: Path, command: Sequence[str | Path], env: Mapping[str, str]) -> Outcome:
    with tempfile.TemporaryDirectory() as out:
        os.chmod(out, 0o777)
        settings = {"TICKPROF": "1", "TICKPROF_HZ": "1000", "TICKPROF_OUT": out, **env}
        truth = parse_truth(output_of(command, settings))
        shares = {
            clock: shares_of_folded(
                output_of([tickprof, "export", "--format=folded", "--clock", clock, out])
            )
            for clock in ("cpu", "wall")
        }
        return Outcome(truth, shares, json.loads(output_of([tickprof, "info", "--json", out])))
