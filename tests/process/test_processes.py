"""Fork, exec and the ways in which a process ends."""

import signal

import pytest
import tprof
from support import HOST, LIBRARIES, LINK, SANITIZER, no_tsan, unsanitized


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


@unsanitized
def test_a_push_in_a_vfork_child_takes_no_threads_lane(bench):
    bench.host("vforks")
    assert {"root", "after_vfork"} <= bench.folded().keys()


def test_children_can_be_left_out(bench):
    child = bench.host("forks", CHILDREN=0)["child"]
    (parent,) = frames_by_process(bench)
    assert parent != child and all(f".{parent}." in file.name for file in bench.files())


@no_tsan
def test_a_daemon_writes_to_the_directory_that_it_started_in(bench):
    daemon = bench.host("daemon")["daemon"]
    frames = frames_by_process(bench)[daemon]
    assert "daemon" in frames and "launcher" not in frames


@unsanitized
def test_a_thousand_forks_during_heavy_flushing(each_mode):
    each_mode.host("fork_storm", FLUSH="10ms", quiet=False)
    info = each_mode.info()
    assert info["warnings"] == 0 and len(info["processes"]) > 10
    assert {"load", "storm_child"} <= each_mode.frames()


@unsanitized
def test_workers_that_scrub_and_drop_everything_have_their_own_files(each_mode):
    each_mode.out.mkdir()
    each_mode.out.chmod(0o1777)
    each_mode.host("-c", f"'{HOST}' prefork; true", program="sh")
    roles = [names & {"master", "worker"} for names in frames_by_process(each_mode).values()]
    assert sorted(map(sorted, roles)) == [["master"], ["worker"], ["worker"]]


@unsanitized
def test_exec_leaves_no_signal_mask_or_descriptor_behind(each_mode):
    each_mode.host("exec_loop", 2000, HZ=10000, SIGNAL="PROF")


@no_tsan
def test_the_process_ends_with_its_own_last_thread(each_mode):
    assert each_mode.host("main_leaves", FLUSH="1h")["buffered"] == 1
    assert "survivor" in each_mode.frames()


def test_frames_in_constructors_destructors_and_exit_handlers(each_mode):
    each_mode.host("exit_race", env={"PUSH_EARLY": "1"}, quiet=False)
    assert {"constructor", "tls_destructor", "exit_handler", "load"} <= each_mode.frames()


@unsanitized
def test_unshare_works_while_suspended_or_delayed_or_off(each_mode):
    each_mode.host("unshares", ON=0)
    each_mode.host("unshares", "suspend", OUT="suspended")
    each_mode.host("unshares", DELAY="500ms")
    assert "afterwards" in each_mode.frames("suspended") & each_mode.frames()
    assert "early" not in each_mode.frames()


@unsanitized
def test_suspending_in_the_middle_of_a_fork_does_not_time_out(bench):
    bench.host(program=bench.compile("early", "early_handler.c", *LINK), CONTROL=1)


@unsanitized
def test_a_new_child_has_no_thread_of_ours(bench):
    bench.host("unshares", "child")


@unsanitized
@pytest.mark.parametrize("linking", [LINK, [LIBRARIES / "libtickprof.a", "-lz"]], ids=["so", "a"])
def test_a_plugin_brings_the_library_and_takes_it_away(each_mode, linking):
    loader = each_mode.compile("loader", "loader.c")
    plugin = each_mode.compile("a.so", "plugin.c", "-shared", "-fPIC", *linking)
    each_mode.host(plugin, program=loader)
    assert "plugin_frame" in each_mode.frames()


@unsanitized
def test_a_second_copy_stays_off_and_says_so(bench):
    plugins = [
        bench.compile("a.so", "plugin.c", "-shared", "-fPIC", LIBRARIES / "libtickprof.a", "-lz"),
        bench.compile("b.so", "plugin.c", "-shared", "-fPIC", *LINK),
    ]
    done = bench.run(bench.compile("loader", "loader.c"), *plugins)
    assert done.stdout.split() == ["0", "-17"] and "another copy" in done.stderr
    assert len(bench.files()) == 1


@pytest.mark.parametrize("death", ["exit", "abort", "SIGKILL", "SIGTERM"])
def test_what_was_flushed_survives_any_death(each_mode, death):
    if death == "abort" and SANITIZER:
        pytest.skip("the sanitizer reports an abort")
    host = each_mode.start(HOST, "dies", death, ON=1, HZ=1000, FLUSH="50ms", **each_mode.mode)
    flushed = int(host.stdout.readline().split()[1])
    assert each_mode.info()["samples"] >= flushed
    if death.startswith("SIG"):
        host.send_signal(signal.Signals[death])
    each_mode.finish(host, {"exit": 9, "abort": -6, "SIGKILL": -9, "SIGTERM": -15}[death])
    assert each_mode.info()["samples"] >= flushed and "early" in each_mode.frames()
