"""What the tests of the page and of HTTP share: the shop, and a page in Chromium."""

import os
import re
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from embedding import LIBRARY_FLAGS
from harness import HEAPWIRE, ROOT, SYSTEM_PATH, eventually, program

MIB = 1 << 20
ROW_HEIGHT = 21
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def shop():
    return program("web/shop.c", "-fno-optimize-sibling-calls")


def collector():
    """The example runtime, which has a heap of its own, types and a collector."""
    folder = ROOT / "examples/collector"
    return program(folder / "main.c", folder / "gc.c", *LIBRARY_FLAGS)


class Shop:
    """The shop, or another program that says "ready", running under `heapwire run --http`."""

    def __init__(self, box, *run, command=None, http="0"):
        command = command or [shop()]
        self.launcher = box.start(HEAPWIRE, "run", "--no-save", "--http", http, *run, *command)
        while not (found := re.search(r"http://(\S+):(\d+)/", self.launcher.stderr.readline())):
            assert self.launcher.poll() is None
        self.url, self.host, self.port = found[0], found[1].strip("[]"), int(found[2])
        assert self.launcher.stdout.readline() == "ready\n"
        tasks = Path(f"/proc/{self.launcher.pid}/task")
        self.pid = int((tasks / str(self.launcher.pid) / "children").read_text().split()[0])
        eventually(lambda: self.pid in (row["pid"] for row in box.json("ps")), "it to be served")

    def order(self):
        self.launcher.stdin.write("\n")
        self.launcher.stdin.flush()
        assert self.launcher.stdout.readline() == "done\n"

    def close(self):
        self.launcher.stdin.close()
        assert self.launcher.wait() == 0


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium", path=SYSTEM_PATH)
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = Service(shutil.which("chromedriver", path=SYSTEM_PATH))
    return webdriver.Chrome(service=service, options=options)


class Page:
    """Reads go through one script each, so that a live page cannot change halfway through."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1280, height=1400, scheme="light"):
        self.driver.get("about:blank")
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get(url)

        def drawn():
            if self.evaluate("performance.getEntriesByName('drawn').length"):
                return True
            assert not self.complaints()

        eventually(drawn, "the page to be drawn")
        return self

    def complaints(self):
        """Errors in the script, and whatever the Content-Security-Policy blocked."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the elements that are on show, with their spacing made plain."""
        found = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        texts = self.evaluate(f"{found}.map((e) => e.innerText)", selector)
        return [" ".join(text.split()) for text in texts]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def figure(self, name):
        return self.text(f"#figure-{name} .value")

    def sites(self):
        """Each row's function, and its figure in the column that the table is sorted by."""
        names = self.texts("#site-table .fold .name")
        return list(zip(names, self.texts("#site-table td.figure")))

    def click(self, selector):
        self.element(selector).click()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def point_at(self, row, share):
        """Moves to a row of the flame graph, `share` of the way along it."""
        window = self.element("#flame-window")
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", window)
        box = self.evaluate("arguments[0].getBoundingClientRect()", window)
        actions = ActionChains(self.driver, duration=0)
        place = box["left"] + share * (box["width"] - 16), box["top"] + (row + 0.5) * ROW_HEIGHT
        actions.w3c_actions.pointer_action.move_to_location(*map(int, place))
        actions.perform()

    def hover(self, row, share):
        """Returns the tooltip's function and figure, or nothing where there is no frame."""
        self.point_at(row, share)
        return tuple(self.texts("#tip .name, #tip b"))

    def click_frame(self, row, share):
        self.point_at(row, share)
        ActionChains(self.driver, duration=0).click().perform()

    def colour(self, row, share):
        """The red, green, blue and alpha that the flame graph has there."""
        return self.evaluate(
            "[...arguments[0].getContext('2d').getImageData("
            "arguments[0].width * arguments[1], arguments[2], 1, 1).data]",
            self.element("#flame-canvas"), share, row * ROW_HEIGHT + 3,
        )
