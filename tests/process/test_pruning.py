"""The disk cap."""

import os
import time

import tprof


def test_the_disk_cap_removes_only_this_services_oldest_files(bench):
    profile = tprof.Writer().add("old").flush().data
    bench.out.mkdir()
    dead_process = bench.out / "host.20200101T000000Z.1.0000.tprof"
    kept = {
        "other.20200101T000000Z.1.0000.tprof": profile,
        "host.20200101T000000Z.2.0000.tprof": b"only named like a profile",
        "host.renamed-to-keep.tprof": profile,
    }
    for name, data in {dead_process.name: profile, **kept}.items():
        (bench.out / name).write_bytes(data)
        os.utime(bench.out / name, (0, time.time() - 1000))
    bench.host("many_flushes", DISK="8K")
    ours = [path for path in bench.files() if path.name not in kept]
    assert not dead_process.exists() and all((bench.out / name).exists() for name in kept)
    assert 4096 < sum(path.stat().st_size for path in ours) < 8192 + 512
    stacks = bench.folded(*ours)
    assert "round_149" in stacks and "round_0" not in stacks
