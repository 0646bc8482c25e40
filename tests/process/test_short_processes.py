"""Processes that live for milliseconds under tickprof record."""

import os
import re
from pathlib import Path

import pytest
import tprof
from support import MS, TICKPROF, as_root, unsanitized, wait_until

pytestmark = unsanitized
RUNS = 60
# At this rate, few processes live to see a tick.
RARELY = ("--hz", "20")

FORKS = """#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
static void work(void)
{
    for (long end = cpu_ns() + 1000000; cpu_ns() < end;)
        continue;
    dprintf(1, "%d %ld\\n", getpid(), cpu_ns());
}
int main(void)
{
    for (int run = 0; run < RUNS; run++) {
        if (fork() == 0) {
            CHILD;
        }
        wait(NULL);
    }
}
"""
CHROOT = """#include <unistd.h>
__attribute__((noinline)) int wait_inside(void) { return usleep(200000) + 1; }
int main(void)
{
    return chroot(".") || !wait_inside();
}
"""
PLUGIN = """#include <time.h>
void NAME(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
        for (volatile int at = 0; at < 100000; at++)
            continue;
}
"""
SWAP = """#include <dlfcn.h>
#include <unistd.h>
int main(void)
{
    void *first = dlopen("./used.so", RTLD_NOW);
    ((void (*)(void))dlsym(first, "used"))();
    dlclose(first);
    return !dlopen("./idle.so", RTLD_NOW) || usleep(60000);
}
"""


def build(bench, name, source, *flags):
    (bench.path / "source.c").write_text(source)
    return bench.compile(name, bench.path / "source.c", *flags)


def repeated(command, runs=RUNS):
    return ["sh", "-c", f"for run in {'x ' * runs}; do {command}; done"]


def shared_files(bench):
    return list(bench.out.glob("brief-processes.*"))


@pytest.mark.parametrize("end", ["exit", "_exit"])
def test_the_cpu_time_of_each_process_is_counted_with_or_without_a_sample(bench, end):
    program = build(bench, "forks", FORKS, f"-DRUNS={RUNS}", f"-DCHILD=work(); {end}(0)")
    lines = bench.tool("record", *RARELY, program).stdout.splitlines()
    used = dict(map(int, line.split()) for line in lines)
    found = {process["pid"]: process["cpu_ns"] for process in bench.info()["processes"]}
    assert len(used) == RUNS and shared_files(bench)
    assert all(found[pid] > 0.9 * cpu_ns for pid, cpu_ns in used.items())
    assert sum(found[pid] for pid in used) == pytest.approx(sum(used.values()), rel=0.25)


def test_a_process_without_a_sample_makes_no_file_and_keeps_its_name_and_labels(bench):
    done = bench.tool("record", *RARELY, "--labels", "job=test", *repeated("/bin/true"))
    assert re.search(rf"from {RUNS + 1} processes; 0 dropped", done.stderr)
    for path in bench.out.glob("true.*"):
        assert any(sample.count for sample in tprof.samples(path))
    info = bench.info("--process", "true", "--label", "job=test")
    assert [p["program"] for p in info["processes"]] == [os.path.realpath("/bin/true")] * RUNS
    assert info["cpu_ns"] > RUNS * MS / 20


@pytest.mark.parametrize("setting", ["TICKPROF_OUT=elsewhere", "TICKPROF_LABELS=job=other"])
def test_a_process_with_other_settings_writes_its_own_file(bench, setting):
    bench.tool("record", *RARELY, "env", setting, *repeated("/bin/true"))
    assert len(list(bench.path.glob("*/true.*.tprof"))) == RUNS


def test_a_process_that_outlives_the_recorder_writes_its_own_file(bench):
    script = '(while [ -e "$TICKPROF_RECORDER" ]; do :; done; /bin/true) >&- 2>&- &'
    bench.tool("record", *RARELY, "sh", "-c", script)
    wait_until(lambda: list(bench.out.glob("true.*")), "its file")


def test_a_broken_note_is_shown_and_spoils_no_other(bench):
    script = 'printf "brief %s\\n" 01 0 ffff zz >"$TICKPROF_RECORDER"; /bin/true; exit'
    done = bench.tool("record", *RARELY, "sh", "-c", script)
    assert "brief ffff\n" in done.stderr and "from 2 processes" in done.stderr


def test_a_limit_on_the_shared_file_is_told_and_harms_nobody(bench):
    command = [TICKPROF, "record", *RARELY, *repeated("/bin/true")]
    done = bench.run("prlimit", "--fsize=4096", *command)
    assert re.search(r"the CPU time of \d+ processes without a sample is missing", done.stderr)
    assert not bench.tool("info").stderr


def test_a_child_that_goes_straight_to_sleep_is_sampled_from_its_first_tick(bench):
    program = build(bench, "forks", FORKS, f"-DRUNS={RUNS}", "-DCHILD=usleep(5000); exit(0)")
    bench.tool("record", program)
    asleep_ms = sum(ms for stack, ms in bench.folded().items() if ";usleep;" in stack)
    assert asleep_ms > 0.6 * 5 * RUNS


@as_root
def test_a_process_that_leaves_procfs_at_once_still_has_its_waits(bench):
    program = build(bench, "jailed", CHROOT)
    (bench.path / bench.out.relative_to("/")).mkdir(parents=True)
    bench.tool("record", *RARELY, program)
    stacks = bench.folded(Path(f"{bench.path}{bench.out}"))
    assert sum(ms for stack, ms in stacks.items() if "main;wait_inside;usleep" in stack) >= 100


def test_a_plugin_that_goes_before_the_first_tick_is_not_named_after_the_next(bench):
    for name in ("used", "idle"):
        build(bench, f"{name}.so", PLUGIN, f"-DNAME={name}", "-shared", "-fPIC")
    bench.tool("record", "--hz", "100", *repeated(build(bench, "swap", SWAP, "-ldl"), 8))
    assert "idle" not in bench.frames(clock="cpu")
