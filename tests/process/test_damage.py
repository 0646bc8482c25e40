"""Files from anywhere: cut, damaged, foreign, repacked or hostile."""

import gzip
import json
import os
import re

import pytest
import tprof
from support import HOST, TICKPROF


@pytest.fixture
def data():
    """Three chunks of 1, 2 and 4 ms, all in one stack."""
    writer = tprof.Writer()
    for ms in (1, 2, 4):
        writer.add("main;work", ms).flush()
    return writer.data


def read(bench, data):
    (bench.path / "file").write_bytes(data)
    done = bench.tool("info", "--json", "file")
    return json.loads(done.stdout)["samples"], done.stderr


def test_a_cut_file_gives_its_whole_chunks_and_the_offset(bench, data):
    last = list(tprof.chunks(data))[2]
    samples, warning = read(bench, data[:-5])
    assert samples == 3
    assert f"cut-off chunk at offset {last.offset}; {last.size - 5} bytes are lost" in warning


@pytest.mark.parametrize("place", [0, 9, 30, 60, 90])
def test_a_flipped_bit_costs_one_chunk(bench, data, place):
    middle = list(tprof.chunks(data))[1]
    damaged = bytearray(data)
    damaged[middle.offset + place] ^= 1
    samples, warning = read(bench, damaged)
    assert samples == 5 and f"offset {middle.offset}" in warning and "lost" in warning


def test_samples_outlive_the_chunk_that_named_them(bench, data):
    assert read(bench, bytes(20) + data[20:])[0] == 6
    assert bench.folded("file") == {"[unknown]": 6}


def test_a_cut_file_followed_by_another(bench, data):
    other = tprof.Writer(pid=2).add("other", 8).flush().data
    assert read(bench, data[:-30] + other)[0] == 3 + 8


def test_files_as_people_pass_them_round(bench, data):
    def other(pid):
        return tprof.Writer(pid=pid).add("other", 10).flush().data

    nested = bench.out / "a/b c"
    nested.mkdir(parents=True)
    (nested / "renamed.bin").write_bytes(data)
    (nested / "copy.tprof").write_bytes(data)
    (nested / "packed.tprof.gz").write_bytes(gzip.compress(other(2)) + gzip.compress(other(3)))
    (nested / "joined").write_bytes(other(4) + other(5))
    (nested / "notes.txt").write_text("hello")
    (nested / "notes.gz").write_bytes(gzip.compress(b"hello"))
    (nested / "loop").symlink_to(bench.out)
    os.mkfifo(nested / "pipe")
    done = bench.tool("info", "--json")
    assert json.loads(done.stdout)["samples"] == 47
    assert done.stderr.count("\n") == 1 and "count once" in done.stderr


@pytest.mark.parametrize("filter_", ["cat", "gzip"])
def test_standard_input(bench, data, filter_):
    (bench.path / "file").write_bytes(data)
    done = bench.run("sh", "-c", f"{filter_} <file | '{TICKPROF}' export -f folded -")
    assert done.stdout == "main;work 7000\n"


def test_other_kinds_and_newer_versions_are_named(bench):
    (bench.path / "new").write_bytes(tprof.chunk(b"", b"", version=2))
    assert "version 2 is newer" in bench.tool("report", "new", status=1).stderr
    for path in (HOST, __file__, "/dev/zero"):
        assert "not a tickprof profile" in bench.tool("report", path, status=1).stderr


@pytest.mark.parametrize(
    "definitions",
    [
        bytes(17 * 2**20),
        tprof.record(tprof.FUNCTION, 1, 0, "x" * 20000, "", 0),
        tprof.record(tprof.STACK, 1, 0, 9000, *[2] * 9000),
        tprof.record(tprof.STACK, 1, 0, 2**60),
        tprof.record(tprof.THREAD, 2**40, 1, "far"),
        tprof.record(tprof.LABELS, 1, 2**50),
    ],
    ids=["inflated", "name", "depth", "count", "id", "labels"],
)
def test_what_is_past_a_limit_is_refused_and_the_rest_read(bench, data, definitions):
    samples, warning = read(bench, tprof.chunk(definitions, b"", tables_id=9) + data)
    assert samples == 7 and re.search("limit|malformed", warning)


HOSTILE = b"a\x1b[2J\x07\r\n\xc2\x9b\xe2\x80\xae\xff\xed\xa0\x80</script>\"\\z"


def test_names_never_reach_a_terminal_as_controls(bench):
    bench.host("named", HOSTILE, SERVICE="\x1b]0;title")
    (bench.out / "\x1b[31m.tprof").write_text("junk")
    for words in (["report"], ["info"], ["info", "--json"], ["report", "--by=thread", "--tree"],
                  ["diff", bench.out, bench.out], ["flame", "-o", "-"],
                  *(["export", "-f", name] for name in ("folded", "jsonl", "trace", "speedscope"))):
        done = bench.tool(*words, text=False)
        text = (done.stdout + done.stderr).decode()
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert bench.info()["threads"][0]["name"] == "\x1b[31m\ufffd"
