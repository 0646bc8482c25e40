"""What ends up in stacks."""

import os

import pytest
import tprof
from support import BUILD, CXX_HOST, HOST, MS, built_with, no_tsan, unsanitized, SOURCE


def test_time_goes_to_the_frame_and_the_labels_that_were_current(bench):
    told = bench.host("simple")
    wall, cpu = bench.folded(), bench.folded(clock="cpu")
    in_frames = sum(ms for stack, ms in wall.items() if stack.startswith("outer"))
    assert in_frames == pytest.approx(told["elapsed_ns"] / MS, rel=0.02)
    assert wall["outer;idle"] >= 90 and wall["outer;busy"] >= 90
    assert cpu["outer;busy"] == pytest.approx(100, abs=10)
    assert cpu.get("outer;idle", 0) < 8
    labels = {(s.stack[-1], s.labels.get("route")) for s in tprof.samples(*bench.files())}
    assert {pair for pair in labels if pair[0] in ("busy", "idle")} == {
        ("busy", "/busy"), ("idle", None),
    }


@pytest.mark.parametrize(
    "limit, depth", [(None, 128), (None, 129), (None, 12800), (4, 5), (1024, 1024), (1024, 1025)]
)
def test_a_stack_past_the_limit_keeps_its_root_and_is_marked(bench, limit, depth):
    bench.host("deep", depth, **({"DEPTH": limit} if limit else {}))
    limit = limit or 128
    stacks = bench.folded()
    deepest = ["root", *["level"] * (limit - 1), *["[truncated]"] * (depth > limit)]
    assert stacks[";".join(deepest)] >= 25
    assert stacks["root;after"] >= 25
    assert (bench.info()["losses"]["depth"] > 0) == (depth > limit)


def test_stacks_are_right_after_skipped_and_surplus_pops(bench):
    bench.host("unbalanced")
    assert {"root;after_pop_to", "root;after_scope", "root;[unknown]"} <= bench.folded().keys()
    assert bench.info()["losses"]["unbalanced"] == 3


@unsanitized
def test_a_fiber_keeps_its_stack_and_labels_across_threads(bench):
    bench.host("fibers")
    samples = tprof.samples(*bench.files())
    assert len({s.tid for s in samples if s.stack == ("fiber", "turn")}) == 2
    assert bench.folded()["scheduler;between"] >= 80
    for sample in samples:
        assert not {"fiber", "scheduler"} <= set(sample.stack)
        assert sample.stack != ("fiber", "turn") or sample.labels == {"task": "fiber"}
        assert "scheduler" not in sample.stack or not sample.labels


@unsanitized
def test_fibers_that_are_not_announced_do_no_harm(bench):
    bench.host("fibers", "untold")
    assert bench.info()["losses"]["unbalanced"] > 0


def test_cxx_frames_have_qualified_names_and_survive_exceptions(bench):
    bench.run(CXX_HOST, "frames")
    stacks = bench.folded()
    hottest = max(stacks, key=stacks.get).split(";")
    assert len(hottest) == 2 and hottest[0] == "frames"
    assert hottest[1] in ("shop::Basket<Item>::total", "shop::Basket<int>::total")


@no_tsan
def test_a_blocked_thread_is_in_every_flush(bench):
    told = bench.host("blocked", ON=0, FLUSH="50ms")
    stuck = [s for s in tprof.samples(*bench.files()) if s.stack == ("stuck",)]
    assert len(stuck) >= 5
    assert all(sample.labels == {"job": "forever"} for sample in stuck)
    assert sum(s.wall_ns for s in stuck) >= told["elapsed_ns"] - MS
    assert sum(s.cpu_ns for s in stuck) < 5 * MS


def test_time_outside_frames_is_shown_as_such(bench):
    bench.host("frameless")
    cpu = {}
    for sample in tprof.samples(*bench.files()):
        key = (sample.thread, *sample.stack)
        cpu[key] = cpu.get(key, 0) + sample.cpu_ns / MS
    assert cpu["plain", "[no frame]"] == pytest.approx(120, abs=10)
    assert cpu["[other threads]", "[no frame]"] == pytest.approx(120, abs=15)
    assert cpu["host", "[no frame]"] >= 115
    assert cpu["host", "framed"] == pytest.approx(30, abs=5)


def test_cpu_time_from_before_the_flusher_woke_is_the_threads_own(bench):
    bench.run("taskset", "-c", min(os.sched_getaffinity(0)), HOST, "deep", 2, ON=1, HZ=1000)
    assert sum(t["cpu_ns"] for t in bench.info()["threads"] if t["tid"] == 0) < 2 * MS


@built_with("SERVICE")
def test_the_sample_service_shows_lua_frames_and_routes(bench):
    programs = BUILD / "samples/service"
    service = bench.start(
        programs / "notes", SOURCE / "samples/service/handlers.lua", "notes.db", ON=1, HZ=1000
    )
    bench.run(programs / "notes-load", service.stdout.readline().strip(), 1)
    service.terminate()
    bench.finish(service)
    searches = [s for s in tprof.samples(*bench.files()) if "lua:search_notes" in s.stack]
    assert {sample.labels["route"] for sample in searches} == {"/search"}
    assert any(sample.stack[-2:] == ("lua:sql", "sql_step") for sample in searches)
    assert not any(bench.info()["losses"].values())
