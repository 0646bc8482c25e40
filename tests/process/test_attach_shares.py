"""Recording from outside, of programs whose shapes are hard on it: the true shares."""

import json
import os

import pytest
from support import BUILD, as_root, no_tsan, unsanitized

pytestmark = [no_tsan, unsanitized, as_root]


def record(bench, workload, seconds, *prefix):
    """Returns the nanoseconds that it measured, by function and then by clock."""
    program = BUILD / "tests/bench/plain_workload"
    told = bench.tool("record", "--outside", "--", *prefix, program, workload, seconds, 1).stdout
    return json.loads(told)["frames"]


def ms_in(bench, function, clock):
    return sum(ms for stack, ms in bench.folded(clock=clock).items() if f";{function}" in stack)


def assert_shares(bench, truth, functions, clock, slack):
    found = {name: ms_in(bench, name, clock) for name in functions}
    whole_ns = sum(truth[name][clock] for name in functions)
    assert sum(found.values()) == pytest.approx(whole_ns / 10**6, rel=0.3)
    for name in functions:
        share = truth[name][clock] / whole_ns
        assert found[name] / sum(found.values()) == pytest.approx(share, abs=slack), name


def test_threads_that_end_within_a_period_have_their_shares(bench):
    assert_shares(bench, record(bench, "brief", 1), ("in_parse", "in_render"), "cpu", 0.1)
    assert "sampled more often than --hz says" in " ".join(bench.info()["notices"])


def test_threads_that_wait_for_a_cpu_show_where(bench):
    truth = record(bench, "crowded", 1.5, "taskset", "-c", min(os.sched_getaffinity(0)))
    assert_shares(bench, truth, ("in_parse", "in_render", "in_store"), "wall", 0.15)
    assert bench.info()["runnable_share"] < 0.25


def test_a_wait_that_gets_few_looks_has_its_time_from_the_clocks(bench):
    truth = record(bench, "irregular", 3)
    assert_shares(bench, truth, ("in_parse", "in_render", "in_rest"), "wall", 0.1)


def test_the_period_is_shorter_than_a_round_cycle_however_much_that_is_delayed(bench):
    record(bench, "steady", 0.2)
    assert 970_000 < bench.info()["interval_ns"] < 990_000
