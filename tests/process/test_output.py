"""Output that is hindered, or without end."""

import errno
import os
import shutil
import signal
import subprocess
import time

import pytest
from support import HOST, MS, SANITIZER, as_root, no_tsan, unsanitized


def obedient(bench, *prefix, **settings):
    return bench.start(
        *prefix, HOST, "obeys", stdin=subprocess.PIPE, ON=1, HZ=1000, **bench.mode, **settings
    )


def order(host, letter):
    """Has the host work in a frame of that name and flush; returns the flush's errno."""
    host.stdin.write(letter)
    host.stdin.flush()
    return int(host.stdout.readline().split()[1])


def test_files_are_private(bench):
    bench.host("-c", f"umask 0; '{HOST}' simple", program="sh")
    assert [path.stat().st_mode & 0o777 for path in (bench.out, *bench.files())] == [0o700, 0o600]


def test_no_file_is_made_through_a_symbolic_link(bench):
    host = obedient(bench, FLUSH="1h")
    bench.out.mkdir()
    for second in range(30):
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + second))
        link = bench.out / f"host.{stamp}.{host.pid}.0000.tprof"
        link.symlink_to(bench.path / "victim")
    assert order(host, "a") == 0
    bench.finish(host)
    assert not (bench.path / "victim").exists() and "a" in bench.frames()


@as_root
def test_a_strangers_link_is_no_directory_of_ours(bench):
    (bench.path / "target").mkdir()
    bench.out.symlink_to("target")
    os.lchown(bench.out, 65534, 65534)
    assert "not permitted" in bench.host("simple", OUT=f"{bench.out}/", quiet=False)["stderr"]
    assert not bench.files()
    os.lchown(bench.out, 0, 0)
    bench.host("simple")
    assert bench.files()


def test_a_live_file_is_never_pruned(bench):
    host = obedient(bench)
    assert order(host, "a") == 0
    (live,) = bench.files()
    bench.host("many_flushes", DISK="4K")
    assert live.exists()
    bench.finish(host)


def test_output_resumes_after_the_directory_is_deleted(each_mode):
    host = obedient(each_mode)
    assert order(host, "a") == 0
    shutil.rmtree(each_mode.out)
    assert order(host, "b") == 0
    assert not each_mode.finish(host).stderr
    assert "b" in each_mode.frames() and each_mode.info()["warnings"] == 0


@as_root
@pytest.mark.parametrize("trouble", [errno.ENOSPC, errno.EROFS])
def test_output_resumes_after_a_full_or_read_only_disk(each_mode, trouble):
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("no mount namespaces here")
    spoil, mend = {
        errno.ENOSPC: ("head -c 1M /dev/zero >disk/filler", "rm disk/filler"),
        errno.EROFS: ("mount -o remount,ro disk", "mount -o remount,rw disk"),
    }[trouble]
    script = f'mkdir disk; mount -t tmpfs -o size=256k none disk; {spoil}; exec "$@"'
    host = obedient(each_mode, "unshare", "-m", "sh", "-c", script, "sh", OUT="disk")
    assert order(host, "a") == order(host, "a") == trouble
    each_mode.run("nsenter", "-m", "-t", host.pid, "sh", "-c", f"cd '{each_mode.path}'; {mend}")
    assert order(host, "b") == 0
    disk = f"/proc/{host.pid}/cwd/disk"
    assert "b" in each_mode.frames(disk) and each_mode.info(disk)["losses"]["sink"] > 0
    assert each_mode.finish(host).stderr.count(os.strerror(trouble) + "; samples are dropped") == 1


def test_a_message_to_a_closed_pipe_kills_nothing(bench):
    host = obedient(bench, "sh", "-c", 'read -r go; exec "$@"', "sh", DEPTH="deep")
    host.stderr.close()
    assert order(host, "\na") == 0
    host.stdin.close()
    assert host.wait(30) == 0


@no_tsan
def test_a_stuck_sink_holds_up_neither_exit_nor_stop(bench):
    bench.host("stuck_sink", "exit", ON=0)
    bench.host("stuck_sink", "stop", ON=0)
    assert "recovered" in bench.frames("saved")


def test_samples_that_find_no_room_are_counted_and_keep_their_time(bench):
    bench.host("stuck_sink", "recover", ON=0)
    dropped = bench.info("saved")["losses"]["buffer_full"]
    assert dropped > 0 and bench.folded("saved")["[lost]"] == pytest.approx(dropped / 10)


def test_endless_names_stacks_and_labels_level_off(each_mode):
    told = each_mode.host("endless_names", HZ=10000, MEMORY="4M", DISK="1M", quiet=False)
    assert SANITIZER or told["growth_kib"] < (4 + (20 if each_mode.mode else 1)) * 1024
    assert sum(path.stat().st_size for path in each_mode.files()) < 1.5 * 2**20
    assert "[overflow]" in each_mode.frames() and each_mode.info()["losses"]["name"] > 0


def test_weights_add_up_across_a_stop_and_continue(each_mode):
    host = obedient(each_mode)
    order(host, "a")
    host.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    host.send_signal(signal.SIGCONT)
    order(host, "b")
    elapsed_ns = int(each_mode.finish(host).stdout.split()[1])
    main = next(thread for thread in each_mode.info()["threads"] if thread["tid"] == host.pid)
    # A look falls anywhere in its period of 5 ms, so one may be missing at either end.
    assert elapsed_ns - 10 * MS < main["wall_ns"] < elapsed_ns + (1000 if SANITIZER else 100) * MS
    assert main["cpu_ns"] < 400 * MS


@unsanitized
def test_a_step_of_the_wall_clock_moves_times_and_no_weight(bench):
    shim = bench.compile("step.so", "clock_step.c", "-shared", "-fPIC")
    host = obedient(bench, env={"LD_PRELOAD": str(shim)})
    order(host, "a")
    (bench.path / "step").touch()
    order(host, "b")
    elapsed_ns = int(bench.finish(host).stdout.split()[1])
    info = bench.info()
    assert info["wall_ns"] == pytest.approx(elapsed_ns, abs=100 * MS)
    assert info["last_ns"] - info["first_ns"] == pytest.approx(3600e9, abs=60e9)
