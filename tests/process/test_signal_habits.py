"""Under record, a host may treat our signal as one that nobody uses."""

import pytest
from support import HOST, unsanitized

pytestmark = unsanitized


def record(bench, scenario):
    bench.tool("record", "--perf", "0", "-o", bench.out, "--", HOST, scenario)


@pytest.mark.parametrize(
    "scenario",
    [
        "chains_to_the_former_handler", "takes_the_signal_from_a_c11_thread",
        "raw_child_ends_its_thread",
    ],
)
def test_the_host_sees_nothing_of_ours(bench, scenario):
    record(bench, scenario)


@pytest.mark.parametrize("scenario", ["saves_and_restores_the_handler", "jumps_out_of_a_mask"])
def test_sampling_goes_on_afterwards(bench, scenario):
    record(bench, scenario)
    stacks = bench.folded(clock="cpu")
    assert sum(ms for stack, ms in stacks.items() if "works_afterwards" in stack) > 150


def test_our_own_checks_of_the_handler_cost_no_samples(bench):
    record(bench, "keeps_its_timer")


def test_a_host_that_filters_its_own_calls_is_sent_no_signal(bench):
    record(bench, "filters_its_own_calls")
    assert any("filtering its own system calls" in text for text in bench.info()["notices"])
