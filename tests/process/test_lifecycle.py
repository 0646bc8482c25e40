"""Every call of the session in every state, against the table in docs/frames.md."""

import random
import re
from errno import EALREADY, EINVAL, ESRCH

import pytest
from support import HOST, unsanitized

pytestmark = unsanitized

# A state's name after a slash is the one that resume, or a child's first flush, leads to.
TABLE = {
    "off": {
        "start": (0, "sampling"), "delay": (0, "delayed"), "bad-start": (EINVAL, "off"),
        "flush": (ESRCH, "off"), "stop": (EALREADY, "off"), "suspend": (EALREADY, "off"),
        "resume": (ESRCH, "off"), "fork": (0, "off"),
    },
}
for state, flushed, suspended, forked in (
    ("delayed", (0, "delayed"), "suspended/delayed", "delayed"),
    ("sampling", (0, "sampling"), "suspended/sampling", "forked/sampling"),
    ("forked/sampling", (0, "sampling"), "suspended/sampling", "forked/sampling"),
    ("standby", (ESRCH, "standby"), "suspended/standby", "forked/standby"),
    ("forked/standby", (ESRCH, "standby"), "suspended/standby", "forked/standby"),
):
    starts = ("start", "delay", "bad-start")
    TABLE[state] = {
        **{call: (EALREADY, state) for call in starts},
        "flush": flushed, "stop": (0, "off"), "suspend": (0, suspended), "resume": (ESRCH, state),
        "fork": (0, forked),
    }
    if state.endswith("standby"):
        TABLE[state].update({"start": (0, "sampling"), "delay": (0, "delayed")})
        TABLE[state]["bad-start"] = (EINVAL, state)
    TABLE[suspended] = {
        "start": (0, "sampling"), "delay": (0, "delayed"), "bad-start": (EINVAL, suspended),
        "flush": (ESRCH, suspended), "stop": (0, "off"), "suspend": (EALREADY, suspended),
        "resume": (0, suspended.partition("/")[2]), "fork": (0, suspended),
    }

WAYS_IN = {
    "off": [], "delayed": ["delay"], "sampling": ["start"], "forked/sampling": ["start", "fork"],
    "suspended/sampling": ["start", "suspend"], "suspended/delayed": ["delay", "suspend"],
    "standby": [], "forked/standby": ["fork"], "suspended/standby": ["suspend"],
}


def check(bench, state, calls):
    done = bench.run(HOST, "calls", "-", *calls, ON=int(state == "standby") and state, **bench.mode)
    expected = []
    for call in calls:
        error, state = TABLE[state][call]
        if bench.mode:  # a child with native stacks has its threads at once
            state = state.removeprefix("forked/")
        running = state in ("delayed", "sampling", "forked/sampling")
        expected.append((call, error, running, state in ("sampling", "standby")))
    found = re.findall(r"outcome: (\d+) (\d) (\d)", done.stdout)
    assert [(call, *map(int, words)) for call, words in zip(calls, found)] == expected


@pytest.mark.parametrize("state", WAYS_IN)
def test_each_call_has_one_outcome(each_mode, state):
    first = "standby" if state.endswith("standby") else "off"
    for call in TABLE[state]:
        sequel = ["stop"] if call == "bad-start" else ["resume", "flush"]
        check(each_mode, first, [*WAYS_IN[state], call, *sequel])


@pytest.mark.parametrize("seed", range(3))
def test_calls_in_any_order(each_mode, seed):
    calls = ["start", "delay", "flush", "stop", "suspend", "resume", "fork"]
    check(each_mode, "off", random.Random(seed).choices(calls, k=100))


def test_a_failed_start_tells_the_callback_why_and_then_lets_go_of_it(bench):
    done = bench.run(HOST, "fails_to_start")
    assert "logged: the option for TICKPROF_HZ" in done.stdout and "no metric" in done.stderr
