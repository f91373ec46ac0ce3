"""Retakes docs/images/report.png: python -m tests.cli.demo.report_picture"""

from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from asklater.cli.demo.simulation import show_history
from tests.support.chromium import OFFLINE_FLAGS, system_chromium

PICTURE = Path(__file__).parents[3] / "docs/images/report.png"
WIDTH = 1200

if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        show_history(Path(folder), report)
        flags = [*OFFLINE_FLAGS, "--disable-lcd-text"]
        browser = playwright.chromium.launch(executable_path=system_chromium(), args=flags)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        last = page.locator("figure").last.bounding_box()
        page.set_viewport_size({"width": WIDTH, "height": round(last["y"] + last["height"]) + 20})
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}")
