"""Fork, exec and the ways in which a process ends."""

import tprof
from support import no_tsan


def frames_by_process(bench):
    found = {}
    for path in bench.files():
        samples = tprof.samples(path)
        assert len({sample.pid for sample in samples}) <= 1
        for sample in samples:
            found.setdefault(sample.pid, set()).update(sample.stack)
    return found


@no_tsan
def test_a_forked_child_has_files_of_its_own(bench):
    child = bench.host("forks")["child"]
    frames = frames_by_process(bench)
    assert frames.pop(child) - {"[no frame]", "[unsampled]"} == {"root", "in_child"}
    (parent,) = frames.values()
    assert {"before_fork", "after_fork"} <= parent and "in_child" not in parent
    assert 55 < bench.folded(clock="cpu")["root;in_child"] < 70


def test_children_can_be_left_out(bench):
    child = bench.host("forks", CHILDREN=0)["child"]
    assert len(frames_by_process(bench).keys() - {child}) == len(bench.files()) == 1


@no_tsan
def test_a_daemon_writes_to_the_directory_that_it_started_in(bench):
    daemon = bench.host("daemon")["daemon"]
    frames = frames_by_process(bench)[daemon]
    assert "daemon" in frames and "launcher" not in frames
