"""The host's signals and threads."""

import pytest
from support import SANITIZER, no_tsan, unsanitized


def test_short_sleeps_are_never_interrupted(each_mode):
    each_mode.host("short_sleeps", HZ=10000)
    assert "burst" in each_mode.frames(clock="cpu")


def test_every_signal_reaches_the_hosts_signalfd(bench):
    bench.host("reads_signals")


def test_a_thread_that_blocks_our_signal_is_sent_none_and_reported(native):
    told = native.host("reads_signals", "then start", ON=0, LOG="stderr", quiet=False)
    assert told["stderr"].count("blocks our signal") == 1
    assert sum(native.folded(clock="cpu").values()) > 390


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_hosts_sigprof_handler_keeps_working(native, when):
    told = native.host("owns_sigprof", when, ON=0, SIGNAL="SIGPROF", LOG="stderr", quiet=False)
    assert told["stderr"].count("set TICKPROF_SIGNAL") == 1


def test_by_default_sigprof_is_no_concern_of_ours(native):
    native.host("owns_sigprof", "before", ON=0)
    assert "with_handler" in native.frames(clock="cpu")


def test_thousands_of_starts_and_stops_leak_nothing(each_mode):
    """Native runs are slower to start, and what they could leak is whole pages."""
    rounds = 200 if SANITIZER else 2000 if each_mode.mode else 10000
    told = each_mode.host("restarts", rounds, ON=0, SIGNAL="PROF")
    assert told["descriptors"] == 3 and (SANITIZER or told["growth_kib"] < 1024)


@unsanitized
@pytest.mark.parametrize("scenario, notice", [
    ("small_stack", "too small a stack"), ("small_alternate_stack", "too small an alternate stack"),
])
def test_small_stacks_do_not_overflow(each_mode, scenario, notice):
    told = each_mode.host(scenario, LOG="stderr", quiet=False)
    assert (notice in told["stderr"]) == bool(each_mode.mode)


@unsanitized
def test_push_pop_and_flush_are_no_cancellation_points(each_mode):
    each_mode.host("cancels", quiet=False)


def test_errno_and_floating_point_state_are_unchanged(each_mode):
    each_mode.host("keeps_registers", ON=0)


def test_short_threads_leave_memory_flat(each_mode):
    told = each_mode.host("short_threads", 2000 if SANITIZER else 100000, quiet=False, HZ=100)
    # Native mode's queue may grow to 8 MiB, a part in each quarter.
    assert SANITIZER or told["least_growth_kib"] < (2500 if each_mode.mode else 512)


@no_tsan
def test_parked_threads_are_seen_and_never_woken(each_mode):
    assert each_mode.host("parks_threads", FLUSH="100ms", HZ=100, quiet=False)["woken"] == 0
    assert len(each_mode.info()["threads"]) > 1000 and "parked" in each_mode.frames()


@no_tsan
@pytest.mark.parametrize("leaving", ["", "by siglongjmp"])
def test_frames_in_a_signal_handler_leave_the_stack_intact(each_mode, leaving):
    each_mode.host("pushes_in_handler", leaving, HZ=10000)
    assert any("root" in stack and "afterwards" in stack for stack in each_mode.folded())
