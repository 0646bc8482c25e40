"""Runs one program under several profilers at once, and lets them work in turns.

This machine's speed changes by tens of percent within seconds. So turns are short, and all but one
contestant are stopped, which also keeps each profiler's own threads within its own turns.
Stopping and continuing wakes those threads, which costs them more than their work does.
"""

import os
import random
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

WARM_UP_TURNS = 5
IDLE_LOOP = "while :; do :; done"


@dataclass(frozen=True)
class Profiler:
    name: str
    wrapper: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    requests: float
    seconds: float
    p99: float
    cpu: float = 0
    own_cpu: float = 0


def read_while_alive(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for path in lists for word in read_while_alive(path).split()]
    return [pid, *(other for child in children for other in descendants(child))]


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)


class Contestant:
    def __init__(self, profiler: Profiler, command: list[str], directory: Path, port: int) -> None:
        clean = {key: text for key, text in os.environ.items() if not key.startswith("TICKPROF")}
        self.directory, self.port = directory, port
        self.turns: list[Turn] = []
        self.process = subprocess.Popen(
            [*profiler.wrapper, *command], cwd=directory, env={**clean, **profiler.environment},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
            start_new_session=True,
        )

    def ask(self, line: str = "") -> str:
        assert self.process.stdin and self.process.stdout
        print(line, end="", file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def signal(self, number: int) -> None:
        """A shell between a profiler and the program is left out."""
        pids = descendants(self.process.pid)
        for pid in {pids[0], pids[-1]}:
            os.kill(pid, number)

    def own_cpu(self) -> float:
        """Seconds in the profiler's process, if it has one, and in threads named for tickprof."""
        *outer, program = descendants(self.process.pid)
        tasks = Path(f"/proc/{program}/task").iterdir()
        ours = [task for task in tasks if read_while_alive(task / "comm").startswith("tickprof")]
        used_ns = sum(int((task / "schedstat").read_text().split()[0]) for task in ours)
        return used_ns / 1e9 + sum(map(cpu_seconds, outer))

    def cpu(self) -> float:
        return sum(map(cpu_seconds, descendants(self.process.pid)))

    def take_turn(self, load: Callable[["Contestant"], Turn]) -> None:
        pids = descendants(self.process.pid)
        before, own_before = sum(map(cpu_seconds, pids)), self.own_cpu()
        self.signal(signal.SIGCONT)
        turn = load(self)
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        cpu = sum(map(cpu_seconds, pids)) - before
        own_cpu = self.own_cpu() - own_before
        self.turns.append(Turn(turn.requests, turn.seconds, turn.p99, cpu, own_cpu))

    def finish(self, number: int = 0) -> str:
        """Ends it by closing its input, or with a signal. Returns its standard error."""
        self.signal(signal.SIGCONT)
        if number:
            os.kill(descendants(self.process.pid)[-1], number)
        return self.process.communicate(timeout=60)[1]


@contextmanager
def cpus_kept_awake() -> Iterator[None]:
    """A virtual CPU that has halted is slow to wake, by an amount that changes all the time. These
    loops prevent that, and give way to any other thread."""
    loops = [
        subprocess.Popen(["chrt", "--idle", "0", "taskset", "-c", str(cpu), "sh", "-c", IDLE_LOOP])
        for cpu in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def hold(contestants: list[Contestant], load: Callable[[Contestant], Turn], rounds: int) -> None:
    for contestant in contestants:
        for _ in range(WARM_UP_TURNS):
            load(contestant)
        contestant.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, contestant.process.pid, os.WSTOPPED)
    for _ in range(rounds):
        for contestant in random.sample(contestants, len(contestants)):
            contestant.take_turn(load)


def middle(values: list[float]) -> list[float]:
    """Without the outer fifths, where the machine's speed changed between two turns."""
    cut = len(values) // 5
    return sorted(values)[cut : len(values) - cut]


def typical_change(ratios: list[float]) -> float:
    return statistics.geometric_mean(middle(ratios)) - 1


def interval(values: list[float]) -> tuple[float, float]:
    """The mean, and half of its 95% interval by Student's t."""
    freedom = len(values) - 1
    t = 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 2.56 / freedom**3
    return statistics.mean(values), t * statistics.stdev(values) / len(values) ** 0.5


def say_change(fractions: list[float]) -> str:
    mean, margin = interval(fractions)
    return f"{100 * mean:+.1f}% ± {100 * margin:.1f}"
