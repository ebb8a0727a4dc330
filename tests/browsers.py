"""Chromium, cut off from all but loopback, and the report's page as a user works it."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_UNTIL_DONE = """async () => {
    const busy = ".leaflet-tile:not(.leaflet-tile-loaded), .leaflet-pan-anim, [aria-busy]";
    const end = performance.now() + 60_000;
    while (!document.querySelector(".leaflet-tile") || document.querySelector(busy)) {
        if (performance.now() > end) throw new Error("The page is still busy.");
        await new Promise((resume) => setTimeout(resume, 10));
    }
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


class Report:
    """A tab. `faults` lists its errors, its dialogs and its requests to elsewhere."""

    def __init__(self, browser, width=1400, height=900, **device):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **device)
        self.faults = []
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, lambda fault: self.faults.append(fault))

    def open(self, url):
        self.page.on("request", lambda one: one.url.startswith(url) or self.faults.append(one))
        self.page.goto(url)
        self.wait()

    def wait(self):
        """Until the map is painted and the answer is whole."""
        self.page.evaluate(_UNTIL_DONE)

    def show(self, label):
        self.page.get_by_label(label, exact=True).check()
        self.wait()

    def find(self, text):
        self.page.fill("#query", text)
        self.page.press("#query", "Enter")
        return self.answer()

    def answer(self):
        """Its lines by their names, with the `class` at its head and its whole `text`."""
        self.wait()
        return self.page.evaluate("""() => ({
            text: document.querySelector("#answer").innerText,
            class: document.querySelector("#answer .result")?.textContent,
            ...Object.fromEntries([...document.querySelectorAll("#answer dl div")]
                .map((row) => [...row.children].map((part) => part.textContent))),
        })""")

    def pixel_of(self, grid, row, column):
        """Where on the screen the middle of a cell lies, while the whole area is shown."""
        box, (west, south, east, north) = self.page.locator("#map").bounding_box(), grid.bounds
        scale = 0.98 * min(box["width"] / (east - west), box["height"] / (north - south))
        return (
            box["x"] + box["width"] / 2 + (grid.x[column] - (west + east) / 2) * scale,
            box["y"] + box["height"] / 2 - (grid.y[row] - (south + north) / 2) * scale,
        )

    def picture(self):
        """The screen, without what is drawn over the map."""
        self.wait()
        self.page.eval_on_selector_all("#frame, .zoom", "all => all.map(e => e.style.opacity = 0)")
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)
