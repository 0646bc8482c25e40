"""The benchmark harness. Regressions here are in a counted metric, so no test asserts a speed."""

import json
import re

import pytest
from support import BUILD, FIXTURES, LINK, SOURCE, built_with, no_tsan, unsanitized

pytestmark = [built_with("JANSSON"), no_tsan]

BRIEFLY = ["--time", "2ms", "--warm-up", "1ms"]
BY_WORK = ["--filter", "phases", "--metrics", "work"]


def run(bench, *words, program=BUILD / "tests/hosts/benchmarks", **options):
    return bench.run(program, *BRIEFLY, *words, **options)


def spans(parent, above=""):
    for span in parent.get("benchmarks") or parent["spans"]:
        yield above + span["name"], span
        yield from spans(span, f"{above}{span['name']}/")


def medians(bench, *words, **options):
    return {
        path: [measure["median"] for measure in span["metrics"].values()]
        for path, span in spans(json.loads(run(bench, "--save", "-", *words, **options).stdout))
    }


def test_the_report_is_the_span_tree(bench):
    lines = run(bench, "--filter", "phases", "--metrics", "work,wall").stdout.splitlines()
    assert [re.sub(r" +", " ", re.split(r" +[\d.]+ [nu]s", line)[0]) for line in lines[1:6]] == [
        "phases 1 1300 ops", " first 1 900 ops 69.2%", " outer 1 400 ops 30.8%",
        " middle 1 100 ops 25.0%", " odd\\x1b[31m\ufffd 3 300 ops 75.0%",
    ]
    assert re.search(r"iterations, [\d.]+ [KMG]iB/s", lines[6])


def test_parameters_variants_and_steps_outside_the_measurement(bench):
    values = [0, 1, 4, 16, 20, 30, 40, 41, -1]
    names = [f"sized/{variant}/{value}" for value in values for variant in ("once", "twice")]
    assert run(bench, "--list").stdout.split() == ["phases", "memory", "fibers", *names]
    assert medians(bench, "--filter", "/4.?$", "--metrics", "work") == {
        f"sized/{variant}/{value}": [factor * value]
        for value in (4, 40, 41) for variant, factor in (("once", 1), ("twice", 2))
    }
    done = run(bench, "--filter", "/16", "--metrics", "work", "--iterations", 3)
    assert "2.00 times sized/once/16" in done.stdout and done.stderr == 2 * "torn down 16\n"
    assert int(re.search(r"\(([\d,]+) iterations", done.stdout)[1].replace(",", "")) % 3 == 0


def test_frames_of_other_fibers_are_part_of_the_iteration(bench):
    assert medians(bench, "--filter", "fibers", "--metrics", "work") == {
        "fibers": [40], "fibers/before": [10], "fibers/task": [20],
    }


@unsanitized
def test_allocations_are_as_exact_beside_a_heap_profile(bench):
    words = "--filter", "memory", "--metrics", "allocations,allocated,heap,heap-peak"
    assert medians(bench, *words, ON=1, HEAP="1K") == medians(bench, *words)
    assert bench.tool("export", "-f", "folded", "--metric", "alloc").stdout


@unsanitized
def test_known_faults_and_allocations_are_exact(bench):
    metrics = "faults,allocations,allocated,heap,heap-peak"
    assert medians(bench, "--filter", "memory", "--metrics", metrics) == {
        "memory": [25, 4, 6064, 0, 6024],
        "memory/touch": [25, 0, 0, 0, 0],
        "memory/take": [0, 4, 6064, 6024, 6024],
        "memory/give": [0, 0, 0, -6024, 0],
    }


def test_a_counter_that_is_denied_is_not_zero(bench):
    done = run(bench, "--filter", "phases", "--metrics", "wall,cycles", "--save", "saved", PERF=0)
    assert "cycles is unavailable: TICKPROF_PERF is 0" in done.stderr
    assert done.stdout.count("unavailable") == 5 and "Measuring costs" in done.stdout
    saved = json.loads((bench.path / "saved").read_text())
    assert saved["benchmarks"][0]["metrics"]["cycles"]["median"] is None


def test_a_regression_exits_3_and_names_the_span(bench):
    def compare(amount, *words, status=0):
        env = {"WORK": str(amount)}
        return run(bench, *BY_WORK, "--baseline", "base", *words, env=env, status=status)

    run(bench, "--filter", "phases", "--save", "base")
    assert compare(100).stderr == compare(109).stderr == ""
    slower = compare(130, status=3)
    assert re.findall(r"regression in (\S+): work (\S+)", slower.stderr) == [
        ("phases/outer/middle", "+30.0%")
    ]
    assert "+30.0% WORSE" in slower.stdout and "-50.0% better" in compare(50).stdout
    compare(130, "--threshold", 31)
    compare(130, "--metrics", "gain")
    compare(50, "--metrics", "gain", status=3)


def test_rounds_at_another_pace_decide_nothing(bench):
    run(bench, "--filter", "memory", "--save", "base")
    saved = json.loads((bench.path / "base").read_text())
    saved["benchmarks"][0]["paces"] = [1 for _ in saved["benchmarks"][0]["paces"]]
    (bench.path / "base").write_text("\ufeff" + json.dumps(saved, indent=1))
    done = run(bench, "--filter", "memory", "--baseline", "base", "--patience", "1ms")
    assert "memory/touch cannot be judged" in done.stderr and "undecided" in done.stdout


def test_a_baseline_of_each_version_opens(bench):
    words = [*BY_WORK, "--baseline", FIXTURES / "baseline-1.json"]
    assert run(bench, *words).stdout.count("+0.0%") == 5
    run(bench, *words, env={"WORK": "200"}, status=3)


@pytest.mark.parametrize(
    "change, message",
    [
        (None, "No such file or directory; make one with --save"),
        (lambda text: text[:-9], "is not JSON"),
        (lambda text: "{}", "not written by --save"),
        (lambda text: text.replace('"version":1', '"version":2'), "later version"),
        (lambda text: text.replace('"work"', '"toil"'), "has not measured work"),
        (lambda text: text.replace('"rounds":[', '"rounds":[1,'), "differ in length"),
        (lambda text: text.replace("phases", "other"), "none of these benchmarks"),
    ],
)
def test_a_bad_baseline_is_a_clear_error(bench, change, message):
    if change:
        (bench.path / "base").write_text(change((FIXTURES / "baseline-1.json").read_text()))
    assert message in run(bench, *BY_WORK, "--baseline", "base", status=1).stderr


def test_google_benchmarks_layout(bench):
    document = json.loads(run(bench, *BY_WORK, "--google-json", "-").stdout)
    whole, first = document["benchmarks"][:2]
    assert document["context"]["num_cpus"] > 0 and whole["bytes_per_second"] > 0
    assert (first["name"], first["run_type"], first["time_unit"], first["work"]) == (
        "phases/first", "iteration", "ns", 900,
    )
    assert whole["real_time"] > 0 and whole["cpu_time"] > 0 and whole["iterations"] > 0


def test_mistakes_are_explained_before_any_measuring(bench):
    assert 'no metric "wal"' in run(bench, "--metrics", "wal", status=2).stderr
    assert "no benchmark matches" in run(bench, "--filter", "nothing", status=1).stderr
    assert "did you mean --filter" in run(bench, "--fitler", "x", status=2).stderr
    unwritable = run(bench, "--save", "missing/file", status=1)
    assert "cannot write missing/file" in unwritable.stderr and not unwritable.stdout


@unsanitized
@pytest.mark.parametrize("compiler, standard", [("cc", "c11"), ("c++", "c++17")])
def test_the_macros_compile_cleanly_and_name_a_mistake(bench, compiler, standard):
    source = bench.path / ("one.c" if compiler == "cc" else "one.cc")
    source.write_text(
        "#include <tickprof/bench.h>\n"
        "TICKPROF_BENCH(a) { int x = 1; TICKPROF_BENCH_HIDE(x); TICKPROF_BENCH_KEEP(x * 2.5); }\n"
        "TICKPROF_BENCH_RANGE(a, 1, 8, 2); TICKPROF_BENCH_SETUP(b) {}\n"
        "TICKPROF_BENCH_MAIN()\n"
    )
    bench.run(
        compiler, f"-std={standard}", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow",
        "-Werror", f"-I{SOURCE}/include", source, *LINK, "-ltickprof-bench",
    )
    assert ':3: benchmark "b" has no TICKPROF_BENCH' in bench.run("./a.out", status=1).stderr


def test_the_sample_shows_every_phase_while_it_is_also_sampled(bench):
    sample = BUILD / "samples/pipeline/bench"
    out = run(bench, "--filter", "e/1000$", "--time", "100ms", program=sample, ON=1, HZ=1000).stdout
    assert re.findall(r"^ +([a-z]+) ", out, re.M) == "parse process sort sum serialize".split()
    assert "serialize" in bench.frames()
