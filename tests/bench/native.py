#!/usr/bin/env python3
"""Native profiles of unmodified programs under load, against their own CPU time and perf's.

Prints the table of docs/native.md. Run as root, it runs the programs as an ordinary user.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from servers import RUNTIMES, SERVERS, USER, Server, await_port, free_port
from truth import Shares, Stacks, as_shares, lacks_stack, output_of, parse_folded

sys.path.append(str(Path(__file__).resolve().parents[1] / "process"))
import tprof  # noqa: E402

TOP = 10
LIBC_ALIAS = re.compile(r"^_*(GI_+)?(libc_)?|64$")  # each tool picks its own of a function's names
SYMBOL = re.compile(r"[\w:<>~, ]+")


def exercise(server: Server, wrapper: list[str], directory: Path, seconds: float) -> float:
    """Returns the seconds of CPU time that the kernel counted for the server and its children."""
    port = free_port()
    timed = ["/bin/bash", "-c", '"$@" >/dev/null 2>&1 & echo $!; wait; times', "bash"]
    with subprocess.Popen(
        [*wrapper, *timed, *server.command(port, directory)],
        cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
    ) as process:
        assert process.stdout
        pid = int(process.stdout.readline())
        try:
            await_port(port)
            server.load(port, seconds)
            time.sleep(0.5)
        finally:
            os.kill(pid, signal.SIGTERM)
        return sum(
            60 * int(minutes) + float(rest)
            for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", process.stdout.read())
        )


def folded(tickprof: str, clock: str, out: Path) -> Stacks:
    text = output_of([tickprof, "export", "-f", "folded", "--no-inline", "--clock", clock, out])
    return parse_folded(text)


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def generated_frames_named(out: Path) -> str:
    """Each frame outside the modules counts by its sample's CPU time."""
    named = unnamed = 0
    for sample in tprof.samples(*sorted(out.glob("*.tprof"))):
        for name in sample.stack:
            if name in ("[generated code]", "[unknown]"):
                unnamed += sample.cpu_ns
            elif isinstance(name, tprof.Generated):
                named += sample.cpu_ns
    return percent(named, named + unnamed)


def remove_perf_maps(pids: set[int]) -> None:
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def named_shares(leaves: Counter[str]) -> Shares:
    """perf splits a function without a symbol by address, so only named ones can be compared."""
    named: Counter[str] = Counter()
    for name, amount in leaves.items():
        if SYMBOL.fullmatch(name):
            named[LIBC_ALIAS.sub("", name)] += amount
    return as_shares(named)


def with_perf(server: Server, directory: Path, seconds: float) -> Shares:
    data = str(directory / "perf.data")
    # Like us, it gives time in the kernel to the function that made the call.
    record = "perf record -q -N -e cpu-clock -F 1000 -g --user-callchains -o".split()
    exercise(server, [*record, data, *USER], directory, seconds)
    script = output_of([*"perf script -f --max-stack 1 --no-inline -F ip,sym -i".split(), data])
    remove_perf_maps({*map(int, output_of([*"perf script -G -F pid -i".split(), data]).split())})
    os.unlink(data)
    names = (line.split(None, 1)[-1].strip() for line in script.splitlines() if line.strip())
    suffix = re.compile(r"@.*|\.(part|isra|constprop|cold).*")
    return named_shares(Counter(suffix.sub("", name) for name in names))


def agreement(ours: Shares, peer: Shares) -> list[str]:
    top = [set(sorted(side, key=side.__getitem__)[-TOP:]) for side in (ours, peer)]
    overlap = sum(min(share, peer.get(name, 0)) for name, share in ours.items())
    return [f"{len(top[0] & top[1])}", f"{overlap:.0f}%"]


def with_tickprof(
    tickprof: str, server: Server, perf: str, directory: Path, seconds: float, peer: Shares | None
) -> list[str]:
    out = directory / f"profile-{perf}"
    wrapper = [*USER, tickprof, "record", "-o", str(out), "--perf", perf, "--"]
    used_ns = 1e9 * exercise(server, wrapper, directory, seconds)
    info = json.loads(output_of([tickprof, "info", "--json", out]))
    remove_perf_maps({process["pid"] for process in info["processes"]})
    cells = []
    for clock in ("cpu", "wall"):
        stacks = [(s[0], n) for s, n in folded(tickprof, clock, out) if len(s) > 1]
        whole = sum(n for root, n in stacks if root != "[cut short]")
        cells.append(percent(whole, sum(n for _, n in stacks)))
    leaves: Counter[str] = Counter()
    stackless = 0
    for stack, amount in folded(tickprof, "cpu", out):
        leaves[stack[-1]] += amount
        stackless += amount if lacks_stack(stack) else 0
    return [
        *cells,
        generated_frames_named(out),
        f"{100 * info['cpu_ns'] / (used_ns - info['profiler_cpu_ns']) - 100:+.1f}%",
        percent(stackless, leaves.total()),
        f"{as_shares(leaves).get('[kernel]', 0):.0f}%",
        *([] if peer is None else agreement(named_shares(leaves), peer)),
        f"{info['bytes'] / info['samples']:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--only", help="program names, with commas between")
    parser.add_argument("--no-peers", action="store_true", help="skip the comparison with perf")
    parser.add_argument(
        "--perf", choices=["auto", "0", "1"], action="append",
        help="TICKPROF_PERF; may be repeated (default: auto and 0)",
    )
    args = parser.parse_args()
    tickprof = str(args.build.resolve() / "tools/tickprof")
    columns = [
        "Program", "Perf", "Whole, CPU", "Whole, wall", "Named", "CPU time", "No stack",
        "`[kernel]`",
        *([] if args.no_peers else [f"perf's top {TOP}", "Overlap"]), "Bytes a sample",
    ]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for server in [*SERVERS, *RUNTIMES]:
        if args.only and server.name not in args.only.split(","):
            continue
        if not server.is_installed():
            print(f"{server.name} is skipped: it is not installed", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            directory.chmod(0o777)
            peer = None if args.no_peers else with_perf(server, directory, args.seconds)
            for perf in dict.fromkeys(args.perf or ["auto", "0"]):
                cells = with_tickprof(tickprof, server, perf, directory, args.seconds, peer)
                print("| " + " | ".join([server.name, perf, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
