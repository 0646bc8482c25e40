import os
import shutil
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
def browser():
    from support import SANITIZER

    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver) or SANITIZER == "thread":
        pytest.skip("needs chromium and chromedriver, and has no threads to check")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (
        "headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
        "disable-component-update", "disable-sync", "window-size=1300,800",
        "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options) as it:
        yield it
