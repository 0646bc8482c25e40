#!/usr/bin/python3
"""How large the page is for large profiles, and how soon each browser opens and redraws it.

It runs under the system's Python, for which Selenium is installed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "process"))
import browsers  # noqa: E402
import fleet_profiles  # noqa: E402

RUNS = 5
# Each changes the view, and so draws it. The first two work out every number again.
REDRAWS = [
    "#metric=wall", "#from=2023-11-14T22:13:40Z", "#up=1", "#search=1", "#function={}", "#",
]
TIME_REDRAW = """const [view, done] = arguments;
    history.replaceState(null, "", view);
    const start = performance.now();
    dispatchEvent(new PopStateEvent("popstate"));
    // Reading these waits for the layout and for the drawing.
    document.getElementById("functions").offsetHeight;
    document.getElementById("graph").getContext("2d").getImageData(0, 0, 1, 1);
    const ms = performance.now() - start;
    requestAnimationFrame(() => setTimeout(() => done(ms), 50))"""


def time_page(browser: Any, path: Path) -> tuple[float, float]:
    """Median milliseconds to open it, and for the slowest kind of redraw."""
    opened = []
    for _ in range(RUNS):
        page = browsers.Page(browser, path)
        opened.append(page.run("return performance.now()"))
    hottest = page.rows()[0].split(" ", 2)[2]
    rounds = [
        [browser.execute_async_script(TIME_REDRAW, view.format(hottest)) for view in REDRAWS]
        for _ in range(RUNS)
    ]
    return statistics.median(opened), max(statistics.median(kind) for kind in zip(*rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    tickprof = parser.parse_args().build / "tools/tickprof"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        profiles = {
            "100,000 stacks": fleet_profiles.write_distinct_stacks(scratch / "a", 10**5, 3),
            "100,000 deep ones, of 20,000 functions":
                fleet_profiles.write_deep_stacks(scratch / "e", 10**5),
            "a million stacks": fleet_profiles.write_distinct_stacks(scratch / "b", 10**6, 3),
            "a million request IDs": fleet_profiles.write_request_ids(scratch / "c", 10**6),
            "10,000 files from 1,000 hosts": fleet_profiles.write_fleet(scratch / "d", 1000),
        }
        rows = {}
        for title, profile in profiles.items():
            page = profile.with_suffix(".html")
            seconds, kib = subprocess.run(
                ["/usr/bin/time", "-f", "%e %M", tickprof, "flame", "-o", page, profile],
                check=True, text=True, capture_output=True,
            ).stderr.split()[-2:]
            rows[page] = [
                title, f"{page.stat().st_size / 1e6:.1f} MB", f"{seconds} s, {int(kib) >> 10} MiB"
            ]
        for start in browsers.BROWSERS.values():
            browser = start()
            for page, row in rows.items():
                times = time_page(browser, page) if browser else None
                row.append("{:.0f} ms, {:.0f} ms".format(*times) if times else "missing")
            if browser:
                browser.quit()
    print("| Profile | Page | To write it | Chromium: open, redraw | Firefox: open, redraw |")
    print("|---|---|---|---|---|")
    for row in rows.values():
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
