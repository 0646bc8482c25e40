import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
pytest.register_assert_rewrite("support")

# A shell's "&" and nohup leave these ignored, which programs inherit. They inherit no handler.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def no_outside_debug_files(tmp_path_factory):
    """Nothing that a test starts asks a debuginfod server, or uses the cache in the real home."""
    for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
        del os.environ[name]
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def bench():
    from support import Bench

    # Not pytest's own directory, which a host that drops its privileges could not enter.
    with tempfile.TemporaryDirectory(prefix="tickprof-test-") as name:
        Path(name).chmod(0o755)
        scratch = Bench(Path(name))
        yield scratch
        scratch.close()


MODES = {
    "explicit": {},
    "task-clock": {"NATIVE": 1, "PERF": 1},
    "timers": {"NATIVE": 1, "PERF": 0},
}


def in_mode(bench, name):
    from support import SANITIZER

    if name != "explicit" and SANITIZER == "thread":
        pytest.skip("ThreadSanitizer holds signals back")
    bench.mode = MODES[name]
    return bench


@pytest.fixture(params=MODES)
def each_mode(bench, request):
    return in_mode(bench, request.param)


@pytest.fixture(params=list(MODES)[1:])
def native(bench, request):
    return in_mode(bench, request.param)


@pytest.fixture(scope="module")
def running_browsers():
    """Each is started when it is first wanted."""
    started = {}
    yield started
    for running in filter(None, started.values()):
        running.quit()


def use_browser(started, name):
    from browsers import BROWSERS
    from support import SANITIZER

    pytest.importorskip("selenium.webdriver")
    if SANITIZER == "thread" or (SANITIZER and name != "chromium"):
        pytest.skip("a sanitizer checks only the command, which is the same for any browser")
    if name not in started:
        started[name] = BROWSERS[name]()
    return started[name] or pytest.skip(f"{name} or its driver is missing")


@pytest.fixture
def browser(running_browsers):
    yield use_browser(running_browsers, "chromium")
    running_browsers["chromium"].get("about:blank")


@pytest.fixture(params=["chromium", "firefox"])
def each_browser(running_browsers, request):
    yield use_browser(running_browsers, request.param)
    running_browsers[request.param].get("about:blank")
