"""tickprof ctl, and the standby that it wakes a service from."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from support import AS_NOBODY, HOST, LINK, TICKPROF, as_root, no_tsan, unsanitized, wait_until


def start_host(bench, scenario="stands_by", prefix=(), **settings):
    settings = {"ON": "standby", **bench.mode, **settings}
    host = bench.start(*prefix, HOST, scenario, stdin=subprocess.PIPE, **settings)
    return host, int(host.stdout.readline().split()[1])


def try_ctl(bench, *words):
    process = bench.start(TICKPROF, "ctl", "--json", *words)
    out, _ = process.communicate()
    return process.returncode == 0 and json.loads(out)


def ctl(bench, *words):
    return json.loads(bench.tool("ctl", "--json", *words).stdout)


def await_door(bench, pid):
    return wait_until(lambda: try_ctl(bench, pid, "status"), "the control socket")


def take_samples(bench, pid, *words):
    before = ctl(bench, pid, "start", *words)
    assert before["running"]
    wait_until(lambda: ctl(bench, pid, "flush")["samples"] > before["samples"] + 30, "samples")


def own_threads(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text().startswith("tickprof")]


def test_start_change_the_rate_and_stop(each_mode):
    host, pid = start_host(each_mode, "stands_by_and_closes_descriptors")
    assert not await_door(each_mode, pid)["running"] and not each_mode.out.exists()
    assert "is on standby" in each_mode.tool("ctl", pid, "flush", status=1).stderr
    take_samples(each_mode, pid, "--hz", 500)
    assert "sampling already" in each_mode.tool("ctl", pid, "start").stderr
    take_samples(each_mode, pid, "--hz", "1k")
    stopped = ctl(each_mode, pid, "stop")
    assert (stopped["running"], stopped["hz"], len(own_threads(pid))) == (False, 1000, 3)
    assert each_mode.finish(host).stderr == ""
    info = each_mode.info()
    assert info["samples"] == stopped["samples"] and "serve" in each_mode.frames()
    assert len(info["processes"]) == 2
    names = [thread["name"] for thread in info["threads"]]
    assert "host" in names and not [name for name in names if name.startswith("tickprof-")]


def test_standby_wakes_no_thread(bench):
    def switches():
        text = "".join((task / "status").read_text() for task in own_threads(pid))
        return re.findall(r"ctxt_switches:\s+(\d+)", text)

    def is_still(seconds):
        before = switches()
        os.kill(pid, signal.SIGWINCH)
        time.sleep(seconds)
        return len(before) == 6 and before == switches()

    host, pid = start_host(bench, "stands_by_and_takes_signals", FLUSH="10ms")
    await_door(bench, pid)
    ctl(bench, pid, "start")
    ctl(bench, pid, "stop")
    wait_until(lambda: is_still(0.2), "the last order to be over")
    assert is_still(1)
    bench.finish(host)


def test_control_beside_sampling_is_opt_in(bench):
    closed, closed_pid = start_host(bench, ON=1)
    host, pid = start_host(bench, ON=1, CONTROL=1)
    assert await_door(bench, pid)["running"] and not ctl(bench, pid, "stop")["running"]
    assert "TICKPROF=standby" in bench.tool("ctl", closed_pid, "status", status=1).stderr
    bench.finish(host)
    bench.finish(closed)


@no_tsan
@pytest.mark.parametrize("kind", ["without_main", "in_a_child", "after_suspension", "at_limits"])
@pytest.mark.parametrize("sampling_at_end", [False, True])
def test_hosts_that_change_their_threads(bench, kind, sampling_at_end):
    host, pid = start_host(bench, f"stands_by_{kind}", HZ=1000)
    await_door(bench, pid)
    take_samples(bench, pid)
    if not sampling_at_end:
        ctl(bench, pid, "stop")
    assert bench.finish(host).stderr == "" and "serve" in bench.frames()


@unsanitized
@pytest.mark.parametrize("out", ["tickprof-data", "tcp:127.0.0.1:{}", "tcp:[::1]:{}"])
def test_no_fork_meets_our_threads_inside_the_allocator(bench, out):
    program = bench.compile("forker", "locking_malloc.c", "-D_GNU_SOURCE", "-fno-builtin",
                            "-Wl,--no-as-needed", *LINK)
    six = "::" in out
    try:
        sink = socket.create_server(("::1" if six else "127.0.0.1", 0),
                                    family=socket.AF_INET6 if six else socket.AF_INET)
    except OSError as error:
        pytest.skip(f"no such loopback address: {error}")
    with sink:
        host = bench.start(program, stdin=subprocess.PIPE, ON="standby", HZ=1000,
                           OUT=out.format(sink.getsockname()[1]))
        pid = int(host.stdout.readline().split()[1])
        await_door(bench, pid)
        for order in 10 * ["start", "flush", "stop"]:
            ctl(bench, pid, order)
        _, stranded, _, visits = bench.finish(host).stdout.split()
    assert int(stranded) == 0 and int(visits) > 30


def test_orders_may_meet_the_hosts_own_starts_and_stops(bench):
    host, pid = start_host(bench, "competes_with_ctl", ON=0)
    for words in 4 * [["stop"], ["start", "--hz", 77], ["flush"]]:
        wait_until(lambda: try_ctl(bench, pid, *words), "an order to get through")
    bench.finish(host)


@as_root
@unsanitized
def test_only_the_same_user_and_root_are_let_in(bench):
    tool = shutil.copy(TICKPROF, bench.path)
    host, pid = start_host(bench)
    await_door(bench, pid)
    refused = bench.run(*AS_NOBODY, tool, "ctl", pid, "start", status=1)
    assert "only its own user and root" in refused.stderr
    assert not ctl(bench, pid, "status")["running"]
    bench.finish(host)
    host, pid = start_host(bench, "stands_by_as_nobody")
    await_door(bench, pid)
    assert "is on standby" in bench.run(*AS_NOBODY, tool, "ctl", pid, "status").stdout
    bench.finish(host)


@as_root
@unsanitized
def test_a_service_in_namespaces_of_its_own(bench):
    if subprocess.run(["unshare", "-npf", "true"]).returncode:
        pytest.skip("namespaces are not allowed here")
    host, inner_pid = start_host(bench, prefix=["unshare", "-npf"])
    pid = int(Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text())
    assert inner_pid == 1 and await_door(bench, pid)["service"] == "host"
    bench.finish(host)


@as_root
@unsanitized
def test_users_from_outside_a_user_namespace_are_all_strangers(bench):
    if subprocess.run(["unshare", "-U", "true"]).returncode:
        pytest.skip("user namespaces are not allowed here")
    host, pid = start_host(bench, prefix=["unshare", "-U"])
    words = [*AS_NOBODY, shutil.copy(TICKPROF, bench.path), "ctl", pid, "status"]
    wait_until(lambda: "only its own user" in bench.run(*words, status=1).stderr, "a refusal")
    bench.finish(host)


def test_stop_does_not_claim_success_while_a_sink_is_stuck(bench):
    host, pid = start_host(bench, "stands_by_with_a_stuck_sink", ON=0)
    await_door(bench, pid)
    assert "its sink is stuck" in bench.tool("ctl", pid, "stop", status=1).stderr
    bench.finish(host)


def test_impostors_and_silent_callers(bench):
    host, pid = start_host(bench, ON=0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        impostor.bind(f"\0tickprof/{pid}/0")
        impostor.listen()
        assert "takes no orders" in bench.tool("ctl", pid, "status", status=1).stderr
    bench.finish(host)
    host, pid = start_host(bench)
    await_door(bench, pid)
    name = re.search(rf"@(tickprof/{pid}/\w+)", Path("/proc/net/unix").read_text())[1]
    for words in (b"", b"\x01", b"\x63" * 8, b"\x01\0\0\0\xff\xff\xff\xff"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
            caller.connect(f"\0{name}")
            if words:
                caller.send(words)
            assert not ctl(bench, pid, "status")["running"]
    bench.finish(host)


def test_wrong_usage(bench):
    assert "start, stop" in bench.tool("ctl", os.getpid(), "begin", status=2).stderr
    assert "1 to 10000" in bench.tool("ctl", os.getpid(), "start", "--hz", 0, status=2).stderr
    assert "no process" in bench.tool("ctl", 2**31 - 1, "status", status=1).stderr
