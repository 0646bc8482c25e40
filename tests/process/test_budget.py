"""TICKPROF_BUDGET: rates fall and rise, the profile says so, and its shares stay right.

No machine samples 10,000 times a second within these budgets, so no test depends on a speed."""

import json

import pytest
import tprof
from support import BUILD, FIXTURES, HOST, MS, unsanitized, wait_until
from truth import parse_folded

WORKLOAD = BUILD / "tests/bench/workload"


def strides(bench):
    """Of wall time, in the order of the timing records."""
    data = b"".join(path.read_bytes() for path in bench.files())
    return [timing.wall_stride for timing in tprof.timings(data)]


@unsanitized
def test_shares_and_totals_stay_right_while_rates_are_held_back(each_mode):
    program = WORKLOAD.with_name("linked_workload") if each_mode.mode else WORKLOAD
    # An explicit sample takes under a microsecond, and the first burst must be spent as well.
    ppm, budget = (5000, "0.5%") if each_mode.mode else (1000, "0.1%")
    told = each_mode.run(program, "steady", 4, 1, ON=1, HZ=10000, BUDGET=budget, **each_mode.mode)
    truth = json.loads(told.stdout)["frames"]
    info = each_mode.info()
    assert info["held_back_ns"] > 0 and info["cost_in_host_ns"] > 0 and info["budget_ppm"] == ppm
    assert max(strides(each_mode)) > 1
    for clock in ("cpu", "wall"):
        stacks = parse_folded(each_mode.tool("export", "-f", "folded", "--clock", clock).stdout)
        whole_us = sum(us for _, us in stacks)
        for name in ("in_parse", "in_render", "in_store"):
            found_us = sum(us for frames, us in stacks if name in ";".join(frames))
            error = 100 * abs(found_us - truth[name][clock] / 1000) / whole_us
            assert error < 2 * info["margin_points"][clock] + 1
    assert info["cpu_ns"] == pytest.approx(sum(f["cpu"] for f in truth.values()), rel=0.05)
    said = " ".join(each_mode.tool("report").stdout.split())
    assert "in the program's" in said and f"the budget is {budget}" in said
    assert "to keep to TICKPROF_BUDGET: the interval grew to" in said


@unsanitized
def test_rates_rise_again_once_the_host_is_quiet(each_mode):
    host = each_mode.start(
        HOST, "wakes_until_told", ON=1, HZ=1000, BUDGET="0.3%", FLUSH="500ms", stdin=-1,
        **each_mode.mode,
    )
    wait_until(lambda: max(strides(each_mode), default=1) > 1, "rates to fall")
    print(file=host.stdin, flush=True)
    wait_until(lambda: strides(each_mode)[-1] < max(strides(each_mode)), "rates to rise")
    each_mode.finish(host)


@pytest.mark.parametrize("settings, ppm", [
    ({}, 10000), ({"HZ": 100}, None), ({"HZ": 100, "BUDGET": " 2.5 %"}, 25000),
    ({"BUDGET": "None"}, None),
])
def test_a_rate_that_is_asked_for_lifts_only_the_default_budget(bench, settings, ppm):
    bench.run(WORKLOAD, "steady", 0.1, 1, ON=1, **settings)
    assert bench.info()["budget_ppm"] == ppm


def test_a_bare_number_is_refused_as_ambiguous(bench):
    said = bench.run(WORKLOAD, "steady", 0.1, 1, ON=1, BUDGET="0.02").stderr
    assert 'TICKPROF_BUDGET="0.02" is not valid' in said and "using 1%" in said


def test_margins_follow_the_strides_of_each_chunk(bench):
    def margin(stride):
        timing = (10 * MS, 0, 4, 50 * MS, 10000, 1, stride)
        tprof.Writer(timing=timing).add("main;work", wall=10, count=1, times=2000).save(
            bench.out / "shop.tprof"
        )
        return bench.info()["margin_points"]["wall"]

    assert margin(16) == pytest.approx(4 * margin(1), rel=0.01)


def test_an_older_file_claims_no_cost_in_the_program(bench):
    assert "in the program's" not in bench.tool("info", FIXTURES / "version-1.tprof").stdout
