"""What belongs to the host: its standard error and its limits. And where notices go instead."""

import os
import re
import socket
import subprocess

import pytest
import tprof
from support import HOST, LINK, SOURCE, unsanitized, wait_until

BLOCKED = "blocks our signal"
TIMERS = {"NATIVE": 1, "PERF": 0}


@pytest.mark.parametrize("log", ["", "stderr"])
@pytest.mark.parametrize("out", ["tickprof-data", "/dev/null/nowhere", "unix:nowhere"])
def test_a_file_that_took_descriptor_2_gets_nothing(each_mode, out, log):
    assert each_mode.host("reuses_stderr", OUT=out, LOG=log, quiet=False)["data_bytes"] == 0


@unsanitized
def test_a_notice_is_in_every_file_and_not_on_stderr(bench):
    bench.host("blocks_signals", ROTATE_AGE="100ms", **TIMERS)
    assert len(bench.files()) >= 4
    for paths in ([], bench.files()[-1:], bench.files()[-2:-1]):
        (notice,) = bench.info(*paths)["notices"]
        assert BLOCKED in notice
    assert BLOCKED in " ".join(bench.tool("report").stdout.split())


@unsanitized
@pytest.mark.parametrize("log", ["stderr", " STDERR ", "none", "logs/../notices.log"])
def test_the_log_gets_each_notice_once(bench, log):
    (bench.path / "logs").mkdir()
    stderr = bench.host("blocks_signals", LOG=log, DEPTH="deep", quiet=False, **TIMERS)["stderr"]
    if log.endswith(".log"):
        assert not stderr
        stderr = (bench.path / "notices.log").read_text()
        assert re.match(r"tickprof: host\[\d+\]: TICKPROF_DEPTH", stderr)
    expected = 0 if log == "none" else 1
    assert stderr.count(BLOCKED) == stderr.count("TICKPROF_DEPTH=") == expected
    assert len(bench.info()["notices"]) == 2


def test_a_log_that_cannot_be_written_is_said_at_the_start(bench):
    stderr = bench.host("simple", LOG="absent/log", quiet=False)["stderr"]
    assert "TICKPROF_LOG" in stderr and "No such file or directory" in stderr


@unsanitized
@pytest.mark.parametrize("prefix", [[], [HOST, "filtered", "kill:438", "env", "TICKPROF=1"]])
def test_that_nothing_can_be_written_is_said_while_the_host_runs(bench, prefix):
    host = bench.start(
        *prefix, HOST, "streams", stdin=subprocess.PIPE, ON=int(not prefix), FLUSH="50ms",
        OUT="/dev/null/nowhere",
    )
    assert "Not a directory; samples are dropped" in host.stderr.readline()
    bench.finish(host)


@unsanitized
def test_under_record_notices_reach_only_record(bench):
    script = f"'{HOST}' blocks_signals 2>inner; TICKPROF_OUT=/dev/null/x '{HOST}' simple 2>>inner"
    stderr = " ".join(bench.tool("record", "--perf", "0", "sh", "-c", script).stderr.split())
    assert (bench.path / "inner").read_text() == ""
    assert stderr.count(BLOCKED) == stderr.count("Not a directory") == 1


@unsanitized
def test_posix_spawn_is_not_taken_for_a_blocked_signal(bench):
    bench.host("spawns", **TIMERS)
    assert bench.info()["notices"] == []


@unsanitized
@pytest.mark.parametrize("out", ["tickprof-data", "unix:nowhere", "tcp:localhost:{port}"])
def test_a_small_program_gets_two_threads_and_under_4_mib(each_mode, out):
    with socket.create_server(("127.0.0.1", 0)) as peer:
        out = out.format(port=peer.getsockname()[1])
        off = each_mode.host("footprint", ON=0)
        on = each_mode.host("footprint", OUT=out, quiet=False)
    assert on["threads"] - off["threads"] == 2
    # The libraries themselves, which are mapped while it is off too, take under 768 KiB.
    assert on["mapped_kib"] - off["mapped_kib"] < 4096 - 768


@unsanitized
def test_large_thread_local_variables_leave_our_threads_their_stacks(each_mode):
    (each_mode.path / "large.c").write_text("__thread char large[3 << 20];\n")
    program = each_mode.compile("large", SOURCE / "samples/hello.c", "large.c", *LINK)
    each_mode.host(program=program)
    assert each_mode.info()["samples"] > 0


@unsanitized
def test_a_thread_that_cannot_be_made_is_explained(bench):
    assert "RLIMIT_NPROC" in bench.host("no_more_threads", ON=0, quiet=False)["stderr"]


@unsanitized
def test_workers_that_end_together_all_have_their_profile(each_mode):
    each_mode.host("workers_end_together", 300, HZ=100)
    workers = {s.pid for path in each_mode.files() for s in tprof.samples(path) if s.wall_ns}
    assert len(workers) >= 300 and each_mode.info()["warnings"] == 0


@unsanitized
def test_exit_waits_for_a_flusher_that_is_only_short_of_cpu_time(bench):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    host = bench.start(*one_cpu, HOST, "streams", stdin=subprocess.PIPE, ON=1, FLUSH="1h")
    tasks = f"/proc/{host.pid}/task"
    wait_until(lambda: len(os.listdir(tasks)) == 3, "our threads")
    bench.run("sleep", "0.2")
    for tid in set(os.listdir(tasks)) - {str(host.pid)}:
        os.sched_setscheduler(int(tid), os.SCHED_IDLE, os.sched_param(0))
    busy = [
        subprocess.Popen([*one_cpu, "timeout", "3", "sh", "-c", "while :; do :; done"])
        for _ in range(20)
    ]
    try:
        assert "stop 0\n" in bench.finish(host).stdout
    finally:
        for process in busy:
            process.terminate()
            process.wait()
    assert "serve" in bench.frames()


def test_losses_are_reported_again_when_their_chunk_is_dropped(bench):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bench.path / "socket"))
        listener.listen()
        listener.settimeout(30)
        host = bench.start(
            HOST, "loses_once", stdin=subprocess.PIPE, ON=1, HZ=10000, OUT="unix:socket"
        )
        with listener.accept()[0]:
            assert host.stdout.readline() == "queued 1\n"
        host.stdin.close()
        host.stdin = None
        with listener.accept()[0] as second, second.makefile("rb") as stream:
            (bench.path / "saved").write_bytes(stream.read())
    bench.finish(host)
    assert bench.info("saved")["losses"]["unbalanced"] == 1


FORKS_AND_THREADS = """
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void *nothing(void *unused) { return unused; }
int main(void)
{
    pthread_t thread;
    int status;
    usleep(30000);
    if (fork() == 0)
        exit(pthread_create(&thread, 0, nothing, 0) || pthread_join(thread, 0));
    wait(&status);
    usleep(30000);
    return status != 0;
}
"""


@unsanitized
def test_the_children_of_a_thread_sanitizer_build_live_and_make_threads(each_mode):
    (each_mode.path / "a.c").write_text(FORKS_AND_THREADS)
    program = each_mode.compile(
        "a", each_mode.path / "a.c", "-fsanitize=thread", "-Wl,--no-as-needed", *LINK
    )
    each_mode.host(program=program)
    assert any("ThreadSanitizer" in notice for notice in each_mode.info()["notices"])
