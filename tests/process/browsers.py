"""Starts headless browsers that stay off the network, and works the page in them."""

import base64
import json
import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from pathlib import Path

VIEWERS = Path(__file__).resolve().parents[2] / "build/viewers"
ROW = 19
SIZE = (1300, 800)
DEADLINE = 60


def find_program(name):
    return shutil.which(name) or shutil.which(name, path=VIEWERS / "bin")


def start_chromium():
    """None if it is missing."""
    from selenium import webdriver

    browser, driver = find_program("chromium"), find_program("chromedriver")
    if not (browser and driver):
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (
        "headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
        "disable-component-update", "disable-sync", "window-size={},{}".format(*SIZE),
        "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)


def start_firefox():
    """None if it is missing."""
    from selenium import webdriver

    browser = find_program("firefox-esr") or find_program("firefox")
    driver = find_program("geckodriver")
    if not (browser and driver):
        return None
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    for word in ("-headless", f"--width={SIZE[0]}", f"--height={SIZE[1]}"):
        options.add_argument(word)
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    service = webdriver.firefox.service.Service(driver, log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


BROWSERS = {"chromium": start_chromium, "firefox": start_firefox}


def page_data(path):
    packed = re.search(r'<script id="data"[^>]*>([^<]*)<', path.read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


class Page:
    def __init__(self, browser, path, view=""):
        from selenium.webdriver import ActionChains, Keys

        self.browser, self.keys = browser, Keys
        self.actions = lambda: ActionChains(browser, duration=0)
        browser.get("about:blank")
        browser.get(f"{path.as_uri()}#{view}")
        self.wait_for_load()

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def wait_for(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, self.text("status")
            time.sleep(0.005)

    def wait_for_load(self):
        self.wait_for(lambda: self.text("command"))
        self.run("""addEventListener("error", (event) => {
            document.body.dataset.errors = `${event.message} ${event.error?.stack}` })""")

    def come_back(self):
        """From another page. Chromium's driver may fail any command while one page replaces the
        other, its own "back" too."""
        from selenium.common.exceptions import WebDriverException

        def has_arrived():
            with suppress(WebDriverException):
                return self.text("command")

        with suppress(WebDriverException):
            self.run("history.back()")
        self.wait_for(has_arrived)

    def errors(self):
        return self.run("return document.body.dataset.errors")

    def text(self, name):
        return self.run("return document.getElementById(arguments[0])?.textContent", name)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)",
            selector,
        )

    def view(self):
        return self.run("return location.hash.slice(1)")

    def visit(self, view):
        """As if a link had been pasted into the address bar."""
        self.browser.execute_async_script("""const [view, done] = arguments;
            if (location.hash.slice(1) === view) return done();
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = view""", view)

    def point(self, name, across, down):
        """Moves to a fraction of the element's width, and pixels from its top."""
        size = self[name].size
        return self.actions().move_to_element_with_offset(
            self[name], int((across - 0.5) * size["width"]), int(down - size["height"] / 2)
        )

    def frame_at(self, across, row, graph="graph"):
        """The lines of its tooltip. In the graph of callers, rows count from the bottom."""
        down = ROW * row + 9
        down = down if graph == "graph" else self[graph].size["height"] - down
        # Firefox sends no event for a move to where it last put the pointer.
        self.point(graph, across, down - 1).move_by_offset(0, 1).perform()
        return self.texts("#tooltip:not([hidden]) div")

    def drag(self, start, end):
        distance = int((end - start) * self["timeline"].size["width"])
        pressed = self.point("timeline", start, 20).click_and_hold()
        pressed.move_by_offset(distance, 0).release().perform()

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def undo(self):
        before = self.view()
        self.press(self.keys.ESCAPE)
        self.wait_for(lambda: self.view() != before)

    def click(self, text, within="body"):
        buttons = self.browser.find_elements("css selector", f"{within} button")
        buttons[self.texts(f"{within} button").index(text)].click()

    def pick(self, menu, text):
        self[f"{menu}-menu"].click()
        self.press(text, self.keys.ENTER)

    def click_row(self, name):
        names = [row.split(" ", 2)[2] for row in self.rows()]
        cells = self.browser.find_elements("css selector", "#functions td:last-child")
        cells[names.index(name)].click()

    def rows(self, table="functions"):
        return self.run("""return [...document.getElementById(arguments[0]).rows]
            .map((row) => [...row.cells].map((cell) => cell.textContent).join(" "))""", table)

    def values(self):
        """Self and total by function, for every row of the table."""
        return {name: (float(own), float(total)) for name, own, total in self.run("""
            for (const more = document.getElementById("more"); !more.hidden; ) more.click();
            return [...document.getElementById("functions").rows]
                .map(({dataset}) => [dataset.name, dataset.self, dataset.total])""")}

    def total(self):
        return float(self.run("return document.getElementById('status').dataset.total"))

    def pixels(self, name, down):
        """The colours along one line of a canvas."""
        flat = self.run("""const canvas = document.getElementById(arguments[0]);
            const line = canvas.getContext("2d").getImageData(0, arguments[1], canvas.width, 1);
            return [...line.data]""", name, down)
        return [tuple(flat[at : at + 3]) for at in range(0, len(flat), 4) if flat[at + 3]]
