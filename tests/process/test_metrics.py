"""--metric, and --clock as its other name."""

import pytest
import tprof
from support import SOURCE, TICKPROF


@pytest.fixture
def waiting(bench):
    tprof.Writer().add("main;work", 10).add("main;wait", 40, 0).save(bench.out / "a.tprof")
    return bench


@pytest.mark.parametrize(
    "words", [["report"], ["export", "-f", "folded"], ["diff", "--split=+5ms"]]
)
def test_metric_and_clock_are_one_option(waiting, words):
    def output(*flags):
        return waiting.tool(*words, *flags).stdout

    assert output("--metric=wall") == output("--clock=wall") != output()
    assert output("--clock=wall", "--metric=cpu") == output()


@pytest.mark.parametrize("command", ["report", "top", "diff"])
@pytest.mark.parametrize("flag", ["--metric", "--clock"])
def test_an_unknown_metric_is_refused_under_the_name_given(waiting, command, flag):
    refusal = waiting.tool(command, flag, "sun", status=2).stderr
    assert f"{flag} takes cpu, wall, " in refusal and 'or lock-hold, not "sun"' in refusal


def test_the_completion_offers_the_metrics(bench):
    offered = bench.run("bash", "-c", f"""
        . '{SOURCE}/tools/completion/tickprof'; COMP_WORDS=(tickprof diff --metric ''); COMP_CWORD=3
        _tickprof '{TICKPROF}'; echo "${{COMPREPLY[@]}}" """).stdout
    assert offered.split() == [
        "cpu", "wall", "alloc", "alloc-count", "live", "live-count", "peak", "lock-wait",
        "lock-hold",
    ]
