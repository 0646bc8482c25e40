"""tickprof annotate, on native stacks."""

import os
import re
import shutil

import pytest
import tprof
from support import HOSTS, built_with, unsanitized

pytestmark = [unsanitized, built_with("DW")]
TEXT = (HOSTS / "hot_lines.cc").read_text()


def line_of(remark):
    return next(n for n, line in enumerate(TEXT.splitlines(), 1) if line.endswith(f"// {remark}"))


def record(bench, *flags):
    (bench.path / "src").mkdir()
    shutil.copy2(HOSTS / "hot_lines.cc", bench.path / "src")
    bench.run("c++", "-O2", *flags, bench.path / "src/hot_lines.cc", "-o", "shop")
    bench.tool("record", "--", "./shop")


def shares(text):
    """Self, total and the mark of the hottest, by line."""
    rows = re.findall(r"^ *([\d.]+)% +([\d.]+)%  ([> ]) *(\d+)  ", text, re.M)
    return {int(line): (float(own), float(total), mark) for own, total, mark, line in rows}


def test_it_points_at_the_hot_line_of_every_instance_and_counts_recursion_once(bench):
    record(bench, "-g")
    done = bench.tool("annotate", "digest")
    assert "digest<unsigned int>" in done.stdout and "digest<unsigned long>" in done.stdout
    own, _, mark = shares(done.stdout)[line_of("hottest")]
    assert own > 75 and mark == ">"
    assert "// hottest" in done.stdout and "\t" not in done.stdout and "newer" not in done.stderr
    own, total, _ = shares(bench.tool("annotate", "digest_all").stdout)[line_of("recursion")]
    assert own < 5 and total == pytest.approx(100, abs=5)
    assert "could be shop::digest" in bench.tool("annotate", "dig", status=1).stderr
    assert "no function in the profile" in bench.tool("annotate", "absent", status=1).stderr


def test_moved_source_is_asked_for_and_changed_source_is_flagged_and_harmless(bench):
    record(bench, "-g")
    shutil.rmtree(bench.path / "src")
    done = bench.tool("annotate", "digest")
    assert "--source-path" in done.stderr
    assert re.search(rf"0x[0-9a-f]+ .* shop  hot_lines.cc:{line_of('hottest')}", done.stdout)
    moved = bench.path / "elsewhere/hot_lines.cc"
    moved.parent.mkdir()
    moved.write_bytes(TEXT.replace("// hottest", "\x1b[2J").replace("\n", "\r\n").encode())
    done = bench.tool("annotate", "digest", "--source-path", "elsewhere")
    assert "is newer than the profile" in done.stderr
    assert "\\x1b[2J\n" in done.stdout and "\x1b" not in done.stdout and "x0d" not in done.stdout
    moved.write_text("short\n")
    assert line_of("hottest") in shares(
        bench.tool("annotate", "digest", "--source-path", "elsewhere").stdout
    )
    moved.unlink()
    os.mkfifo(moved)
    assert "cannot read" in bench.tool("annotate", "digest", "--source-path", "elsewhere").stderr


def test_without_debug_information_it_gives_addresses_inside_the_function(bench):
    record(bench)
    done = bench.tool("annotate", "shop::digest<unsigned int>", "-n", 0)
    assert "build it with -g" in done.stderr
    symbols = bench.run("nm", "-S", "shop").stdout
    start, size = re.search(r"(\w+) (\w+) \w _ZN4shop6digestIj", symbols).groups()
    rows = re.findall(r"([\d.]+)% +(0x\w+) +\+(\w+)", done.stdout)
    assert sum(float(share) for share, _, _ in rows) == pytest.approx(100, abs=5)
    for _, address, offset in rows:
        assert int(address, 16) - int(start, 16) == int(offset, 16) < int(size, 16)


def test_an_explicit_frame_is_refused_with_the_remedy(bench):
    tprof.Writer().add("main;parse", times=10).save(bench.out / "shop.tprof")
    assert "TICKPROF_NATIVE=1" in bench.tool("annotate", "parse", status=1).stderr
