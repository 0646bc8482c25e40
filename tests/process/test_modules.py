"""A host with thousands of libraries."""

import os
import shutil

import pytest
from support import LINK, unsanitized

pytestmark = unsanitized


def plugin(bench, name, function):
    return bench.compile(name, "plugin.c", "-shared", "-fPIC", f"-DINSIDE={function}", *LINK)


def run(bench, count, steps, named, files=1024, prefix=(), **settings):
    """Each plugin in `named` has its work in a static function, inside_NUMBER."""
    host = bench.compile("host", "many_modules.c", "-ldl", *LINK)
    plain = plugin(bench, "plain.so", "inside_plain")
    for number in range(1, count + 1):
        shutil.copyfile(plain, bench.path / f"{number}.so")
    for number in named:
        plugin(bench, f"{number}.so", f"inside_{number}")
    bench.run(
        *prefix, "prlimit", f"--nofile={files}", host, count, *steps.split(), NATIVE=1, HZ=1000,
        **settings,
    )
    # The command must not find in the files what the library has missed.
    for path in bench.path.glob("*.so"):
        path.unlink()
    return {name for name in bench.frames(clock="cpu") if name.startswith("inside_")}


def mapped(info):
    paths = [mapping["path"] for mapping in info["processes"][0]["mappings"]]
    return sorted(int(name) for p in paths if (name := p.rpartition("/")[2][:-3]).isdigit())


@pytest.mark.parametrize("files", [32, 1024])
@pytest.mark.parametrize("start", [{"ON": 1}, {}], ids=["before loading", "after loading"])
def test_two_thousand_libraries_are_named_and_listed(bench, files, start):
    names = run(bench, 2000, "run 1 run 1100 run 2000", [1, 1100, 2000], files, **start)
    assert names == {"inside_1", "inside_1100", "inside_2000"}
    info = bench.info()
    assert mapped(info) == list(range(1, 2001))
    assert info["losses"]["module"] == 0


def test_unloading_one_of_many_leaves_the_others(bench):
    steps = "run 7 unload 7 load 2501 run 2501 unload 2500 run 2400"
    names = run(bench, 2500, steps, [7, 2400, 2501])
    assert names == {"inside_7", "inside_2400", "inside_2501"}
    assert mapped(bench.info()) == [n for n in range(1, 2502) if n not in (7, 2500)]


@pytest.mark.parametrize("number, expected", [(1, {"inside_1"}), (200, set())])
def test_an_upgrade_leaves_names_right_or_missing(bench, number, expected):
    plugin(bench, "upgrade.so", "inside_upgrade")
    # With its capabilities, root could still open the old file through its mapping.
    prefix = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    assert run(bench, 200, f"upgrade {number} run {number}", [number], prefix=prefix) == expected
    assert "plugin_run" in bench.frames(clock="cpu")


def test_mappings_beyond_one_record_are_counted(bench):
    assert run(bench, 8000, "run 8000", [8000]) == {"inside_8000"}
    info = bench.info()
    assert len(mapped(info)) > 5000
    assert len(mapped(info)) + info["losses"]["module"] in (8000, 8001, 8002, 8003)
