"""Short runs of the accuracy benchmark, with explicit frames."""

import math
import os

import pytest
import truth
from support import BUILD, TICKPROF, unsanitized

pytestmark = unsanitized
# The part of the time that a workload is on a CPU, where that is not most of it.
BUSY = {"periodic": 0.16, "irregular": 0.17, "sleepy": 0.04}


def measure(workload, *words, seconds, prefix=(), **settings):
    command = [*prefix, BUILD / "tests/bench/workload", workload, str(seconds), "7", *words]
    return truth.measure(TICKPROF, command, {f"TICKPROF_{k}": v for k, v in settings.items()})


def test_ten_thousand_samples_give_shares_within_two_and_a_half_points():
    outcome = measure("steady", seconds=2.6, HZ="4000")
    (tid,) = outcome.truth.thread_cpu_ns
    (worker,) = [thread for thread in outcome.info["threads"] if thread["tid"] == tid]
    assert worker["samples"] >= 10_000
    assert outcome.total_error("wall") < 2.5 and outcome.total_error("cpu") < 2.5
    assert outcome.shares["wall"].get("in_empty", 0) < 0.5
    assert worker["wall_ns"] == pytest.approx(2.6e9, rel=0.02)


def noise(samples):
    """Four standard deviations of a share of a half, in points."""
    return 4 * 50 / math.sqrt(samples)


def assert_is_accurate(outcome, workload, ticks, bias):
    """If the machine holds the flusher up, the time that is marked as lost is no error."""
    lost = {clock: outcome.shares[clock].get("[lost]", 0) for clock in ("cpu", "wall")}
    assert max(lost.values()) < 40
    assert outcome.error("wall") < bias + noise(ticks) + lost["wall"]
    assert outcome.error("cpu") < bias + noise(ticks * BUSY.get(workload, 1)) + lost["cpu"]
    assert outcome.thread_error() < 5 + lost["cpu"]


@pytest.mark.parametrize(
    "workload", ["periodic", "irregular", "sleepy", "syscalls", "contention", "crowded", "brief"]
)
def test_shares_of_threads_that_keep_time(workload):
    assert_is_accurate(measure(workload, seconds=2, HZ="4000"), workload, 8000, bias=1.5)


@pytest.mark.parametrize("perf", ["0", "auto"])
@pytest.mark.parametrize("workload", ["periodic", "unequal"])
def test_shares_of_threads_that_rely_on_the_timer(workload, perf):
    outcome = measure(workload, "dense", seconds=3, HZ="2000", PERF=perf)
    assert_is_accurate(outcome, workload, 6000, bias=4)
    assert perf != "0" or outcome.info["cpu_method"] == "clocks"


def test_a_tick_that_preempts_a_brief_thread_keeps_its_weight():
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    outcome = measure("brief", "dense", seconds=3, prefix=one_cpu, PERF="1")
    assert_is_accurate(outcome, "brief", 3000, bias=1.5)
