"""tickprof record."""

import re
import signal
import sys
from pathlib import Path

import pytest
import servers
import tprof
from support import (
    AS_NOBODY, LIBRARIES, SOURCE, TICKPROF, as_root, built_with, needs, unsanitized, wait_until,
)

pytestmark = [unsanitized, built_with("UNWIND")]
BUSY = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: sum(range(9999))"]


def test_it_follows_forks_and_execs_and_says_what_to_do_next(bench):
    script = 'cd /; "$@" & "$@"; wait; exit 7'
    done = bench.tool("record", "-o", "it's", "--", "sh", "-c", script, "sh", *BUSY, status=7)
    assert re.search(r"[\d,]+ samples \(.* of CPU time\) from [3-5] processes", done.stderr)
    report = bench.run("sh", "-c", done.stderr.splitlines()[-1].replace("tickprof", str(TICKPROF)))
    assert "EvalFrame" in report.stdout
    assert bench.info("it's")["cpu_ns"] == pytest.approx(0.6e9, rel=0.15)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(bench, number):
    record = bench.start(TICKPROF, "record", "sh", "-c", "echo ready; exec sleep 100")
    record.stdout.readline()
    record.send_signal(number)
    bench.finish(record, 128 + number)


def test_mistakes_are_explained(bench):
    assert "No such file" in bench.tool("record", "./absent", status=127).stderr
    assert "--hz takes a rate" in bench.tool("record", "--hz=0", "true", status=2).stderr
    assert "needs a command" in bench.tool("record", status=2).stderr
    assert "cannot write in" in bench.tool("record", "-o", "/dev/null/x", "true", status=1).stderr


def test_a_static_program_is_explained_and_still_runs(bench):
    (bench.path / "a.c").write_text("int main(void) { return 5; }")
    program = bench.compile("a", bench.path / "a.c", "-static")
    assert "is linked statically" in bench.tool("record", program, status=5).stderr


@as_root
def test_a_set_uid_program_is_explained(bench):
    bench.run("sh", "-c", "cp /bin/true a; chown 65534 a; chmod u+s a")
    assert "is set-uid" in bench.tool("record", "./a").stderr


def test_a_programs_own_copy_does_the_sampling(bench):
    hello = bench.compile("hello", SOURCE / "samples/hello.c", LIBRARIES / "libtickprof.a", "-lz")
    assert "another copy" not in bench.tool("record", hello).stderr
    assert {"rest", "usleep"} <= bench.frames()


@as_root
def test_our_threads_stand_down_for_setpriv_and_unshare(bench):
    bench.out.mkdir()
    bench.out.chmod(0o777)
    assert bench.tool("record", *AS_NOBODY, "id", "-u").stdout == "65534\n"
    keeping = ["setpriv", "--securebits=+no_setuid_fixup", *AS_NOBODY[1:]]
    assert bench.tool("record", *keeping, "id", "-u").stdout == "65534\n"
    if bench.start("unshare", "-U", "true").wait() == 0:
        bench.tool("record", "unshare", "-U", "true")


@needs("redis-server")
@pytest.mark.parametrize("perf", ["auto", "0"])
def test_a_daemonized_redis_has_whole_stacks_its_cpu_time_and_its_sleep(bench, perf):
    port = servers.free_port()
    options = [*servers.redis_options(port), "--daemonize", "yes"]
    bench.tool("record", "--perf", perf, "redis-server", *options)
    pid_file = bench.path / "redis.pid"
    try:
        servers.await_port(port)
        servers.SERVERS[0].load(port, 1)
        bench.run("redis-cli", "-p", port, "debug", "sleep", "0.4")
        pid = int(pid_file.read_text())
        used_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    finally:
        bench.run("redis-cli", "-p", port, "shutdown", "nosave")
    wait_until(lambda: not pid_file.exists(), "Redis to end")

    def asleep_ms():
        stacks = bench.folded()
        return sum(ms for s, ms in stacks.items() if re.match("_start;.*;debugCommand;.*sleep", s))

    assert wait_until(lambda: asleep_ms() > 350) and asleep_ms() < 700
    info = bench.info()
    (main,) = [thread for thread in info["threads"] if thread["tid"] == pid]
    assert main["cpu_ns"] == pytest.approx(used_ns, rel=0.05)
    assert info["losses"]["unwind"] < info["samples"] / 100
    assert any("bio_" in sample.thread for sample in tprof.samples(*bench.files()))
