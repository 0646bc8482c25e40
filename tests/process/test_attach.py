"""Processes that are recorded from outside: record -p, top -p, and static and Go programs."""

import os
import platform
import pty
import re
import select
import shutil
import signal
import subprocess

import pytest
import tprof
from support import (
    AS_NOBODY, FIXTURES, HOST, MS, TICKPROF, as_root, built_with, needs, no_tsan, unsanitized,
    wait_until,
)

pytestmark = no_tsan

ENOUGH_MS = 50  # of the 100 that each order works for


def order(target, *orders):
    for text in orders:
        target.stdin.write(text + "\n")
        target.stdin.flush()
        assert target.stdout.readline() == "done\n"


def start_target(bench, *command):
    target = bench.start(*command, stdin=subprocess.PIPE)
    assert target.stdout.readline() == "done\n"
    return target


def attach(bench, pids, *words, prefix=(), tool=TICKPROF):
    recorder = bench.start(*prefix, tool, "record", "-p", pids, *words)
    while "recording" not in (line := recorder.stderr.readline()):
        assert line, "it ended before it recorded"
    return recorder


def interrupt(bench, recorder):
    recorder.send_signal(signal.SIGINT)
    return bench.finish(recorder).stderr


def record_orders(bench, target, *orders, pid=None, **options):
    recorder = attach(bench, pid or target.pid, **options)
    order(target, *orders)
    interrupt(bench, recorder)


def whole_ms(bench, function, *words, clock="cpu"):
    return sum(
        ms for stack, ms in bench.folded(*words, clock=clock).items()
        if function in stack.split(";") and not stack.startswith("[")
    )


def tool_for_nobody(bench):
    bench.path.chmod(0o777)
    return shutil.copy(TICKPROF, bench.path)


@pytest.fixture
def program(bench):
    return bench.compile("running", "running.c")


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("user", [[], pytest.param(AS_NOBODY, marks=as_root)], ids=["us", "nobody"])
def test_threads_children_execs_and_waits_have_whole_stacks(bench, user, flags):
    target = start_target(bench, *user, bench.compile("running", "running.c", *flags))
    orders = "work", "thread", "fork", "exec"
    record_orders(bench, target, *orders, prefix=user, tool=tool_for_nobody(bench))
    for function in "works", "in_new_thread", "in_child", "after_exec":
        assert ENOUGH_MS < whole_ms(bench, function) < 115, function
    assert whole_ms(bench, "waits", clock="wall") > 300
    info = bench.info()
    assert [process["service"] for process in info["processes"]] == ["running"] * 3
    assert info["cpu_ns"] >= 395 * MS
    assert sum(sample.cpu_ns for sample in tprof.samples(*bench.files())) == info["cpu_ns"]
    bench.finish(target)


def test_it_ends_when_the_time_is_up_or_the_processes_have_ended(bench, program):
    first, second = start_target(bench, program), start_target(bench, program)
    bench.tool("record", "-p", first.pid, "--duration", "100ms", "-o", "timed")
    assert whole_ms(bench, "waits", "timed", clock="wall") >= 70
    recorder = attach(bench, f" {first.pid},{second.pid}\n{first.pid}")
    for target in first, second:
        order(target, "work")
        bench.finish(target)
    assert "from 2 processes" in bench.finish(recorder).stderr
    assert 2 * ENOUGH_MS < whole_ms(bench, "works") < 230


def test_children_can_be_left_out_and_older_ones_are_told_of(bench, program):
    target = start_target(bench, program)
    recorder = attach(bench, target.pid, "--children", "0")
    order(target, "fork")
    interrupt(bench, recorder)
    assert len(bench.info()["processes"]) == 1 and bench.info()["cpu_ns"] < ENOUGH_MS * MS
    parent = start_target(bench, "sh", "-c", f"{program}; true")
    assert "has older children" in bench.tool("record", "-p", parent.pid, "--duration=1ms").stderr


def test_a_process_whose_first_thread_has_left(bench, program):
    target = start_target(bench, program, "leave")
    record_orders(bench, target, "work")
    assert whole_ms(bench, "works") > ENOUGH_MS


def test_killing_the_recorder_leaves_the_target_as_it_was(bench, program):
    target = start_target(bench, program)
    order(target, "thread")

    def state():
        status = open(f"/proc/{target.pid}/status").read()
        return (
            re.findall(r"^(?:TracerPid|Threads|Sig[PBIC]\w+|ShdPnd|VmLck|VmPin):.*", status, re.M),
            open(f"/proc/{target.pid}/maps").read(), os.listdir(f"/proc/{target.pid}/fd"),
        )

    wait_until(lambda: len(state()[2]) == 4, "the waiting thread's descriptor")
    before = state()
    recorder = attach(bench, target.pid)
    order(target, "work")
    wait_until(bench.files, "a flush")
    assert state() == before
    recorder.kill()
    bench.finish(recorder, -signal.SIGKILL)
    order(target, "work")
    assert state() == before
    bench.finish(target)


@pytest.mark.parametrize("moves", [False, True])
def test_a_recorder_that_falls_behind_counts_the_loss_and_the_time(bench, program, moves):
    cpus = sorted(os.sched_getaffinity(0))
    if moves and int(os.uname().release.partition(".")[0]) < 6:
        pytest.skip("Linux does not count the losses of a ring that gets no more records")
    target = start_target(bench, program)
    os.sched_setaffinity(target.pid, cpus[:1])
    recorder = attach(bench, target.pid, "--hz", "5000")
    recorder.send_signal(signal.SIGSTOP)
    order(target, *["work"] * 3)
    os.sched_setaffinity(target.pid, cpus[-1:] if moves else cpus[:1])
    recorder.send_signal(signal.SIGCONT)
    wait_until(bench.files, "a flush")
    order(target, *["work"] * 3)
    interrupt(bench, recorder)
    info = bench.info()
    assert info["losses"]["buffer_full"] > 0 and info["cpu_ns"] >= 595 * MS
    assert "fell behind" in " ".join(info["notices"])


def test_an_exec_whose_news_was_lost_is_found(bench, program):
    link = bench.path / "link"
    link.symlink_to(program)
    target = start_target(bench, "taskset", "-c", min(os.sched_getaffinity(0)), link)
    recorder = attach(bench, target.pid, "--hz", "5000")
    recorder.send_signal(signal.SIGSTOP)
    # Samples fill the ring, and smaller records the room that they leave.
    order(target, *["work"] * 3, "run for n in $(seq 300); do /bin/true; done")
    link.unlink()
    link.symlink_to(bench.compile("next", "running.c", "-O1"))
    order(target, "exec")
    recorder.send_signal(signal.SIGCONT)

    def has_the_second_program():
        order(target, "thread")
        return "/next" in bench.start(TICKPROF, "info", "--json").communicate()[0]

    wait_until(has_the_second_program, "its profile")
    interrupt(bench, recorder)
    programs = [it["program"] for it in bench.info("--process", target.pid)["processes"]]
    assert sorted(programs) == [str(bench.path / "next"), str(program)]


def test_threads_past_the_limit_on_descriptors_are_still_counted(bench, program):
    target = start_target(bench, program, *["idle"] * 100)
    record_orders(bench, target, "work", "work", "work", prefix=["prlimit", "--nofile=128"])
    info = bench.info()
    assert "raise ulimit -n" in " ".join(info["notices"]) and len(info["threads"]) >= 102
    assert whole_ms(bench, "works") > 3 * ENOUGH_MS


def test_the_files_of_processes_that_have_ended_are_closed(bench, program):
    target = start_target(bench, program)
    recorder = attach(bench, target.pid)
    order(target, f"run cp {program} copy; ./copy work </dev/null >/dev/null")
    wait_until(lambda: any(bench.out.glob("copy.*")), "its profile")
    listing = "ls", "-l", f"/proc/{recorder.pid}/fd"
    wait_until(lambda: "/copy\n" not in bench.start(*listing).communicate()[0], "its closing")
    assert "/running\n" in bench.start(*listing).communicate()[0]


@as_root
def test_the_end_at_a_set_uid_program_is_told(bench):
    shutil.chown(shutil.copy("/bin/cat", bench.path), user=65534)
    (bench.path / "cat").chmod(0o4755)
    target = start_target(bench, "sh", "-c", "echo done; read line; exec ./cat")
    recorder = attach(bench, target.pid)
    print(file=target.stdin, flush=True)
    assert "ran a program that is set-uid" in bench.finish(recorder).stderr


@as_root
def test_root_sees_the_kernel_by_name_and_others_a_marker(bench, program):
    target = start_target(bench, *AS_NOBODY, program)
    record_orders(bench, target, "kernel")
    stacks = bench.folded(clock="cpu")
    in_kernel = re.compile(r";in_kernel;.*_\[k\]$")
    assert sum(ms for stack, ms in stacks.items() if in_kernel.search(stack)) > ENOUGH_MS
    assert "[kernel]" in bench.tool("report", "--by", "module").stdout
    for chunk in (chunk for file in bench.files() for chunk in tprof.chunks(file.read_bytes())):
        # A kernel address would begin with 16 bits that are set, as a number or as a text.
        assert not re.search(rb"[\x80-\xff]{7}\xff\xff\x01|ffffffff", b"".join(
            payload for _, payload in chunk.definitions
        ))

    shutil.rmtree(bench.out)
    record_orders(bench, target, "kernel", prefix=AS_NOBODY, tool=tool_for_nobody(bench))
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) == 2:
        assert bench.folded(clock="cpu")["[kernel]"] > ENOUGH_MS
        assert "perf_event_paranoid is 2; set it to 1" in " ".join(bench.info()["notices"])


def test_the_fixture_with_kernel_frames_opens_whole(bench):
    path = FIXTURES / "version-1-attached.tprof"
    samples = tprof.samples(path)
    assert any("vfs_read" in sample.stack for sample in samples)
    assert {"in_kernel", "vfs_read_[k]"} <= bench.frames("--no-debug-info", path, clock="cpu")
    assert bench.info(path)["cpu_ns"] == sum(sample.cpu_ns for sample in samples) > 0


@as_root
@built_with("DW")
def test_a_process_in_a_container_whose_program_was_replaced(bench, program):
    (bench.path / "inside").mkdir()
    script = f"mount -t tmpfs none inside && mv {program} inside && exec inside/running"
    target = start_target(bench, "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    pid = int(open(f"/proc/{target.pid}/task/{target.pid}/children").read())
    replaced = f"/proc/{pid}/root{bench.path}/inside/running"
    os.unlink(replaced)
    shutil.copy("/bin/true", replaced)
    record_orders(bench, target, "work", "fork", pid=pid)
    bench.finish(target)
    assert whole_ms(bench, "works") > ENOUGH_MS and whole_ms(bench, "in_child") > ENOUGH_MS
    assert "running.c:" in bench.tool("report", "--by", "line").stdout


@as_root
def test_a_deleted_library_is_unwound_from_memory(bench, program):
    libc = re.search(r"=> (\S+/libc.so.6)", bench.run("ldd", program).stdout)[1]
    copy = shutil.copy(libc, bench.path)
    target = start_target(bench, *AS_NOBODY, "env", f"LD_LIBRARY_PATH={bench.path}", program)
    os.unlink(copy)
    record_orders(bench, target, "work", prefix=AS_NOBODY, tool=tool_for_nobody(bench))
    assert whole_ms(bench, "works", "--no-debug-info") > ENOUGH_MS
    assert "libc.so.6 was deleted or replaced" in " ".join(bench.info()["notices"])


@as_root
def test_each_refusal_names_its_cause(bench, program):
    target = start_target(bench, program)
    thread = max(map(int, os.listdir(f"/proc/{target.pid}/task")), key=lambda t: t != target.pid)
    nobody = *AS_NOBODY, tool_for_nobody(bench), "record", "-p"
    assert "another user (ID 0)" in bench.run(*nobody, target.pid, status=1).stderr
    for pid, cause in (999_999_999, "no such process"), (thread, f"its process, {target.pid}"):
        assert cause in bench.tool("record", "-p", pid, status=1).stderr
    assert not bench.out.exists()
    said = bench.tool("record", "-p", f"999999999,{target.pid}", "--duration", "50ms").stderr
    assert "no such process" in said and "from 1 process" in said
    for words, message in (
        (["-p", "redis"], "takes process IDs"), (["-p", ""], "was given none"),
        (["-p", target.pid, "--heap"], "--heap needs the library inside"),
        (["-p", target.pid, "true"], "does not go with a command"),
        (["--duration", "1s", "true"], "is for running processes"),
        (["-p", target.pid, "-o", "unix:socket"], "writes to a directory"),
    ):
        assert message in bench.tool("record", *words, status=2).stderr


@unsanitized
def test_the_heap_of_a_process_that_has_the_library_is_for_ctl(bench):
    host = bench.start(HOST, "stands_by", stdin=subprocess.PIPE, ON="standby")
    wait_until(lambda: bench.start(TICKPROF, "ctl", host.pid, "status").wait() == 0)
    said = bench.tool("record", "-p", host.pid, "--heap", status=2).stderr
    assert f"tickprof ctl {host.pid} start --heap" in said


@unsanitized
@pytest.mark.parametrize("call, notice, cpu, wall", [
    ("perf_event_open", "CPU time has no stacks", False, True),
    ("process_vm_readv", "waits have no stacks", True, False),
])
def test_when_a_part_is_refused_the_rest_is_recorded(bench, program, call, notice, cpu, wall):
    refusing = bench.compile("refuses", "refuses_call.c", f"-DCALL=SYS_{call}")
    target = start_target(bench, program)
    record_orders(bench, target, "work", "work", prefix=[refusing])
    info = bench.info()
    assert re.search(f"{notice}.*seccomp filter refuses {call}", " ".join(info["notices"]))
    assert info["cpu_ns"] >= 195 * MS
    assert (whole_ms(bench, "works") > ENOUGH_MS) == cpu
    assert (whole_ms(bench, "waits", clock="wall") > ENOUGH_MS) == wall
    assert f"seccomp filter refuses {call}" in bench.run(refusing, TICKPROF, "doctor").stdout
    killing = bench.compile("kills", "refuses_call.c", f"-DCALL=SYS_{call}", "-DKILLS")
    said = bench.run(killing, TICKPROF, "record", "-p", target.pid, status=1).stderr
    assert "a seccomp filter kills" in said


def test_a_static_command_and_its_children_are_recorded_once(bench, program):
    static = bench.compile("static", "running.c", "-static")
    said = bench.tool("record", "--heap", static, "work", f"run {program} thread; env >env").stderr
    assert "is linked statically, so it is recorded from outside, without --heap" in said
    for function in "works", "in_new_thread":
        assert ENOUGH_MS < whole_ms(bench, function) < 115
    assert not re.search("TICKPROF|libtickprof", (bench.path / "env").read_text())


def test_a_script_can_be_recorded_from_outside(bench):
    static = bench.compile("static", "running.c", "-static")
    bench.tool("record", "--outside", "sh", "-c", f"{static} work; exit 5", status=5)
    assert whole_ms(bench, "works") > ENOUGH_MS


@needs("go")
@unsanitized
def test_a_go_program_is_recorded_from_outside(bench):
    (bench.path / "spin.go").write_text("""package main
        import ("os"; "time")
        //go:noinline
        func spin() { for began := time.Now(); time.Since(began) < 300*time.Millisecond; {} }
        func main() { spin(); os.Exit(len(os.Getenv("LD_PRELOAD"))) }""")
    bench.run("go", "build", "-buildmode=pie", "spin.go", env={"GOCACHE": str(bench.path / "go")})
    bench.tool("record", "./spin")
    assert whole_ms(bench, "main.main") > 10


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for i386")
def test_a_32_bit_program_runs_and_its_time_is_counted(bench):
    (bench.path / "a.s").write_text(
        ".globl _start\n_start: mov $300000000, %ecx\n1: dec %ecx\njnz 1b\n"
        "mov $1, %eax\nmov $7, %ebx\nint $0x80\n"
    )
    bench.run("cc", "-m32", "-nostdlib", "-static", "a.s")
    try:
        bench.run("./a.out", status=7)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit program's stacks" in bench.tool("record", "./a.out", status=7).stderr
    assert bench.info()["cpu_ns"] > 20 * MS


def test_top_shows_a_running_process_and_leaves_nothing(bench, program):
    target = start_target(bench, program)
    (bench.path / "tmp").mkdir()
    ours, its = pty.openpty()
    top = subprocess.Popen(
        [TICKPROF, "top", "-p", str(target.pid)], stdin=its, stdout=its, stderr=its,
        env={**os.environ, "TMPDIR": str(bench.path / "tmp")}, start_new_session=True,
    )
    bench.started.append(top)

    def shows_work():
        order(target, "work")
        return select.select([ours], [], [], 0)[0] and b"works" in os.read(ours, 1 << 16)

    wait_until(shows_work, "the function")
    top.kill()
    wait_until(lambda: not any((bench.path / "tmp").iterdir()), "the recorder's end")
    os.close(ours)
    os.close(its)
