"""The README's picture: the page on a desktop and on a phone, showing the demo's drawn store.

Run `python -m tools.screenshot`. It needs the `test` extra and Debian's Chromium.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from edge_app.cli.demo import write_sample
from edge_app.core.arrays import Image
from edge_app.core.images import encode, read_image
from edge_app.daemon.service import Daemon
from edge_app.features.config import load_config
from edge_app.hub.server import run_dashboard

TARGET = Path(__file__).parents[1] / "docs" / "dashboard.png"
HEIGHT, DESKTOP_WIDTH, PHONE_WIDTH, FRAME_PX = 860, 1180, 390, 8
FRAME_GREY = 60
ALL_ON_SHOW = """() => [...document.images].every((image) => image.naturalWidth)
    && ["Spill on the floor", "To refill", "Prices to check", "Dates to check"]
        .every((text) => document.body.innerText.includes(text))"""
PATIENCE_MS = 200_000
"""The demo's films loop every 45 s, so it may take a second round until all four show together."""


def _framed(page: Page) -> Image:
    around = (FRAME_PX, FRAME_PX)
    return np.pad(read_image(page.screenshot()), (around, around, (0, 0)), constant_values=FRAME_GREY)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        config = load_config(write_sample(Path(scratch)))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Daemon(config), run_dashboard(config) as address:
            desktop = browser.new_page(viewport={"width": DESKTOP_WIDTH, "height": HEIGHT})
            phone = browser.new_page(viewport={"width": PHONE_WIDTH, "height": HEIGHT})
            for page, view in ((desktop, "now"), (phone, "shelves")):
                page.goto(f"{address}#{view}")
                page.get_by_role("button", name="Sound").click()
            desktop.wait_for_function(ALL_ON_SHOW, timeout=PATIENCE_MS)
            TARGET.write_bytes(encode(np.hstack([_framed(desktop), _framed(phone)]), ".png"))


if __name__ == "__main__":
    main()
