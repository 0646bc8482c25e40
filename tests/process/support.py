"""Runs programs in a directory of their own, with a deadline, and reads their profiles."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", SOURCE / "build/default")).resolve()
TICKPROF = BUILD / "tools/tickprof"
HOST = BUILD / "tests/hosts/host"
CXX_HOST = BUILD / "tests/hosts/cxx_host"
FIXTURES = SOURCE / "tests/fixtures"
HOSTS = SOURCE / "tests/hosts"
LIBRARIES = BUILD / "lib/.libs"
LINK = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-ltickprof"]
EMULATOR = os.environ.get("EMULATOR", "").split()
DEADLINE = 120
MS = 1_000_000

_sanitizer = re.search(r"^CFLAGS =.*-fsanitize=(\w+)", (BUILD / "Makefile").read_text(), re.M)
SANITIZER = _sanitizer[1] if _sanitizer else ""

unsanitized = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer's runtime is in the way")
no_tsan = pytest.mark.skipif(SANITIZER == "thread", reason="ThreadSanitizer cannot follow this")


def is_built_with(part):
    return f"#define HAVE_{part} 1" in (BUILD / "config.h").read_text()


def built_with(part):
    return pytest.mark.skipif(not is_built_with(part), reason=f"built without {part}")


as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is missing")


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + DEADLINE / 4
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Bench:
    """A scratch directory. Keyword arguments in capitals are TICKPROF_ variables."""

    def __init__(self, path):
        self.path = path
        self.out = path / "tickprof-data"
        # Outside the scratch directory, whose contents some tests compare.
        self.cache = Path(tempfile.mkdtemp(prefix="tickprof-cache-"))
        self.started = []
        self.mode = {}

    def start(self, *command, env=None, stdin=subprocess.DEVNULL, text=True, **settings):
        variables = {k: v for k, v in os.environ.items() if not k.startswith("TICKPROF")}
        variables["XDG_CACHE_HOME"] = str(self.cache)
        variables.update({"TZ": "UTC", "LC_ALL": "C.UTF-8", **(env or {})})
        for name, value in settings.items():
            variables["TICKPROF" if name == "ON" else f"TICKPROF_{name}"] = str(value)
        if str(command[0]).startswith(str(BUILD)):
            command = (*EMULATOR, *command)
        process = subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            cwd=self.path, env=variables, text=text, start_new_session=True,
            stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0, deadline=DEADLINE):
        out, err = process.communicate(timeout=deadline)
        if isinstance(err, str):  # what LeakSanitizer says in any child of a process with threads
            err = re.sub(r"==\d+==Running thread \d+ was not suspended.*\n", "", err)
        assert process.returncode == status, f"{process.args}: {out[-2000:]}{err[-4000:]}"
        assert "Sanitizer" not in str(err) and "runtime error" not in str(err), err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def run(self, *command, status=0, **options):
        return self.finish(self.start(*command, **options), status)

    def host(self, *words, quiet=True, program=HOST, **options):
        """Runs a scenario with sampling on at 1 kHz, and returns what it told."""
        done = self.run(program, *words, **{"ON": 1, "HZ": 1000, **self.mode, **options})
        assert not (quiet and done.stderr), done.stderr
        told = {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", done.stdout)}
        return {**told, "stderr": done.stderr}

    def compile(self, output, source, *flags, compiler="cc"):
        self.run(
            compiler, "-O2", "-g", "-pthread", f"-I{SOURCE}/include", HOSTS / source, "-o", output,
            *flags,
        )
        return self.path / output

    def frames(self, *words, clock="wall"):
        return {name for stack in self.folded(*words, clock=clock) for name in stack.split(";")}

    def tool(self, *words, **options):
        return self.run(TICKPROF, *words, **options)

    def info(self, *words):
        return json.loads(self.tool("info", "--json", *words).stdout)

    def folded(self, *words, clock="wall"):
        """Milliseconds by stack."""
        text = self.tool("export", "--format", "folded", "--clock", clock, *words).stdout
        return {
            stack: int(us) / 1000 for stack, _, us in (s.rpartition(" ") for s in text.splitlines())
        }

    def files(self):
        return sorted(self.out.glob("*.tprof"))

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        shutil.rmtree(self.cache, ignore_errors=True)
