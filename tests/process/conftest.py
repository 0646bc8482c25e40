import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
pytest.register_assert_rewrite("support")


@pytest.fixture
def bench():
    from support import Bench

    # Not pytest's own directory, which a host that drops its privileges could not enter.
    with tempfile.TemporaryDirectory(prefix="tickprof-test-") as name:
        Path(name).chmod(0o755)
        scratch = Bench(Path(name))
        yield scratch
        scratch.close()
