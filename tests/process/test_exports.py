"""What the exports hold. test_viewers.py has other programs read them."""

import json

import pytest
import tprof

ODD_NAME = b"bad\xff</script>\"\n"


@pytest.fixture
def shop(bench):
    writer = tprof.Writer(labels={"version": "1"}).add("main;parse", 30, labels={"route": "/a"})
    writer.add("main;wait", 50, cpu=0).add(["main", ODD_NAME], 10).add("main;parse", 20)
    writer.save(bench.out / "shop.tprof")
    return bench


def test_trace_slices_nest_and_last_as_long_as_their_samples(shop):
    events = json.loads(shop.tool("export", "-f", "trace").stdout)["traceEvents"]
    opened, lasted = [], {}
    for event in events:
        if event["ph"] == "B":
            opened.append(event)
        elif event["ph"] == "E":
            begin = opened.pop()
            assert begin["name"] == event["name"] and begin["ts"] >= tprof.EPOCH_NS // 1000
            lasted[event["name"]] = lasted.get(event["name"], 0) + event["ts"] - begin["ts"]
    assert not opened
    assert (lasted["main"], lasted["parse"], lasted["wait"]) == (110_000, 50_000, 50_000)
    assert {e["name"]: e["args"]["name"] for e in events if e["ph"] == "M"} == {
        "thread_name": "main", "process_name": "shop",
    }


def test_jsonl_is_a_sample_a_line(shop):
    lines = [json.loads(line) for line in shop.tool("export", "-f", "jsonl").stdout.splitlines()]
    assert lines[0].pop("run") == shop.info()["processes"][0]["run"]
    assert lines[0] == {
        "time_ns": tprof.EPOCH_NS + 30 * 10**6, "samples": 30, "cpu_ns": 30 * 10**6,
        "wall_ns": 30 * 10**6, "pid": 100, "tid": 1, "service": "shop", "thread": "main",
        "host": "box", "labels": {"route": "/a"}, "stack": ["main", "parse"],
    }
    assert len(lines) == 4 and lines[2]["stack"][1] == ODD_NAME.decode(errors="replace")


def test_folded_stacks_can_start_with_a_group(shop):
    assert shop.folded("--by", "label:route")["/a;main;parse"] == 30
