"""scripts/install-deps, with mocks in the place of apt and dpkg."""

import os

import pytest
from support import SOURCE

MOCKS = {
    "sudo": 'exec "$@"',
    "dpkg-query": """
        for package; do :; done
        grep -qxF -- "$package" missing || echo installed
    """,
    # Like apt-get, it removes what is in the way unless it is told not to.
    "apt-get": """
        echo "$*" >>calls
        conflict=$(cat conflict)
        case "$* " in
        update*) exit ;;
        *--simulate*" $conflict "*) echo "Remv libc++-dev [1:14.0]"; exit ;;
        *--simulate*) exit ;;
        *--no-remove*" $conflict "*) exit 100 ;;
        *" $conflict "*) touch removed ;;
        esac
        for word; do
            grep -vxF -- "$word" missing >rest
            mv rest missing
        done
    """,
}


def install(bench, missing, conflict, status=0):
    """Returns the messages, and the packages that are still missing."""
    for name, text in MOCKS.items():
        (bench.path / name).write_text(f"#!/bin/sh\n{text}")
        (bench.path / name).chmod(0o755)
    (bench.path / "missing").write_text("".join(f"{package}\n" for package in missing))
    (bench.path / "conflict").write_text(conflict)
    done = bench.run(
        SOURCE / "scripts/install-deps", "build", status=status,
        env={"PATH": f"{bench.path}:{os.environ['PATH']}"},
    )
    assert not (bench.path / "removed").exists()
    return done.stderr, (bench.path / "missing").read_text().split()


def test_what_is_missing_is_installed(bench):
    assert install(bench, ["make", "libdw-dev"], "none") == (
        "Installing missing packages: make libdw-dev\n", []
    )


@pytest.mark.parametrize(
    "conflict, cost, status",
    [("libjansson-dev", "has no JSON", 0), ("zlib1g-dev", "cannot be built", 1)],
)
def test_a_conflicting_package_is_left_out_and_the_rest_installed(bench, conflict, cost, status):
    said, left = install(bench, ["make", conflict, "libdw-dev"], conflict, status)
    assert left == [conflict] and cost in said
    assert f"Left out {conflict}, because installing it would remove: libc++-dev\n" in said


def test_a_package_that_was_left_out_needs_no_root_the_next_time(bench):
    said, _ = install(bench, ["libjansson-dev"], "libjansson-dev")
    assert "Left out libjansson-dev" in said
    assert all("--simulate" in call for call in (bench.path / "calls").read_text().splitlines())
