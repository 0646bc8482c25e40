"""The page, used in Chromium and in Firefox."""

import random
import re
import shutil

import pytest
import tprof
from browsers import ROW, Page
from heap_profiles import MIB
from request_profiles import write_shop
from support import HOSTS, built_with, unsanitized

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--"
LONG_NAME = (
    "shop::storage::detail::Table<std::basic_string<char, std::char_traits<char>>, "
    "std::vector<shop::Row, std::allocator<shop::Row>>>::find_row<shop::ByKey<unsigned long>>"
)


@pytest.fixture
def opens(bench, each_browser):
    """Makes a page with the given words, and fails the test if its script throws."""
    pages = []

    def open_page(*words, view=""):
        bench.tool(*(words or ["flame"]), "--flame" if "diff" in words else "-o", "page.html")
        pages.append(Page(each_browser, bench.path / "page.html", view))
        return pages[-1]

    yield open_page
    assert not pages[-1].errors()


@pytest.fixture
def page(bench, opens):
    writer = tprof.Writer().add("main;parse;copy", 600, labels={"route": "/a"})
    writer.add("main;render;copy", 200, thread=(2, "second")).add(["main", HOSTILE], 200)
    writer.add("main;wait", 1000, cpu=0).save(bench.out / "a.tprof")
    return opens("flame", "--title", HOSTILE)


def test_tooltips_zoom_and_names_that_stay_text(page):
    assert page.frame_at(0.3, 2) == [
        "parse", "600 ms, 60.0% of all", "60.0% of its parent", "self 0 µs", "shop.c:2",
    ]
    assert page.frame_at(0.9, 2)[0] == HOSTILE == page.text("title")
    assert f"20.0% 20.0% {HOSTILE}" in page.rows()
    assert page.browser.title != "owned" and not page.browser.find_elements("tag name", "img")
    assert page.frame_at(0.7, 2)[0] == "render"
    page.actions().click().perform()
    assert page.frame_at(0.1, 3)[:3] == ["copy", "200 ms, 20.0% of all", "100.0% of its parent"]
    page["reset"].click()
    assert page.frame_at(0.1, 3)[1].startswith("600 ms")
    page.press("b")
    assert page.frame_at(0.5, 1)[:2] == ["copy", "800 ms, 80.0% of all"]
    assert page.frame_at(0.7, 2)[0] == "render" and not page["requests"].is_displayed()


def test_the_keyboard_moves_zooms_and_chooses(page):
    keys = page.keys
    page.press(keys.ARROW_DOWN, keys.ARROW_DOWN, keys.ARROW_RIGHT, keys.ENTER)
    assert page.text("details").startswith("render") and page.frame_at(0.1, 2)[0] == "render"
    page.press(keys.ARROW_DOWN, "f")
    assert page.text("function-name") == "copy"
    assert page.frame_at(0.5, 1, "callers-graph")[0] == "parse"
    page.run("document.getElementById('callers-graph').focus()")
    page.press("F")
    assert page.text("function-name") == "parse"


def test_the_theme_is_kept_at_a_reload(page):
    def paper():
        return page.run("return getComputedStyle(document.body).backgroundColor")

    before = paper()
    page.press("t")
    after = paper()
    page.browser.refresh()
    page.wait_for_load()
    assert paper() == after != before


def test_a_search_is_for_the_text_unless_it_is_between_slashes(bench, opens):
    writer = tprof.Writer().add("main;Less::operator()", 135).add("main;operator new", 181)
    writer.add("main;rest", 684).save(bench.out / "a.tprof")
    page = opens()
    for search, status in {
        "OPERATOR() ": "13.5% matches", "/^(oper|REST)/": "86.5% matches",
        "/(/": "pattern is not valid", "absent": "no function in this view matches",
    }.items():
        page["reset"].click()
        page.press("/", search)
        assert status in page.text("status")


def test_the_whole_view_is_in_the_link_and_back_keeps_controls_and_graph_together(page):
    def seen():
        pressed = page.texts("[aria-pressed=true]")
        search = page["search"].get_property("value")
        return page.text("status"), page.texts("#chips button"), pressed, search, page.rows()

    page.click("Wall")
    page.drag(0.1, 0.7)
    page.pick("thread", "main (1)")
    page["by-total"].click()
    page.point("graph", 0.05, 2 * ROW + 9).click().perform()
    page.press("/", "co")
    before, zoomed, link = seen(), page.frame_at(0.9, 2), page.browser.current_url
    assert before[1] == ["time range", "thread main (1)"] and "Wall" in before[2]
    assert re.search(r"2023-11-1[45] \d\d:\d\d:20\.\d+ to [\d:.]+ UTC", before[0])
    for leave in (page.browser.refresh, lambda: page.browser.get(link), page.come_back):
        if leave != page.browser.refresh:
            page.browser.get("about:blank")
        leave()
        page.wait_for_load()
        assert seen() == before and page.frame_at(0.9, 2) == zoomed


def test_escape_undoes_one_step_also_of_a_pasted_link(bench, page):
    views = [page.view()]
    for step in (
        lambda: page.pick("label", "/a"), lambda: page.drag(0.1, 0.2),
        lambda: page.point("graph", 0.5, 2 * ROW + 9).click().perform(),
        lambda: page.press("/", "copy"),
    ):
        step()
        views.append(page.view())
    assert len(set(views)) == 5
    for view in reversed(views[:-1]):
        page.undo()
        assert page.view() == view
    pasted = Page(page.browser, bench.path / "page.html", views[3])
    pasted.undo()
    assert pasted.view() == views[2]


def test_a_double_click_is_one_step_and_escape_in_the_search_box_clears_it(page):
    page.drag(0.1, 0.7)
    ranged = page.view()
    for name, down in (("graph", 2 * ROW + 9), ("timeline", 20)):
        page.point(name, 0.3, down).double_click().perform()
        assert page.view() == (f"{ranged}&function=parse" if name == "graph" else "")
        page.undo()
        assert page.view() == ranged
    page.press("/", "copy")
    page["by-total"].click()
    page["search"].click()
    page.undo()
    assert page.view() == f"{ranged}&sort=total"


def test_a_link_from_another_page_says_what_this_one_lacks(page):
    for view, lack in {"thread=absent": "thread absent", "function=gone": "function gone"}.items():
        page.visit(view)
        assert page.text("empty").startswith(f"This page has no {lack}.")


def test_a_chosen_function_shows_its_callers_and_callees_wherever_it_appears(bench, opens):
    writer = tprof.Writer().add("main;parse;copy;fault", 600).add("main;render;copy;copy", 200)
    writer.add("main;other", 100_000).add("main;other;tiny", 1).save(bench.out / "a.tprof")
    page = opens(view="search=y")
    page.click_row("copy")
    assert page.text("function-facts").startswith("Total 800 ms (0.8%), self 200 ms")
    assert [page.frame_at(across, 1, "callers-graph")[0] for across in (0.5, 0.9)] == [
        "parse", "render",
    ]
    assert [page.frame_at(across, 1)[0] for across in (0.5, 0.9)] == ["fault", "copy"]
    page.click_row("tiny")
    assert page.frame_at(0.5, 0)[0] == "tiny"
    assert page.frame_at(0.5, 2, "callers-graph")[0] == "main"
    assert page.run("return document.activeElement.dataset.name") == "tiny"


@unsanitized
@built_with("DW")
def test_a_frame_has_its_module_file_and_line_and_a_function_its_hot_lines(bench, opens):
    source = shutil.copy2(HOSTS / "hot_lines.cc", bench.path)
    bench.run("c++", "-O2", "-g", source, "-o", "shop")
    bench.tool("record", "--", "./shop")
    page = opens()
    name = page.rows()[0].split(" ", 2)[2]
    page.click_row(name)
    own, total, place, code = page.rows("lines")[0].split(" ", 3)
    hottest = re.search(r"([\d.]+%) +([\d.]+%)  > *(\d+)", bench.tool("annotate", name).stdout)
    assert (own, total, place) == (hottest[1], hottest[2], f"hot_lines.cc:{hottest[3]}")
    assert code.endswith("// hottest")
    assert page.frame_at(0.5, 0)[-1].startswith(f"shop, {source}:{hottest[3]}")
    page = opens("flame", "--no-source", view=page.view())
    assert page.rows("lines")[0].strip() == f"{own} {total} {place}"


def test_steady_work_has_a_flat_timeline_when_the_first_sample_began_late(bench, opens):
    late = tprof.Writer(pid=2, real_ns=tprof.EPOCH_NS + 3 * 10**9).add("worker", 5, 0, times=1000)
    late.save(bench.out / "late.tprof")
    tprof.Writer().add("steady", 4000, 2000, times=2).save(bench.out / "a.tprof")
    page = opens()
    top, bottom = (page.pixels("timeline", down) for down in (5, 50))
    assert top == bottom and len(set(top)) > 1
    assert page.text("scale") == "The top is 0.5 cores."
    assert re.search(r":20 to [\d:]+:28 UTC", page.text("status"))


def test_idle_threads_stay_hidden_when_a_process_is_picked(bench, opens):
    for pid in (1, 2):
        writer = tprof.Writer(pid=pid).add("main;work", 100)
        writer.add("pool;wait", 900, 0, (2, "pool")).add("pool;wait", 900, 0, (3, "pool"))
        writer.save(bench.out / f"{pid}.tprof")
    page = opens("flame", "--metric=wall")
    page.pick("process", "(2)")
    assert page.text("status").startswith("100 ms") and "--process 2" in page.text("command")
    assert page.text("status").endswith("without idle threads")
    page["idle"].click()
    assert page.text("status").startswith("1.9 s") and "--keep-idle" in page.text("command")
    page["thread-menu"].click()
    assert [re.search("%([^,]*)", item)[1] for item in page.texts("#menu-items li")] == [
        "every thread named pool", "pool (2)", "pool (3)", "main (1)",
    ]


def test_a_menu_has_every_value_and_an_empty_view_says_why(bench, opens):
    writer = tprof.Writer()
    for number in range(1000):
        writer.add("main;work", labels={"tenant": f"t{number:03}"})
    writer.add("main;wait", 1000, 0, labels={"tenant": "sleepy"}).save(bench.out / "a.tprof")
    page = opens()
    page["label-menu"].click()
    for _ in range(10):
        shown = len(page.texts("#menu-items li"))
        page.run("document.getElementById('menu-items').scrollTop = 1e6")
        page.wait_for(lambda: len(page.texts("#menu-items li")) > shown)
    assert len(page.texts("#menu-items li")) == 1001
    page.press("T999", page.keys.ENTER)
    assert page.total() == 1000 and not page["empty"].is_displayed()
    page.pick("label", "sleepy")
    assert page.texts("#empty > *") == [
        "There is no CPU time with tenant=sleepy.", "Without tenant=sleepy: 1 s of CPU time",
        "Another metric: 1 s of wall time",
    ]
    page.click("Another metric: 1 s of wall time")
    assert page.rows()[0] == "100.0% 100.0% wait"


def test_a_zoom_keeps_its_frame_under_the_pointer_and_the_focus_in_the_graph(bench, opens):
    deep = [f"level{depth}" for depth in range(120)]
    tprof.Writer().add(deep, 10).add([*deep[:60], "side"], 10).save(bench.out / "a.tprof")
    page = opens()
    page.run("document.getElementById('scroller').scrollTop = arguments[0]", 56 * ROW)
    assert page.frame_at(0.75, 5)[0] == "side"
    page.actions().click().perform()
    assert page.frame_at(0.1, 5)[0] == "side"
    assert page.run("return document.activeElement.id") == "graph"
    page.run("document.getElementById('scroller').scrollTop = 0")
    page.undo()
    assert page["scroller"].get_property("scrollTop") == 56 * ROW
    page.browser.forward()
    page.browser.refresh()
    page.wait_for_load()
    height = page["graph"].size["height"]
    assert 0 < 61 * ROW - page["scroller"].get_property("scrollTop") < height


def test_a_long_name_keeps_its_own_part_in_sight_in_a_narrow_window(bench, opens):
    tprof.Writer().add(["main", LONG_NAME], 30).add("main;rest", 70).save(bench.out / "a.tprof")
    page = opens()
    size = page.browser.get_window_size()
    page.browser.set_window_size(500, 800)
    try:
        page.wait_for(lambda: page["graph"].size["width"] < 500)
        drawn = page.browser.execute_async_script("""const [done] = arguments;
            const script = document.createElement("script");
            script.text = `{ const fill = CanvasRenderingContext2D.prototype.fillText;
                CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
                    document.body.dataset.drawn += "|" + text; fill.call(this, text, ...rest) } }`;
            document.body.append(script);
            // The graph hears of its new size during the next frame.
            requestAnimationFrame(() => requestAnimationFrame(() => {
                document.body.dataset.drawn = "";
                document.getElementById("theme").click();
                done(document.body.dataset.drawn);
            }))""")
        assert re.search(r"\|[^|]{0,15}find_row[^|]{0,5}\|", drawn)
        assert page.run("""const own = document.querySelector("#functions tr:has(.scope) .own");
            return own.textContent === "::find_row" && own.scrollWidth <= own.clientWidth + 1 &&
                own.getBoundingClientRect().right <= innerWidth &&
                document.documentElement.scrollWidth <= innerWidth""")
    finally:
        page.browser.set_window_size(**size)


def write_noisy(path, seed, extra=0):
    chance, writer = random.Random(seed), tprof.Writer()
    for number in chance.choices(range(40), [10 + extra, *[10] * 39], k=4000):
        writer.add(f"main;step{number}")
    return writer.save(path)


def colourful(page):
    """The share of the graph's third row that is not grey."""
    line = page.pixels("graph", 2 * ROW + 1)
    return sum(max(colour) - min(colour) > 60 for colour in line) / len(line)


def test_a_diff_colours_only_what_is_beyond_noise_and_names_its_sides(bench, opens):
    before, same = write_noisy(bench.path / "old", 1), write_noisy(bench.path / "same", 2)
    assert colourful(opens("diff", before, same)) == 0
    page = opens("diff", "--clock", "wall", "old", write_noisy(bench.path / "new", 3, 40).name)
    assert 0.09 < colourful(page) < 0.14 and "of wall time in B" in page.text("status")
    assert page.texts("#sides li")[:2] == ["A old (4,000 samples)", "B new (4,000 samples)"]
    assert "beyond the noise" in page.frame_at(0.05, 2)[3]
    assert "within the noise" in page.frame_at(0.5, 2)[3]
    assert page.text("command") == "tickprof diff --metric wall old new"
    table = bench.tool("diff", "--metric", "wall", "old", "new").stdout
    grown = re.findall(r"(\S+)(?: +\S+){3} +grew", table)
    assert page.texts("#functions .grew:first-child") == grown != []


def test_a_function_that_one_side_lacks_is_found_on_the_other(bench, opens):
    before = tprof.Writer().add("main;parse", 20).add("main;gone", 80).save(bench.path / "a")
    after = tprof.Writer().add("main;parse", 700).add("main;new", 300).save(bench.path / "b")
    assert bench.tool("diff", "--flame", "-", before, after).stdout.startswith("<!DOCTYPE html>")
    page = opens("diff", before, after)
    assert page.frame_at(0.3, 2)[3].startswith("+50.0 points from A (20.0%) to B (70.0%)")
    assert page.rows()[0] == "-80.0 -80.0 gone"
    page.click_row("gone")
    assert page.frame_at(0.5, 0)[0] == "gone" and "in A" in page.text("status")
    assert page.text("function-facts").splitlines() == [
        "A: total 80 ms (80.0%), self 80 ms (80.0%)", "B: total 0 µs (0.0%), self 0 µs (0.0%)",
    ]


def test_the_timeline_has_the_live_heap_beside_the_resident_size(bench, opens):
    writer = tprof.HeapWriter().add("main;work", 100)
    for tid in (2, 3):
        writer.add("pool;wait", 1000, cpu=0, thread=(tid, "pool"))
        writer.alloc("pool;buffer", 100 * MIB, thread=(tid, "pool"))
    writer.resident(900 * MIB).wait(100).save(bench.out / "a.tprof")
    page = opens("flame", "--metric=live")
    assert page.text("status").startswith("200 MiB of live memory")
    assert page.text("memory").startswith("live heap 200 MiB resident 900 MiB")
    assert "not in the live heap" in page.text("notices")
    page.point("timeline", 0.7, 20).click().perform()
    assert page.text("memory").startswith("live heap 100 MiB resident unknown")


def test_the_heap_of_several_processes_says_how_it_is_summed(bench, opens):
    for pid, lasts in ((1, 100), (2, 2000)):
        writer = tprof.HeapWriter(pid=pid)
        writer.alloc("main;keep", 100 * MIB)
        writer.wait(lasts).save(bench.out / f"{pid}.tprof")
    page = opens("flame", "--metric=live")
    assert page.text("status").endswith("a process that has ended counts as it was then")
    page.click("Peak")
    assert page.text("status").endswith("the sum of each process's own peak")
    page.pick("process", "(2)")
    assert page.text("status").count("·") == 1


def test_slow_requests_are_chosen_on_the_histogram(bench, opens):
    write_shop(bench.out / "a.tprof")
    page = opens("flame", "--metric=wall")
    assert page.text("request-count") == "603 requests on the whole page"
    page.point("histogram", 0.63, 20).click().perform()
    assert page.text("request-count") == "12 of 603 requests took over 20 ms"
    assert "--slower-than 20ms" in page.text("command") and page.total() == 534_000
    page.click("p99.9")
    assert page.total() == 246_000 and "rebuild" in page.values()
    page.click("Live")
    assert page.text("status").startswith("288 MiB") and not page.texts("#chips button")
    page = opens("flame", "--slower-than=30ms")
    assert page.text("status").startswith("264 ms of CPU") and "Live" not in page.text("metric")
