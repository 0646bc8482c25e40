"""The disk cap, and the empty files of writers that are gone."""

import fcntl
import os
import time

import pytest
import tprof
from support import HOST, SOURCE, needs, unsanitized

BLOCK = 4096
PROFILE = tprof.Writer().add("old").flush().data


def old_files(bench, count, data=PROFILE):
    """The oldest comes first, and has the highest process ID."""
    bench.out.mkdir(exist_ok=True)
    paths = [bench.out / f"host.20200101T000000Z.{count - n}.0000.tprof" for n in range(count)]
    for number, path in enumerate(paths):
        path.write_bytes(data)
        os.utime(path, (0, 1_000_000 + number))
    return paths


def disk_use(paths):
    return sum(max(path.stat().st_blocks * 512, BLOCK) for path in paths)


def count_stats(bench, *command, **settings):
    bench.host("-fqq", "-otrace", "-etrace=newfstatat", *command, program="strace", **settings)
    return (bench.path / "trace").read_text().count('.tprof"')


def test_the_disk_cap_removes_only_this_services_oldest_files(bench):
    bench.out.mkdir()
    dead_process = bench.out / "host.20200101T000000Z.1.0000.tprof"
    kept = {
        "other.20200101T000000Z.1.0000.tprof": PROFILE,
        "host.20200101T000000Z.2.0000.tprof": b"only named like a profile",
        "host.renamed-to-keep.tprof": PROFILE,
    }
    for name, data in {dead_process.name: PROFILE, **kept}.items():
        (bench.out / name).write_bytes(data)
        os.utime(bench.out / name, (0, time.time() - 1000))
    bench.host("many_flushes", DISK="24K", ROTATE_SIZE="4K")
    ours = [path for path in bench.files() if path.name not in kept]
    assert not dead_process.exists() and all((bench.out / name).exists() for name in kept)
    assert 8192 < disk_use(ours) <= 24 * 1024
    stacks = bench.folded(*ours)
    assert "round_149" in stacks and "round_0" not in stacks


@pytest.mark.parametrize("count", [40, 3000])
def test_the_cap_counts_blocks_and_keeps_the_newest(bench, count):
    paths = old_files(bench, count)
    bench.host("simple", DISK="128K")
    left = [path for path in paths if path.exists()]
    assert 64 * 1024 < disk_use(bench.files()) <= 128 * 1024 and left == paths[-len(left):]


def test_locked_files_do_not_keep_newer_ones_from_being_pruned(bench):
    paths = old_files(bench, 300)
    held = [path.open() for path in paths[:200]]
    for file in held:
        fcntl.flock(file, fcntl.LOCK_EX)
    bench.host("simple", DISK="64K")
    assert [path for path in paths if path.exists()] == paths[:200]


def test_an_empty_file_is_pruned_unless_it_is_locked_or_new(bench):
    abandoned, locked, new = old_files(bench, 3, b"")
    new.touch()
    with locked.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        bench.host("simple", DISK="4K")
    assert (abandoned.exists(), locked.exists(), new.exists()) == (False, True, True)


def test_a_large_directory_is_pruned_as_files_grow(bench):
    # Too large to be scanned for each file. Each of some ten new blocks draws a scan at 85%.
    paths = old_files(bench, 400)
    bench.host("many_flushes", DISK="600K", ROTATE_SIZE="4K")
    assert not paths[0].exists() and disk_use(bench.files()) <= 620 * 1024


@unsanitized
@needs("strace")
def test_many_files_are_pruned_in_a_few_passes(bench):
    old_files(bench, 3000)
    assert 3000 <= count_stats(bench, HOST, "simple", DISK="128K") < 3 * 3000


@unsanitized
@needs("strace")
@pytest.mark.parametrize("cap, files", [("1000T", 1000), ("1000000T", 10)])
def test_a_process_far_from_the_cap_looks_at_no_file(bench, cap, files):
    old_files(bench, files)
    assert count_stats(bench, HOST, "simple", DISK=cap) == 0


@unsanitized
def test_pruning_goes_on_when_no_memory_can_be_mapped(bench):
    paths = old_files(bench, 400)
    program = bench.compile(
        "prune", "prune_without_memory.c", "-D_GNU_SOURCE", f"-I{SOURCE}/lib", "-Wl,--wrap=mmap",
        *(SOURCE / "lib" / name for name in ("sink/prune.c", "sink/files.c", "os/sys.c")),
    )
    assert int(bench.run(program, bench.out, 10 * BLOCK).stdout) > 0
    assert set(bench.files()) == set(paths[-10:])


@pytest.mark.parametrize("named", [False, True])
def test_an_empty_file_is_a_loss_once_its_writer_is_gone(bench, named):
    whole, empty = old_files(bench, 2)
    empty.write_bytes(b"")
    paths = [whole, empty] if named else [bench.out]
    with empty.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert bench.info(*paths)["warnings"] == 0
    assert bench.info(*paths)["warnings"] == 1
    assert f"{empty}: empty, and its writer is gone" in bench.tool("report", *paths).stderr
