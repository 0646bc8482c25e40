"""tickprof record."""

import re
import signal
import sys
import time
from pathlib import Path

import pytest
import servers
import tprof
from support import (
    AS_NOBODY, LIBRARIES, SOURCE, TICKPROF, as_root, needs, unsanitized, wait_until,
)

pytestmark = unsanitized
BUSY = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: sum(range(9999))"]
BARE_SHELL = """#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    unsetenv("LD_PRELOAD");
    return execlp("sh", "sh", "-c", argv[argc - 1], (char *)0);
}
"""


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


def record_script(bench, script, *words, **options):
    """Runs it without the library, and with the FIFO as its standard output."""
    launcher = bench.path / "launcher"
    if not launcher.exists():
        # A script hides from record that its interpreter is static.
        (bench.path / "bare.c").write_text(BARE_SHELL)
        launcher.write_text(f"#!{bench.compile('bare', bench.path / 'bare.c', '-static')}\n")
        launcher.chmod(0o755)
    script = f'exec >"$TICKPROF_RECORDER"; {script}'
    return bench.tool("record", *words, launcher, script, **options)


@pytest.mark.parametrize("out", ["data", "unix:absent"])
def test_notices_are_printed_once_each_after_the_command(bench, out):
    script = """for pid in 7 8 8 9; do echo "tickprof: a[b][$pid]: see x[1]: y"; done
        echo "tickprof: c[7]: other"; echo the end >&2"""
    stderr = record_script(bench, script, "-o", out).stderr
    assert stderr.startswith(
        "the end\ntickprof: a[b][7] and 2 more processes: see x[1]: y\ntickprof: c[7]: other\n"
    )
    assert stderr.count("see x") == 1


def test_notices_of_the_fifo_and_of_this_runs_profile_are_merged(bench):
    tprof.Writer(5).add("main").notice("an earlier run's").save(bench.out / "old.tprof")
    writer = tprof.Writer(7, real_ns=time.time_ns() + 3600 * 10**9)
    writer.add("main").notice("both", "only here").save(bench.out / "new.tprof")
    stderr = record_script(bench, 'echo "tickprof: shop[7]: both"').stderr
    assert re.findall(r"shop\[.*", stderr) == ["shop[7]: both", "shop[7]: only here"]


def test_a_flood_of_bad_input_is_drained_escaped_and_cut_short(bench):
    script = r"""printf 'a\033[2J\377\000b\n'; head -c 1000000 /dev/zero | tr '\0' x; echo
        seq -f 'tickprof: s[1]: number %g' 50000"""
    stderr = record_script(bench, script).stderr
    assert "tickprof: a\\x1b[2J\ufffd?b\n" in stderr and f": {'x' * 1024}\n" in stderr
    assert "and over 990 more notices" in stderr and len(stderr) < 4000


def test_a_writer_that_never_stops_does_not_hold_record(bench):
    assert "tickprof: y\n" in record_script(bench, "echo y; yes 2>&- &").stderr


def test_the_fifo_is_private_costs_no_wake_ups_and_is_removed(bench):
    (temporary := bench.path / "tmp").mkdir()
    script = 'echo x >"$TICKPROF_RECORDER"; echo $$ "$TICKPROF_RECORDER"; exec sleep 100'
    command = ["env", "-u", "LD_PRELOAD", "sh", "-c", script]
    record = bench.start(TICKPROF, "record", *command, env={"TMPDIR": "tmp"})
    pid, name = record.stdout.readline().split()
    fifo = Path(name)
    assert fifo.parents[1] == temporary and len(fifo.name) == 32
    assert (fifo.stat().st_mode, fifo.parent.stat().st_mode) == (0o10622, 0o40711)
    assert name not in bench.run("ls", "-l", f"/proc/{pid}/fd").stdout

    def stays_asleep():
        before = Path(f"/proc/{record.pid}/schedstat").read_text()
        time.sleep(0.3)
        return Path(f"/proc/{record.pid}/schedstat").read_text() == before

    wait_until(stays_asleep, "record to sleep")
    record.terminate()
    bench.finish(record, 128 + signal.SIGTERM)
    bench.tool("record", "./absent", env={"TMPDIR": "tmp"}, status=127)
    assert not list(temporary.iterdir())


def test_without_a_temporary_directory_the_fifo_goes_with_the_output(bench):
    show = ["printenv", "TICKPROF_RECORDER"]
    fifo = Path(bench.tool("record", *show, env={"TMPDIR": "absent"}).stdout.strip())
    assert fifo.parents[1] == bench.out and not fifo.parent.exists()
    done = bench.tool("record", "-o", "unix:absent", *show, env={"TMPDIR": "absent"})
    assert done.stdout == "/dev/null\n"


@as_root
def test_a_program_that_drops_its_privileges_can_send_notices(bench):
    send = """sh -c 'echo "tickprof: s[1]: as $(id -u)" >"$TICKPROF_RECORDER"'"""
    done = record_script(bench, f"{' '.join(AS_NOBODY)} {send}", env={"TMPDIR": str(bench.path)})
    assert "s[1]: as 65534\n" in done.stderr


@pytest.mark.parametrize("given", ["my.log", "/dev/null", "stderr", "none"])
def test_a_relative_log_is_made_absolute(bench, given):
    seen = bench.tool("record", "--log", given, "printenv", "TICKPROF_LOG").stdout.strip()
    assert seen == (str(bench.path / given) if given == "my.log" else given)


@pytest.mark.parametrize("words, script, status, reason", [
    (["--delay", "1h"], "true", 0, "--delay holds sampling back for "),
    (["--hz", "1"], "true", 0, "ran for .* and used .*, less than the sampling period of 1"),
    (["--flush", "1h"], "sleep 0.1; kill -9 $$", 137, "signal 9 .* before its first flush"),
    ([], "sleep 0.1; echo trouble", 0, "see the notices above"),
    (["--native", "0"], "sleep 0.1", 0, "only frames that it pushes"),
    ([], "sleep 0.1", 0, "no process wrote a profile. Possible causes"),
])
def test_a_run_without_samples_is_explained_by_what_is_known(bench, words, script, status, reason):
    done = record_script(bench, script, *words, status=status)
    assert re.search(f"no samples so far: .*{reason}", done.stderr)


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
def test_our_threads_are_suspended_for_setpriv_and_unshare(bench):
    bench.out.mkdir()
    bench.out.chmod(0o777)
    assert bench.tool("record", *AS_NOBODY, "id", "-u").stdout == "65534\n"
    keeping = ["setpriv", "--securebits=+no_setuid_fixup", *AS_NOBODY[1:]]
    assert bench.tool("record", *keeping, "id", "-u").stdout == "65534\n"
    if bench.start("unshare", "-U", "true").wait() == 0:
        bench.tool("record", "unshare", "-U", "true")


@needs("redis-server")
@pytest.mark.parametrize("perf", ["auto", "1"])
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
