"""The flame graph page, used in a browser."""

import pytest
import tprof
from heap_profiles import METRICS, MIB, amounts, write_churn
from request_profiles import write_shop

ROW = 19
HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--"


class Page:
    def __init__(self, browser, path):
        from selenium.webdriver import ActionChains, Keys

        self.browser, self.keys = browser, Keys
        self.actions = lambda: ActionChains(browser, duration=0)
        browser.get(path.as_uri())

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def point(self, name, across, down):
        """Moves to a fraction of the element's width, and pixels from its top."""
        size = self[name].size
        return self.actions().move_to_element_with_offset(
            self[name], int((across - 0.5) * size["width"]), int(down - size["height"] / 2)
        )

    def frame_at(self, across, row):
        self.point("graph", across, ROW * row + 9).perform()
        return self["tooltip"].text

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def rows(self):
        return self["functions"].text.splitlines()

    def errors(self):
        return [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]


@pytest.fixture
def page(bench, browser):
    writer = tprof.Writer().add("main;parse;copy", 600, labels={"route": "/a"})
    writer.add("main;render;copy", 200, thread=(2, "second")).add(["main", HOSTILE], 200)
    writer.add("main;wait", 1000, cpu=0).save(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html", "--title", HOSTILE)
    browser.get_log("browser")
    opened = Page(browser, bench.path / "page.html")
    yield opened
    assert not opened.errors()


def test_tooltips_and_zoom(page):
    assert page.frame_at(0.3, 2).startswith("parse\n600 ms, 60.0% of all")
    assert page.frame_at(0.7, 2).startswith("render")
    page.actions().click().perform()
    assert page.frame_at(0.1, 3).startswith("copy\n200 ms, 20.0% of all\n100.0% of its parent")
    page["reset"].click()
    assert page.frame_at(0.1, 3).startswith("copy\n600 ms")


def test_names_stay_text(page):
    assert page.frame_at(0.9, 2).startswith(HOSTILE)
    assert page["title"].text == HOSTILE and f"20.0% 20.0% {HOSTILE}" in page.rows()
    assert page.browser.title != "owned" and not page.browser.find_elements("tag name", "img")


def test_search_and_the_table(page):
    assert page.rows()[0] == "80.0% 80.0% copy"
    page.press("/", "^(parse|REND)")
    assert "80.0% matches" in page["status"].text and len(page.rows()) == 2
    page.press(page.keys.ESCAPE)
    page["by-total"].click()
    page["functions"].find_element("tag name", "tr").click()
    assert page.rows() == ["0.0% 100.0% main"]


def test_dragging_on_the_timeline_selects_a_range(page):
    page.press("c")
    assert page["status"].text.startswith("2 s of wall time")
    distance = int(0.3 * page["timeline"].size["width"])
    page.point("timeline", 0.6, 20).click_and_hold().move_by_offset(distance, 0).release().perform()
    assert page.rows() == ["100.0% 100.0% wait", "0.0% 100.0% main"]
    assert 580 <= int(page["status"].text.split()[0]) <= 640


def test_threads_labels_and_bottom_up(page):
    page.press("b")
    assert page.frame_at(0.5, 1).startswith("copy\n800 ms")
    assert page.frame_at(0.7, 2).startswith("render\n200 ms")
    page["label"].send_keys("route=/a")
    assert page["status"].text.startswith("600 ms")
    page["reset"].click()
    page["thread"].send_keys("second")
    assert page["status"].text.startswith("200 ms")


def test_the_keyboard_moves_zooms_and_changes_the_theme(page):
    keys = page.keys
    page.press(keys.ARROW_DOWN, keys.ARROW_DOWN, keys.ARROW_RIGHT, keys.ENTER)
    assert page["details"].text.startswith("render") and page.frame_at(0.1, 2).startswith("render")
    body = page.browser.find_element("tag name", "body")
    before = body.value_of_css_property("background-color")
    page.press("t")
    assert body.value_of_css_property("background-color") != before


def test_a_differential_page(bench, browser):
    before = tprof.Writer().add("main;parse", 20).add("main;gone", 80).save(bench.path / "a")
    after = tprof.Writer().add("main;parse", 700).add("main;new", 300).save(bench.path / "b")
    bench.tool("diff", "--flame", "page.html", before, after)
    page = Page(browser, bench.path / "page.html")
    assert "+50.0 points from A to B" in page.frame_at(0.3, 2)
    assert page.rows()[0] == "-80.0 -80.0 gone"


def test_only_visible_frames_of_a_hundred_thousand_stacks_are_drawn(bench, browser):
    writer = tprof.Writer()
    for number in range(100_000):
        writer.add([f"f{digit}" for digit in f"{number:05}"])
    bench.tool("flame", "-o", "page.html", writer.save(bench.path / "a"))
    page = Page(browser, bench.path / "page.html")
    assert page["status"].text.startswith("100 s of CPU time")
    assert 1000 < browser.execute_script("return graph.rows.flat().length") < 5000
    for row in (1, 2, 3):
        page.point("graph", 0.55, row * ROW + 9).click().perform()
    assert "\n1 ms" in page.frame_at(0.505, 5)


def test_the_heap_s_metrics_equal_those_of_the_command_for_any_dragged_range(bench, browser):
    write_churn(bench, seed=5)
    again = tprof.HeapWriter(pid=200, run=1, real_ns=tprof.EPOCH_NS + 8 * 10**9)
    again.alloc("main;f1", 150 * MIB)
    again.wait(2000).save(bench.out / "again.tprof")
    bench.tool("flame", "-o", "page.html", "--metric=alloc")
    page = Page(browser, bench.path / "page.html")
    width = page["timeline"].size["width"]
    for start, share in ((0.1, 0.3), (0.45, 0.4), (0.62, 0.1), (0.9, 0.05)):
        drag = page.point("timeline", start, 20).click_and_hold()
        drag.move_by_offset(int(share * width), 0).release().perform()
        since, until = browser.execute_script(
            "return [timeline.first, timeline.last + 1].map((at) => at * data.columnMs * 1000)"
        )
        for metric in METRICS:
            browser.find_element("css selector", f"label:has([value={metric}])").click()
            shown = browser.execute_script("""return Object.fromEntries(model.rows()
                .filter((row) => row.self)
                .map((row) => ["main;" + data.names[row.name], row.self]))""")
            # A column is a nanosecond over a round width, and entries fall on whole milliseconds.
            ends = [f"--since=+{int(since) + 1}us", f"--until=+{int(until) + 1}us"]
            assert shown == amounts(bench, metric, *ends), (metric, ends)
    assert not page.errors()


def test_the_timeline_has_the_live_heap_beside_the_resident_size(bench, browser):
    writer = tprof.HeapWriter().add("main;work", 100)
    for tid in (2, 3):
        writer.add("pool;wait", 1000, cpu=0, thread=(tid, "pool"))
        writer.alloc("pool;buffer", 100 * MIB, thread=(tid, "pool"))
    writer.resident(900 * MIB).wait(100).save(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html", "--metric=live")
    page = Page(browser, bench.path / "page.html")
    assert page["idle"].is_selected() and page["status"].text.startswith("200 MiB of live memory")
    assert page["memory"].text.startswith("live heap 200 MiB resident 900 MiB")
    assert "not in the live heap" in page["notices"].text
    page.point("timeline", 0.7, 20).click().perform()
    assert page["memory"].text.startswith("live heap 100 MiB resident unknown")


def test_the_lock_metrics_equal_those_of_the_command(bench, browser):
    bench.host("contends", "own", 3, 20_000, LOCKS=1)
    bench.tool("flame", "-o", "page.html")
    page = Page(browser, bench.path / "page.html")
    for metric in ("lock-wait", "lock-hold"):
        browser.find_element("css selector", f"label:has([value={metric}])").click()
        shown = browser.execute_script("""return Object.fromEntries(model.rows()
            .filter((row) => row.self).map((row) => [data.names[row.name], row.self / 1e3]))""")
        assert shown == pytest.approx(bench.folded(clock=metric), abs=0.01) and shown
    assert not page.errors()


def test_slow_requests_equal_those_of_the_command(bench, browser):
    write_shop(bench.out / "a.tprof")
    bench.tool("flame", "-o", "page.html")
    assert "trace-100" not in (bench.path / "page.html").read_text()
    page = Page(browser, bench.path / "page.html")
    for metric in ("wall", "alloc"):
        browser.find_element("css selector", f"label:has([value={metric}])").click()
        for tier in ("p50", "p90", "p99", "p99.9"):
            browser.find_element("css selector", f"#slower [value='{tier}']").click()
            shown = browser.execute_script("""return Object.fromEntries(model.rows()
                .filter((row) => row.self).map((row) => [data.names[row.name], row.self]))""")
            wanted = amounts(bench, metric, "--slower-than", tier)
            assert shown == {stack.split(";")[-1]: value for stack, value in wanted.items()}
    browser.find_element("css selector", "label:has([value=live])").click()
    assert not page["slower"].is_enabled() and page["status"].text.startswith("288 MiB of live")
    bench.tool("flame", "-o", "slow.html", "--slower-than=30ms")
    page = Page(browser, bench.path / "slow.html")
    assert page["status"].text.startswith("264 ms of CPU") and "Live" not in page["metric"].text
    assert not page.errors()


def test_a_page_without_requests_offers_no_choice_of_them(page):
    assert not page["slower"].is_displayed()
