"""Requests, in programs that time their own."""

import pytest
from support import HOST, SANITIZER, SOURCE


def names(bench, *words):
    return {name["name"]: name for name in bench.info(*words)["requests"]["names"]}


def test_percentiles_the_slowest_and_their_samples(each_mode):
    done = each_mode.run(HOST, "times_requests", ON=1, HZ=1000, FLUSH="100ms", **each_mode.mode)
    least, most = zip(*(map(int, line.split()) for line in done.stdout.splitlines()))
    query = names(each_mode)["query"]
    assert (query["count"], query["open"]) == (400, 0)
    for key, rank in ("p50_ns", 200), ("p90_ns", 360), ("p99_ns", 396), ("max_ns", 400):
        assert 0.98 * sorted(least)[rank - 1] <= query[key] <= 1.02 * sorted(most)[rank - 1], key

    slowest = each_mode.info()["requests"]["slowest"]
    number = int(slowest[0]["id"].removeprefix("trace-"))
    assert 0.999 * max(least) <= slowest[0]["duration_ns"] <= 1.001 * most[number]
    assert slowest[0]["labels"] == {"tenant": "large" if number % 100 == 99 else "small"}

    inside = each_mode.frames("--request", "query", clock="cpu")
    assert {"slow_work", "quick_work"} <= inside and "between" not in inside
    one = each_mode.frames("--request", "trace-199", clock="cpu")
    assert "slow_work" in one and "quick_work" not in one
    assert "slow_work" in each_mode.frames("--slower-than", "30ms", clock="cpu")
    assert not any(each_mode.info()["losses"][key] for key in ("request", "request_misuse"))


def test_queues_other_threads_fibers_and_one_that_never_ends(each_mode):
    each_mode.host("hands_over_requests")
    found = names(each_mode)
    assert {name: (found[name]["count"], found[name]["open"]) for name in found} == {
        "outer": (1, 0), "handed": (1, 0), "never ends": (0, 1),
    }
    requests = each_mode.info()["requests"]
    (handed,) = [request for request in requests["slowest"] if request["name"] == "handed"]
    assert 30e6 <= handed["queued_ns"] <= handed["duration_ns"] - 40e6
    assert [request["id"] for request in requests["oldest_open"]] == ["stuck-1"]
    assert "slow_work" in each_mode.frames("--request", "handed", clock="cpu")
    assert "slow_work" not in each_mode.frames("--request", "outer")


def test_the_outer_request_goes_on_when_another_thread_ends_the_inner(each_mode):
    each_mode.host("has_an_inner_request_ended_elsewhere")
    assert "slow_work" in each_mode.frames("--request", "outer", clock="cpu")


def test_requests_that_never_end_leave_room_for_others_and_all_count(bench):
    bench.host("leaks_requests")
    leaked = names(bench)["leaked"]
    assert (leaked["count"], leaked["open"]) == (1, 16383)
    assert "has a record" in [request["id"] for request in bench.info()["requests"]["slowest"]]


def test_misuse_is_counted_and_harms_nothing(bench):
    assert bench.host("misuses_requests")["misuses"] == 6
    assert {name: it["count"] for name, it in names(bench).items()} == {"[unnamed]": 1, "next": 1}


def test_endless_names_ids_and_open_requests_stay_bounded_and_all_count(each_mode):
    each = 30_000 if SANITIZER else 300_000
    told = each_mode.host("floods_with_requests", each)
    found = names(each_mode)
    assert len(found) <= 128 + 4 and found["[other]"]["count"] > 3 * each
    assert sum(name["count"] for name in found.values()) == 8 * each + 1
    assert found["common"]["count"] == 4 * each + 1 and found["common"]["open"] > 15_000
    assert each_mode.info()["losses"]["request"] > 0
    assert each_mode.info()["bytes"] < 1 << 20 and (SANITIZER or told["grew_kib"] < 4096)


@pytest.mark.skipif(SANITIZER == "thread", reason="children are not sampled")
def test_a_forked_child_has_only_the_request_that_forked(each_mode):
    child = each_mode.host("forks_in_a_request")["child"]
    found = names(each_mode, "--process", child)
    assert {name: (it["count"], it["open"]) for name, it in found.items()} == {"forking": (1, 0)}


def test_with_sampling_off_no_request_begins(bench):
    assert bench.host("misuses_requests", ON=0)["misuses"] == 1


@pytest.mark.parametrize("compiler", ["cc -xc", "c++ -xc++"])
def test_the_calls_compile_away(bench, compiler):
    (bench.path / "a.src").write_text(
        "#include <tickprof.h>\n"
        "int main(int count, char **words) {\n"
        "  TICKPROF_REQUEST(words[0]);\n"
        "  struct tickprof_request request = tickprof_request_begin(\"name\");\n"
        "  tickprof_request_set_id(tickprof_request_current(), \"id\");\n"
        "  tickprof_request_queue(request); tickprof_request_resume(request);\n"
        "  tickprof_request_end(request);\n"
        "  tickprof_lock_wait_begin(words); tickprof_lock_wait_end(1);\n"
        "  tickprof_lock_release(words);\n"
        "  tickprof_heap_alloc(words, 1); tickprof_heap_free(words);\n"
        "  return count - 1;\n"
        "}\n"
    )
    name, language = compiler.split()
    words = name, language, "-Wall", "-Wextra", "-Werror", f"-I{SOURCE}/include", "a.src"
    bench.run(*words, "-c")
    bench.run(*words, "-DTICKPROF_DISABLE")
    bench.run(bench.path / "a.out")
