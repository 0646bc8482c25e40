"""The native modes of accuracy.py: runs the workloads without explicit frames, as an ordinary user
unless the recorder attaches to them, and holds each profile and its stated margins to what the
workload measured."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from truth import AS_NOBODY, Shares, Stacks, as_shares, lacks_stack, parse_folded, parse_truth

LIMIT = 3
CROWDED_LIMIT = 5
CLOCKS = ("cpu", "wall")
# A run is lengthened until it draws this many samples for each of --seconds.
SAMPLES_PER_SECOND = 250
# Samples a second, on the CPU and of waits. A CPU timer fires at most CONFIG_HZ times a second.
RATES = {"record": (250, 250), "always-on": (100, 20), "attached": (1000, 100)}
LIGHT_LOAD = 0.2
# A process waits until the recorder has attached to it, and then becomes the workload.
ATTACH = """
mkfifo "$2/go"; { read -r _ <"$2/go"; rm "$2/go"; exec "${@:3}"; } &
"$1" record -o "$2" -p $! 2>&1 | { grep -q recording; echo >"$2/go"; cat >&2; }
wait $!
"""
# These mean that the time's stack is unknown even if they come with other frames.
UNKNOWN = {"[unsampled]", "[lost]", "[too brief]", "[blocked, stack not readable]"}
COLUMNS = [
    "Workload", "CPUs", "Perf", "Seconds", "CPU error", "Wall error", "Unknown CPU",
    "Unknown wall", "CPU margin", "Wall margin", "Notice", "Result",
]


@dataclass(frozen=True)
class Workload:
    name: str
    busy: float = 1  # threads that want a CPU, on average
    waiting: float = 0  # threads whose waits fall in several frames, so that looks must divide them
    wrapper: tuple[str, ...] = ()

    def seconds(self, mode: str, cpus: int, base: float) -> float:
        cpu_hz, wait_hz = RATES[mode]
        rates = [SAMPLES_PER_SECOND, cpu_hz * min(self.busy, cpus)]
        if waiting := self.waiting + max(self.busy - cpus, 0):
            # Waits that are a small part of the wall time need few looks.
            part = waiting / (waiting + min(self.busy, cpus))
            rates.append(wait_hz * waiting / part**2)
        return base * SAMPLES_PER_SECOND / min(rates)


WORKLOADS = [
    Workload("steady"),
    Workload("periodic", 0.16),
    Workload("multiple", 0.04),
    Workload("irregular", 0.17),
    Workload("sleepy", 0.04),
    Workload("syscalls"),
    Workload("contention", 1.3, waiting=1.7),
    Workload("unequal", 2),
    Workload("crowded", 6),
    Workload("brief", 0.8),
    Workload("kernel"),
    Workload("short_wait", 0.064, waiting=0.94),
    Workload("busy64", 64),
    Workload("busy128", 128),
    Workload("masked_daemon"),
    Workload("masked_pool", 16),
    Workload("short_threads"),
    Workload("forks", 0.8),
    Workload("execs", 0.7),
    Workload("deep"),
    Workload("altstack"),
    Workload("idle9000"),
    Workload("pid_namespace", wrapper=("unshare", "--map-current-user", "--pid", "--fork")),
]


@dataclass(frozen=True)
class Run:
    workload: Workload
    cpus: list[str]
    perf: str
    seconds: float

    def limit(self) -> int:
        return CROWDED_LIMIT if self.workload.busy > len(self.cpus) else LIMIT

    def cells(self) -> list[str]:
        return [self.workload.name, str(len(self.cpus)), self.perf, f"{self.seconds:.1f}"]


@dataclass(frozen=True)
class Comparison:
    """One clock of one run. Shares are of the time that is in a frame or unknown."""

    truth: Shares
    found: Shares
    stated_margin: float | None  # in points of the whole profile; None without a profile
    compared_part: float  # of the whole profile

    def error(self) -> float:
        return max(abs(share - self.found.get(name, 0)) for name, share in self.truth.items())

    def unknown(self) -> float:
        return max(100 - sum(self.found.get(name, 0) for name in self.truth), 0)

    def margin(self) -> float:
        """The stated margin in the error's units: leaving time out magnifies both alike."""
        return (self.stated_margin or 0) / (self.compared_part or 1)

    def is_covered(self) -> bool:
        return self.stated_margin is not None and self.error() <= self.margin()

    def margin_cell(self) -> str:
        if self.stated_margin is None:
            return "none"
        stated, scaled = f"{self.stated_margin:.1f}", f"{self.margin():.1f}"
        text = stated if stated == scaled else f"{stated} ({scaled})"
        return f"{text} covers" if self.is_covered() else f"{text} **short**"


@dataclass(frozen=True)
class Result:
    run: Run
    clocks: dict[str, Comparison]
    notices: list[str]
    failure: str = ""  # why the workload or the profile could not be used

    def verdict(self) -> str:
        missed = [c for c in self.clocks.values() if c.error() > self.run.limit()]
        if not missed and not self.failure:
            return "ok"
        is_admitted = self.notices and missed and all(c.is_covered() for c in missed)
        return "said so" if is_admitted else "miss"

    def cells(self) -> list[str]:
        clocks = self.clocks.values()
        figures = [
            *(emphasized(f"{c.error():.1f}", c.error() > self.run.limit()) for c in clocks),
            *(f"{c.unknown():.1f}%" for c in clocks),
            *(c.margin_cell() for c in clocks),
        ]
        verdict = emphasized(self.verdict(), self.verdict() == "miss")
        return [
            *self.run.cells(),
            *(figures or ["-"] * 3 * len(CLOCKS)),
            "yes" if self.notices else "no",
            f"{verdict}: {self.failure}" if self.failure else verdict,
        ]


def emphasized(text: str, is_bold: bool) -> str:
    return f"**{text}**" if is_bold else text


def function_or_marker(frames: list[str]) -> str | None:
    """None for time outside the workload's frames, which is no part of the truth."""
    for frame in frames:
        if frame.startswith("in_"):
            return frame.partition(".")[0]  # without a compiler's suffix, such as .constprop.0
    if lacks_stack(frames) or frames[-1] == "[truncated]":  # the latter has lost its leaf
        return frames[-1]
    return next((frame for frame in frames if frame in UNKNOWN), None)


def compare(truth: Shares, stacks: Stacks, margin: float | None) -> Comparison:
    amounts: Counter[str] = Counter()
    for frames, amount in stacks:
        if name := function_or_marker(frames):
            amounts[name] += amount
    whole = sum(amount for _, amount in stacks)
    return Comparison(truth, as_shares(amounts), margin, amounts.total() / whole if whole else 0)


def copy_build(build: Path, copy: Path) -> None:
    """An ordinary user may be unable to read the build, and it may be rebuilt during a long run."""
    (copy / "bin").mkdir()
    (copy / "lib").mkdir()
    for path in ("tools/tickprof", "tests/bench/plain_workload", "tests/bench/linked_workload"):
        shutil.copy(build / path, copy / "bin")
    for name in ("libtickprof.so.0", "libtickprof-preload.so"):
        shutil.copy(build / "lib/.libs" / name, copy / "lib")
    for file in (copy, *copy.rglob("*")):
        file.chmod(0o755)


def command_for(run: Run, args: argparse.Namespace, copy: Path, out: str) -> list[str]:
    settings = [f"LD_LIBRARY_PATH={copy}/lib", f"TICKPROF_PERF={run.perf}"]
    recorder = []
    if args.mode == "record":
        recorder = [f"{copy}/bin/tickprof", "record", "-o", out, "--perf", run.perf, "--"]
    elif args.mode == "attached":
        recorder = ["bash", "-c", ATTACH, "bash", f"{copy}/bin/tickprof", out]
    else:
        settings += ["TICKPROF=1", "TICKPROF_NATIVE=1", f"TICKPROF_OUT={out}"]
        if not args.linked:
            settings.append(f"LD_PRELOAD={copy}/lib/libtickprof-preload.so")
    program = f"{copy}/bin/{'linked' if args.linked else 'plain'}_workload"
    return [
        *AS_NOBODY * (os.geteuid() == 0 and args.mode != "attached"),
        "taskset", "-c", ",".join(run.cpus), "env", *settings,
        *recorder, *run.workload.wrapper, program, run.workload.name, str(run.seconds), "1",
    ]


def execute(command: list[str], directory: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=directory, text=True, capture_output=True, check=False)


def complaint(process: subprocess.CompletedProcess[str]) -> str:
    return " ".join([f"status {process.returncode}", *process.stderr.splitlines()[-1:]])


def measure(run: Run, args: argparse.Namespace, copy: Path) -> Result:
    with tempfile.TemporaryDirectory() as out:
        os.chmod(out, 0o777)
        ran = execute(command_for(run, args, copy, out), out)
        if ran.returncode != 0:
            return Result(run, {}, [], complaint(ran))
        truth = parse_truth(ran.stdout).shares
        tickprof = f"{copy}/bin/tickprof"
        told = execute([tickprof, "info", "--json", out], out)
        if told.returncode != 0:
            return Result(run, {c: compare(truth[c], [], None) for c in CLOCKS}, [], "no profile")
        info = json.loads(told.stdout)
        clocks = {}
        failure = ""
        for clock in CLOCKS:
            export = execute([tickprof, "export", "-f", "folded", "--clock", clock, out], out)
            if export.returncode != 0:
                failure = f"no {clock} samples"
            margin = info["margin_points"].get(clock)
            clocks[clock] = compare(truth[clock], parse_folded(export.stdout), margin)
        head = execute([tickprof, "report", "--keep-idle", out], out).stdout.splitlines()
        notices = info["notices"] + [line for line in head if line.startswith("Unknown")]
        return Result(run, clocks, notices, failure)


def measure_all(runs: list[Run], args: argparse.Namespace, copy: Path) -> Iterator[Result]:
    """Heavy workloads run alone, because company would change their shape."""
    light = [run for run in runs if args.jobs > 1 and run.workload.busy <= LIGHT_LOAD]
    yield from (measure(run, args, copy) for run in runs if run not in light)
    light.sort(key=lambda run: -run.seconds)
    with ThreadPoolExecutor(args.jobs) as pool:
        for future in as_completed([pool.submit(measure, run, args, copy) for run in light]):
            yield future.result()


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(columns: list[str]) -> None:
    print_row(columns)
    print("|---" * len(columns) + "|", flush=True)


def print_shares(result: Result) -> None:
    sides = [side for c in result.clocks.values() for side in (c.truth, c.found)]
    print()
    print_head(["Function", "CPU, truth", "CPU, found", "Wall, truth", "Wall, found"])
    for name in sorted({name for side in sides for name, share in side.items() if share}):
        print_row([f"`{name}`", *(f"{side.get(name, 0):.1f}" for side in sides)])
    print("".join(f"\nNotice: {text}\n" for text in result.notices), flush=True)


def run_all(args: argparse.Namespace) -> int:
    """Returns the exit status, which is 1 after a miss that the profile did not admit."""
    for name in [name for name in os.environ if name.startswith("TICKPROF")]:
        del os.environ[name]  # the modes are defined by the defaults
    runs = [
        Run(workload, cpus, perf, workload.seconds(args.mode, len(cpus), args.seconds))
        for workload in WORKLOADS
        if not args.only or workload.name in args.only.split(",")
        for cpus in args.cpus
        for perf in ([args.perf] if args.perf else ["auto", *["0"] * (args.mode != "attached")])
    ]
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as name:
        copy_build(args.build, Path(name))
        print_head(COLUMNS)
        for result in measure_all(runs, args, Path(name)):
            if args.verbose and results:
                print_head(COLUMNS)
            print_row(result.cells())
            if args.verbose:
                print_shares(result)
            results.append(result)
    verdicts = Counter(result.verdict() for result in results)
    covered = [c.is_covered() for result in results for c in result.clocks.values()]
    print(
        f"\nRuns: {verdicts['ok']} within the limit, {verdicts['said so']} said so,"
        f" {verdicts['miss']} missed. A margin in brackets is scaled to the time compared."
        f"\n{sum(covered)} of {len(covered)} margins covered their error."
    )
    return 1 if verdicts["miss"] else 0
