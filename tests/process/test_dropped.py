"""While the flusher is held up, samples of explicit frames are dropped but their time is not."""

import pytest
from support import MS, no_tsan, unsanitized

pytestmark = no_tsan
TICKS_A_MS = 10


def assert_lost_ticks_are_counted(bench):
    dropped = bench.info("saved")["losses"]["buffer_full"]
    assert dropped > 0 and bench.folded("saved")["[lost]"] == pytest.approx(dropped / TICKS_A_MS)


@unsanitized
def test_threads_that_end_with_a_full_ring_keep_their_time(bench):
    truth = bench.host("threads_end_with_a_full_ring", ON=0)["brief_cpu_ns"] / MS
    for clock in ("cpu", "wall"):
        found = bench.folded("saved", clock=clock)
        assert found["[lost]"] > truth / 2
        assert found["[lost]"] + found["brief"] > 0.95 * truth
    cpu = bench.folded("saved", clock="cpu")
    assert cpu["[lost]"] + cpu["brief"] < 1.25 * truth
    assert_lost_ticks_are_counted(bench)


def test_the_cpu_time_of_dropped_samples_is_not_given_to_those_that_were_kept(bench):
    told = bench.host("thread_overflows_its_ring", ON=0)
    cpu = bench.folded("saved", clock="cpu")
    assert "dropped" not in cpu and cpu["[lost]"] > told["dropped_cpu_ns"] / MS
    assert cpu["[lost]"] + cpu["filling"] == pytest.approx(told["cpu_ns"] / MS, rel=0.05)
    assert_lost_ticks_are_counted(bench)
