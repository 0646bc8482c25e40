"""Runs the commands of docs/recipes.md, and checks that they still find what the page shows."""

import os
import re
import shutil
import subprocess

import pytest
from pyroscope import Pyroscope
from support import LINK, SOURCE, TICKPROF, built_with, unsanitized

pytestmark = [unsanitized, built_with("DW"), built_with("CURL")]
SETUP, *SECTIONS = (SOURCE / "docs/recipes.md").read_text().split("\n## ")
RECIPES = {section.partition("\n")[0]: section for section in SECTIONS}
FINDINGS = {
    "Why is the CPU so busy?": [
        r"FUNCTION\n.*  find_product\n", r"  find_product\n.*   price_order\n",
        r"> +\d+ +(while|place)",
    ],
    "Why are some requests slow?": [
        r"waiting .* pthread_mutex_lock < reserve_stock", r"holders .* reload_stock\n",
    ],
    "Why does the memory keep growing?": [r"a second: grew by .*\n +shop.c:\d+  keep_receipt\n"],
    "Why is this process stuck?": [r"%  reserve_stock\n.*%  reload_stock\n", r"\nDeadlock"],
    "Did this change make it slower?": [r"grew +check_address\n", "exit status 3"],
    "What is going on in this container?": [r"FUNCTION\n.*  find_product\n"],
    "Which of my hosts is it?": [r"on 3 hosts", r"HOST\n.*  web-2\n", r"sent \d+ profiles"],
}


def commands(text):
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.S))
    return "\n".join(re.findall(r"^[$>] (.*)$", blocks, re.M))


def prepare(bench):
    """As if tickprof were installed, and this were the project's root. Returns the variables."""
    (bench.path / "samples").mkdir()
    shutil.copy2(SOURCE / "samples/shop.c", bench.path / "samples")
    (bench.path / "tickprof.pc").write_text(
        f"Name: tickprof\nDescription: built\nVersion: 0\nCflags: -I{SOURCE}/include\n"
        f"Libs: {' '.join(LINK)}\n"
    )
    return {
        "PATH": f"{TICKPROF.parent}:{os.environ['PATH']}", "PKG_CONFIG_PATH": str(bench.path),
        "XDG_STATE_HOME": str(bench.path), "no_proxy": "*",
    }


def skip_unless_allowed(bench, script):
    container = "unshare --user --map-root-user --uts --pid --fork --mount-proc true"
    if "unshare" in script and subprocess.run(container.split(), capture_output=True).returncode:
        pytest.skip("user namespaces are refused")
    outside = bench.start(TICKPROF, "record", "--outside", "-o", "trial", "--", "true")
    if outside.wait() and " -p " in script:
        pytest.skip("attaching is refused")


@pytest.mark.parametrize("question", RECIPES)
def test_a_recipe_finds_what_it_shows(bench, question):
    script = commands(SETUP + RECIPES[question])
    skip_unless_allowed(bench, script)
    with Pyroscope() as server:
        variables = {**prepare(bench), "PYROSCOPE_URL": server.url}
        output = bench.run("bash", "-ec", f"exec 2>&1\n{script}", env=variables).stdout
    for finding in FINDINGS[question]:
        assert re.search(finding, output), output
        assert re.search(finding, RECIPES[question])
