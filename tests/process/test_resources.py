"""A host that takes descriptors, directories, privileges or memory away."""

import os
import shutil

import pytest
from support import (
    AS_NOBODY, BUILD, FIXTURES, HOST, LIBRARIES, LINK, SANITIZER, SOURCE, as_root,
    no_tsan, unsanitized,
)

FAULTS = BUILD / "tests/hosts/faults"


def under_filter(bench, action, calls, *words, **settings):
    numbers = bench.host("call_numbers", ON=0)
    rule = f"{action}:" + ",".join(str(numbers[call]) for call in calls)
    return bench.host("filtered", rule, "env", "TICKPROF=1", HOST, *words, ON=0, **settings)


@no_tsan
def test_the_hosts_new_descriptors_are_left_alone(each_mode):
    each_mode.host("closes_descriptors")
    assert {"before", "after"} <= each_mode.frames()


@unsanitized
def test_the_same_without_a_table_of_our_own(bench):
    under_filter(bench, "errno", ["close_range"], "closes_descriptors", FLUSH="1h", HZ=10)
    assert bench.info()["warnings"] == 0


def test_we_keep_no_copy_of_the_hosts_descriptors(each_mode):
    each_mode.host("closes_pipe", ON=0)


@as_root
@no_tsan
def test_data_keeps_coming_in_a_jail_without_privileges(each_mode):
    each_mode.host("drops_privileges", ROTATE_AGE="100ms", LOG="log")
    (message,) = (each_mode.path / "log").read_text().splitlines()
    assert "Permission denied; the current file goes on" in message
    assert each_mode.info()["dropped_samples"] == 0
    assert sum(ms for stack, ms in each_mode.folded().items() if "jailed" in stack) > 100


@as_root
@unsanitized
def test_a_set_uid_program_ignores_the_environment(bench):
    program = bench.compile(
        "hello", SOURCE / "samples/hello.c", LIBRARIES / "libtickprof.a", "-lz"
    )
    program.chmod(0o4755)
    if os.statvfs(bench.path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    assert not bench.run(*AS_NOBODY, program, ON=1, HZ="bad").stderr
    assert not bench.out.exists()


@unsanitized
@pytest.mark.parametrize("action", ["kill", "errno"])
def test_a_seccomp_filter_is_not_provoked(each_mode, action):
    risky = ["perf_event_open", "sched_setattr", "sched_getattr", "process_vm_readv"]
    # PERF=1 tells us to try regardless.
    settings = {"PERF": "auto"} if each_mode.mode.get("PERF") else {}
    under_filter(each_mode, action, risky, "simple", **settings)
    info = each_mode.info()
    assert {"busy", "idle"} <= each_mode.frames() and "perf" not in info["cpu_method"]
    assert info["losses"]["unwind"] < info["samples"] / 20


@unsanitized
def test_nor_for_threads_that_no_timer_can_serve(bench):
    told = under_filter(bench, "kill", ["perf_event_open"], "wants_many_rings", NATIVE=1)
    assert told["ring_bytes"] == 0
    assert any("a seccomp filter may forbid" in notice for notice in bench.info()["notices"])


@unsanitized
def test_demanding_perf_where_it_is_denied_is_reported(bench):
    under_filter(bench, "errno", ["perf_event_open"], "median", PERF=1)
    (notice,) = bench.info()["notices"]
    assert "perf_event_open failed: Operation not permitted" in notice


@unsanitized
def test_an_allocator_with_frames_is_not_entered_twice(each_mode):
    each_mode.host(program=each_mode.compile("own", "own_malloc.c", "-fno-builtin", *LINK))
    assert "malloc" in each_mode.frames() and len(each_mode.info()["processes"]) == 2


@unsanitized
def test_a_collector_sees_its_thread_end_though_the_host_has_many_keys(bench):
    bench.run(bench.compile("keys", "many_keys.c", *LINK))


@unsanitized
@pytest.mark.parametrize("resource", ["descriptors", "file-size"])
def test_output_resumes_after_a_limit_and_the_loss_is_counted(each_mode, resource):
    told = each_mode.host("runs_out", resource, FLUSH="1h", quiet=False)
    assert told["stderr"].count("cannot write") == 1
    assert each_mode.info()["dropped_samples"] == told["dropped"]
    assert told["dropped"] > 0
    assert "recovered" in each_mode.frames()


@unsanitized
def test_sampling_goes_on_without_memory(bench):
    bench.host("out_of_memory")
    assert "without_memory" in bench.frames() and bench.info()["losses"]["thread"] == 1


@no_tsan
def test_each_failing_call_is_an_error_or_a_loss(each_mode):
    told = each_mode.host(
        "profiler", program=FAULTS, ON=0, HZ=2000, DISK="64K", quiet=False,
        env={"MALLOC_ARENA_MAX": "1"},
    )
    assert told["failures"] > 50
    assert SANITIZER or told["growth_kib"] < 1024
    assert each_mode.info()["warnings"] == 0


def test_each_failing_allocation_of_the_reader_is_an_error(bench):
    shutil.copytree(FIXTURES, bench.out)
    assert bench.host("reader", bench.out, program=FAULTS, ON=0)["failures"] > 10
