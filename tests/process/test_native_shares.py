"""Native sampling of awkward programs, as an ordinary user: the true shares, or the reason."""

import json
import math
import os
import re
import shutil
import time

import native_accuracy
import pytest
from support import AS_NOBODY, BUILD, HOST, MS, needs, no_tsan, unsanitized
from truth import parse_folded

pytestmark = no_tsan
CLOCK_MONOTONIC_COARSE = 6
SAMPLE_NS = max(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 10**9, MS)
LOOK_NS = 5 * MS
ALTERNATING = ("in_parse", "in_render", "in_store")


class User:
    """Runs copies of the programs, since the build may be closed to an ordinary user."""

    def __init__(self, bench):
        self.bench = bench
        self.identity = AS_NOBODY * (os.geteuid() == 0)
        native_accuracy.copy_build(BUILD, bench.path)
        shutil.copy(HOST, bench.path / "bin")
        bench.out.mkdir()
        bench.out.chmod(0o777)

    def start(self, *command, **settings):
        env = {"LD_LIBRARY_PATH": str(self.bench.path / "lib")}
        return self.bench.start(*self.identity, *command, env=env, **settings)

    def run(self, *command, **settings):
        return self.bench.finish(self.start(*command, **settings)).stdout

    def profile(self, *command, form="linked", under=(), **settings):
        if form == "record":
            return self.run(*under, "bin/tickprof", "record", "--", *command, **settings)
        return self.run(*under, *command, ON=1, NATIVE=1, HZ=1000, **settings)

    def host(self, *words, **options):
        told = self.profile("bin/host", *words, **options)
        return {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", told)}

    def workload(self, name, seconds, form="linked", **options):
        """Returns the nanoseconds that it measured, by function and then by clock."""
        program = "bin/plain_workload" if form == "record" else "bin/linked_workload"
        told = self.profile(program, name, seconds, 1, form=form, **options)
        return json.loads(told)["frames"]

    def must_be_allowed(self, *wrapper):
        if self.start(*wrapper, "true").wait() != 0:
            pytest.skip(f"{wrapper[0]} is not allowed")
        return wrapper

    def must_have_task_clock(self):
        said = self.run("bin/tickprof", "doctor")
        if not re.search(r"on the task clock, without signals +yes", said):
            pytest.skip("perf_event_open is not allowed")

    def time_in(self, function, clock="cpu"):
        text = self.bench.tool("export", "-f", "folded", "--clock", clock).stdout
        return 1000 * sum(
            us for frames, us in parse_folded(text)
            if any(frame.partition(".")[0] == function for frame in frames)
        )

    def unknown_share(self, *filters):
        info = self.bench.info(*filters)
        return sum(cause["cpu_ns"] for cause in info["unknown"].values()) / info["cpu_ns"]

    def assert_cpu_shares(self, truth, functions=ALTERNATING):
        """Within four deviations of the samples that so much CPU time should draw, and 2 points."""
        found = {name: self.time_in(name) for name in functions}
        whole_ns = sum(truth[name]["cpu"] for name in functions)
        assert sum(found.values()) == pytest.approx(whole_ns, rel=0.2)
        for name in functions:
            share = truth[name]["cpu"] / whole_ns
            noise = math.sqrt(share * (1 - share) * SAMPLE_NS / whole_ns)
            assert found[name] / sum(found.values()) == pytest.approx(share, abs=4 * noise + 0.02)


@pytest.fixture
def user(bench):
    return User(bench)


def test_kernel_time_lands_on_the_calling_function(user):
    truth = user.workload("kernel", 1.2)
    user.assert_cpu_shares(truth, ("in_kernel", "in_parse", "in_render"))
    assert user.unknown_share() < 0.05


def test_a_short_wait_after_a_long_one_has_its_wall_time(user):
    told = user.host("waits_long_then_briefly")
    # Each end of a wait falls between two looks, which adds a variance of a sixth of a look.
    slack_ns = 4.5 * math.sqrt(told["waits"] / 3) * LOOK_NS
    # Its own clock also counts waiting for a CPU afterwards.
    found_ns = user.time_in("waits_briefly", "wall")
    assert told["asked_ns"] - slack_ns < found_ns < told["measured_ns"] + slack_ns


@unsanitized
def test_sixty_four_busy_threads_are_sampled_from_their_start(user):
    user.host("crowds_cpus", 1500, form="record")
    assert user.time_in("spin_until_told") > 0.9 * user.bench.info()["cpu_ns"]
    assert user.unknown_share() < 0.05


def test_and_without_the_preloaded_form_once_they_have_been_found(user):
    user.host("crowds_cpus", 2500)
    assert user.unknown_share("--since", "+1500ms") < 0.05


def test_a_daemon_that_blocks_signals_is_sampled_on_the_task_clock(user):
    user.must_have_task_clock()
    user.assert_cpu_shares(user.workload("masked_daemon", 0.8))
    assert "task_clock" in user.bench.info()["cpu_method"]


def test_and_without_perf_events_the_report_says_why_not(user):
    user.workload("masked_daemon", 0.3, PERF=0)
    report = " ".join(user.bench.tool("report").stdout.split())
    assert "blocks our signal" in report and "TICKPROF_PERF=0 rules out the task clock" in report
    assert re.search(r"Unknown [\d.]+% of CPU time .*is \[unsampled\]", report)
    assert user.bench.info()["margin_points"]["cpu"] > 90


@unsanitized
@pytest.mark.parametrize("name", ["short_threads", "forks", "execs"])
def test_short_threads_and_processes_show_their_functions(user, name):
    user.assert_cpu_shares(user.workload(name, 1.5, "record"))
    assert user.unknown_share() < 0.05


@unsanitized
def test_an_alternate_stack_of_the_usual_size_keeps_its_timer(user):
    user.assert_cpu_shares(user.workload("altstack", 0.7, PERF=0))
    assert user.bench.info()["notices"] == []


@needs("prlimit")
@pytest.mark.parametrize("form", ["linked", pytest.param("record", marks=unsanitized)])
def test_idle_threads_leave_timers_to_a_busy_one_and_to_the_host(user, form):
    limit = ("prlimit", "--sigpending=256")
    told = user.host("busy_after_idle_threads", form=form, under=limit, PERF=0)
    assert told["left_to_others"] >= 256 * 7 / 8 - 4  # other processes' signals come and go
    assert user.time_in("stays_busy") > 600 * MS


@unsanitized
@needs("prlimit")
@pytest.mark.skipif(not os.path.exists("/proc/self/timers"), reason="timers cannot be listed")
def test_preloaded_a_new_thread_takes_the_timer_of_one_that_has_hardly_run(user):
    limit = ("prlimit", "--sigpending=256")
    told = user.host("starts_idle_threads_in_turn", form="record", under=limit, PERF=0)
    assert told["born_with_timers"] > 0.95 * told["threads"]


@needs("prlimit")
def test_our_rings_take_a_quarter_of_the_locked_memory_at_most(user):
    user.must_have_task_clock()
    limit = user.must_be_allowed("prlimit", f"--memlock={2**20}")
    assert 2**20 / 8 < user.host("wants_many_rings", under=limit)["ring_bytes"] <= 2**20 / 4
    assert any("RLIMIT_MEMLOCK" in notice for notice in user.bench.info()["notices"])


@unsanitized
@needs("unshare")
def test_a_pid_namespace_with_its_parents_proc_is_sampled(user):
    namespace = user.must_be_allowed("unshare", "--map-current-user", "--pid", "--fork")
    user.assert_cpu_shares(user.workload("pid_namespace", 0.7, under=namespace))
    assert user.time_in("main", "wall") > 500 * MS


@needs("chrt")
def test_a_pinned_real_time_host_is_sampled(user):
    user.identity = []
    pinned = user.must_be_allowed("chrt", "-f", 1, "taskset", "-c", max(os.sched_getaffinity(0)))
    user.host("busy_main_thread", under=pinned)
    assert user.time_in("stays_busy") > 300 * MS


@unsanitized
def test_a_program_that_blocks_only_sigurg_is_sampled_through_sigwinch(user):
    user.host("blocks_sigurg", form="record", PERF=0)
    assert user.time_in("stays_busy") > 300 * MS
    assert user.bench.info()["notices"] == []


def test_a_slow_flusher_invents_no_kernel_time(user):
    user.must_have_task_clock()
    user.host("slows_flusher", PERF=1, FLUSH="10ms")
    assert user.bench.info()["cpu_method"] == "perf_task_clock"
    assert user.time_in("[kernel]") < 60 * MS and user.time_in("stays_busy") > 1000 * MS


@unsanitized
def test_a_resumed_run_does_not_count_old_threads_again(user):
    told = user.host("resumes_beside_parked_threads", form="record", HZ=20)
    assert 0.3 * told["cpu_ns"] < user.bench.info()["cpu_ns"] < 1.1 * told["cpu_ns"]


@unsanitized
@needs("unshare")
def test_a_cloned_child_with_the_id_of_its_parent_exits_unharmed(user):
    inside = user.must_be_allowed("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
    preload = f"LD_PRELOAD={user.bench.path}/lib/libtickprof-preload.so"
    user.run(
        *inside, "env", preload, "TICKPROF=1", "TICKPROF_NATIVE=1", "bin/host",
        "clones_with_its_own_id",
    )
