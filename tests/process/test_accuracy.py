"""Short runs of the accuracy benchmark, with margins that a noisy machine keeps."""

import pytest
import truth
from support import BUILD, TICKPROF, unsanitized

pytestmark = unsanitized


def measure(workload, *words, seconds=1.5, **settings):
    command = [BUILD / "tests/bench/workload", workload, str(seconds), "7", *words]
    return truth.measure(TICKPROF, command, {f"TICKPROF_{k}": v for k, v in settings.items()})


def test_ten_thousand_samples_give_shares_within_two_and_a_half_points():
    outcome = measure("steady", seconds=2.6, HZ="4000")
    (tid,) = outcome.truth.thread_cpu_ns
    (worker,) = [thread for thread in outcome.info["threads"] if thread["tid"] == tid]
    assert worker["samples"] >= 10_000
    assert outcome.total_error("wall") < 2.5 and outcome.total_error("cpu") < 2.5
    assert outcome.shares["wall"].get("in_empty", 0) < 0.5
    assert worker["wall_ns"] == pytest.approx(2.6e9, rel=0.02)


@pytest.mark.parametrize(
    "workload", ["periodic", "irregular", "sleepy", "syscalls", "contention", "crowded", "brief"]
)
def test_shares_of_threads_that_keep_time(workload):
    outcome = measure(workload, HZ="2000")
    assert outcome.error("wall") < 7 and outcome.error("cpu") < 15
    assert outcome.thread_error() < 5


@pytest.mark.parametrize("perf", ["0", "auto"])
@pytest.mark.parametrize("workload", ["periodic", "unequal"])
def test_shares_of_threads_that_rely_on_the_timer(workload, perf):
    outcome = measure(workload, "dense", seconds=2, PERF=perf)
    assert outcome.error("wall") < 10 and outcome.error("cpu") < 30
    assert outcome.thread_error() < 5
    assert perf != "0" or outcome.info["cpu_method"] == "clocks"
