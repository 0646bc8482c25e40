"""Our reader of unwind tables: against readelf on real libraries, and on unusual frames."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import SOURCE, needs, unsanitized

pytestmark = unsanitized
READER = [SOURCE / f"lib/unwind/{name}.c" for name in ("cursor", "fde", "fde_index", "cfa_program")]
REGISTERS = {
    "x86_64": "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split(),
    "aarch64": [f"x{number}" for number in range(31)] + ["sp", "pc"],
}
SHAPES = [
    "frame_in_rax", "frame_in_r11;counts", "frame_in_r12;overwrites_r12", "frame_behind_index",
    "return_in_register", "like_a_plt_entry",
]


def parse_rows(lines, names, return_column):
    """One entry's rows, as pairs of an address and the text that cfi_rows prints."""
    headings = [names[return_column] if name == "ra" else name for name in lines[0].split()[2:]]
    for line in lines[1:]:
        address, cfa, *cells = re.sub(r" \(\w+\)", "", line).split()
        cfa = re.sub(r"^\w+(?=[+-])", lambda base: f"r{names.index(base[0])}", cfa)
        columns = dict(zip(headings, ("u" if cell == "s" else cell for cell in cells)))
        yield int(address, 16), " ".join([cfa] + [columns.get(name, "u") for name in names])


def expected_rows(dump, names):
    """By address: the first and last of each row, and the first after each function."""
    cies, expected = {}, {}
    for entry in dump.split("\n\n"):
        head, *lines = entry.strip().splitlines() or [""]
        if cie := re.match(r"(\w+) \w+ \w+ CIE .* ra=(\d+)", head):
            column = int(cie[2])
            cies[cie[1]] = column, list(parse_rows(lines, names, column)) if lines else []
        elif fde := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", head):
            column, initial = cies[fde[1]]
            start, end = int(fde[2], 16), int(fde[3], 16)
            rows = list(parse_rows(lines, names, column)) if lines else [(start, initial[-1][1])]
            for (first, text), (after, _) in zip(rows, rows[1:] + [(end, "")]):
                if first < min(after, end):
                    expected[first] = expected[min(after, end) - 1] = text
            expected.setdefault(end, "none")
    return expected


@needs("readelf")
@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "python3"])
def test_every_row_agrees_with_readelf(bench, name):
    found = bench.run("cc", f"-print-file-name={name}").stdout.strip()
    path = Path(sys.executable if name == "python3" else found)
    if not path.is_absolute():
        pytest.skip(f"needs {name}")
    program = bench.compile("rows", "cfi_rows.c", "-D_GNU_SOURCE", f"-I{SOURCE}/lib", *READER)
    dump = bench.run("readelf", "--debug-dump=frames-interp,no-follow-links", path).stdout
    expected = expected_rows(dump, REGISTERS[platform.machine()])
    ours = subprocess.run(
        [program, path], input="".join(f"{address:x}\n" for address in expected),
        capture_output=True, text=True, check=True, timeout=60,
    ).stdout.splitlines()
    assert len(ours) == len(expected) > 0
    wrong = [(hex(at), row, our) for (at, row), our in zip(expected.items(), ours) if row != our]
    assert wrong[:5] == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is for x86-64")
def test_stacks_are_whole_through_unusual_frames(native):
    program = native.compile("shapes", "cfi_shapes.c")
    native.tool("record", "--hz", 1000, "-o", "out", "--", program, **native.mode)
    stacks = native.folded("--no-debug-info", "out", clock="cpu")
    # The kernel's own samples start at the stack pointer.
    has_red_zone = native.info("out")["cpu_method"] == "cpu_timers"
    for shape in SHAPES + ["frame_in_red_zone"] * has_red_zone:
        through = [stack for stack in stacks if shape.split(";")[-1] in stack.split(";")]
        assert through, shape
        for stack in through:
            assert re.fullmatch(rf"_start;.*;main;{shape}(;\[kernel\])?", stack)
