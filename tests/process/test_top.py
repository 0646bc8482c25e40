"""tickprof top, driven in a terminal."""

import re
import time

import tprof
from support import TICKPROF, needs, wait_until


@needs("tmux")
def test_it_follows_a_growing_directory_and_obeys_keys(bench):
    def tmux(*words):
        return bench.run("tmux", "-S", bench.path / "tmux", "-f", "/dev/null", *words).stdout

    def await_screen(pattern):
        return wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)

    bench.out.mkdir()
    command = f"'{TICKPROF}' top --window 10m; echo status $?; sleep 100"
    tmux("new-session", "-d", "-x", 80, "-y", 12, command)
    try:
        await_screen("Waiting for samples")
        writer = tprof.Writer(real_ns=time.time_ns() - 1200 * 10**9).add("long_ago", 60_000)
        writer.add("gap", 1_000_000, cpu=0).add("main;work", 2000)
        for number in range(30):
            writer.add(f"main;small_{number}")
        writer.save(bench.out / "a.tprof")
        screen = await_screen(r"(?s)^Last 10m.*FUNCTION\n[^\n]* work\n.*more").string
        assert "long_ago" not in screen
        tmux("send-keys", "s")
        await_screen(r"FUNCTION\n.* main\n")
        tmux("send-keys", "c")
        await_screen(r"FUNCTION\n.* gap\n")
        heap = tprof.HeapWriter(pid=200, real_ns=time.time_ns() - 60 * 10**9)
        heap.alloc("cache", 100 << 20)
        heap.wait(1000).add("busy", 1000).save(bench.out / "b.tprof")
        await_screen(r" busy\n")
        tmux("send-keys", "c", "c", "c")
        await_screen(r"LIVE SELF.*FUNCTION\n +100 MiB .* cache\n")
        tmux("send-keys", "q")
        await_screen("^status 0")
    finally:
        tmux("kill-server")


def test_without_a_terminal_it_points_to_report(bench):
    assert "tickprof report --since 15s" in bench.tool("top", status=2).stderr
