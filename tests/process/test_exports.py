"""Exports, read by the programs that they are for."""

import base64
import json
import re

import pytest
import tprof
from support import FIXTURES, SOURCE, needs, wait_until

ODD_NAME = b"bad\xff</script>\"\n"


@pytest.fixture
def shop(bench):
    writer = tprof.Writer(labels={"version": "1"}).add("main;parse", 30, labels={"route": "/a"})
    writer.add("main;wait", 50, cpu=0).add(["main", ODD_NAME], 10).add("main;parse", 20)
    writer.save(bench.out / "shop.tprof")
    return bench


def pprof(bench, *words, view="-top"):
    bench.tool("export", "-f", "pprof", "-o", "out.pb.gz", *words)
    path = bench.path / "out.pb.gz"
    assert path.is_file()
    return bench.run(
        "go", "tool", "pprof", view, "-unit=us", "-nodefraction=0", path,
        env={"GOCACHE": str(bench.path / "cache"), "GOTOOLCHAIN": "local"},
    ).stdout


@needs("go")
@pytest.mark.parametrize("clock, total, parse", [("cpu", 60, 50), ("wall", 110, 50)])
def test_pprof_has_the_reports_totals(shop, clock, total, parse):
    assert f"{total:#.3g}".rstrip(".") + " ms of" in shop.tool("report").stdout
    top = pprof(shop, "--clock", clock)
    assert f"Type: {clock}" in top and f"of {total}000us total" in top
    assert re.search(rf"^ *{parse}000us .* parse$", top, re.M)
    assert re.search(r"30000\S* .*: /a", pprof(shop, "--clock", clock, view="-tags"))


@needs("go")
def test_pprof_reads_native_stacks(bench):
    path = FIXTURES / "version-1.tprof"
    total_us = float(re.search(r"of ([\d.]+)us total", pprof(bench, path))[1])
    assert total_us == pytest.approx(bench.info(path)["cpu_ns"] / 1000, abs=1)


def test_speedscope_has_the_reports_totals(shop, browser):
    viewer = SOURCE / "node_modules/speedscope/dist/release/index.html"
    if not viewer.exists():
        pytest.skip("speedscope is missing: run npm ci")
    data = shop.tool("export", "-f", "speedscope", "--clock", "wall", text=False).stdout
    script = shop.path / "profile.js"
    encoded = base64.b64encode(data).decode()
    script.write_text(f'speedscope.loadFileFromBase64("p.json", "{encoded}")')
    browser.get(f"{viewer.as_uri()}#localProfilePath={script}")
    body = browser.find_element("tag name", "body")
    wait_until(lambda: "main (1)" in body.text, "speedscope to load the profile")
    body.send_keys("3")
    wait_until(lambda: "parse" in body.text, "speedscope's table")
    text = " ".join(body.text.split())
    assert re.search(r"110\.00ms \(100%\) \S+ \S+ main", text)
    assert "50.00ms (45%) 50.00ms (45%) parse" in text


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
    assert lines[0] == {
        "time_ns": tprof.EPOCH_NS + 30 * 10**6, "samples": 30, "cpu_ns": 30 * 10**6,
        "wall_ns": 30 * 10**6, "pid": 100, "tid": 1, "service": "shop", "thread": "main",
        "labels": {"route": "/a"}, "stack": ["main", "parse"],
    }
    assert len(lines) == 4 and lines[2]["stack"][1] == ODD_NAME.decode(errors="replace")


def test_folded_stacks_can_start_with_a_group(shop):
    assert shop.folded("--by", "label:route")["/a;main;parse"] == 30
