"""Retakes docs/images/digest.png: python -m tests.cli.demo.screenshots"""

from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.cli.demo.running import running_demo
from tests.support.chromium import OFFLINE_FLAGS, system_chromium

PICTURE = Path(__file__).parents[3] / "docs/images/digest.png"
PHONE = {"width": 390, "height": 800}
_FRAME = "border: 1px solid #bbb; border-radius: 10px"


def take(browser, url):
    """The digest's first screen, a card in `Review all`, and the next one with its Undo."""
    page = browser.new_page(viewport=PHONE, timezone_id="UTC")
    page.goto(url)
    page.get_by_role("button", name="repl").wait_for()
    shots, modal = [page.screenshot()], page.get_by_role("dialog")
    menu = page.get_by_role("combobox").filter(has_text="Go to")
    menu.select_option(label=menu.get_by_role("option", name="Where should sold-out").inner_text())
    modal.get_by_role("button", name="Skip").wait_for()
    shots.append(page.screenshot())
    modal.locator(".button.primary").click()
    modal.get_by_role("button", name="Undo").wait_for()
    page.mouse.move(0, 0)
    shots.append(page.screenshot())
    images = "".join(
        f'<img style="{_FRAME}" src="data:image/png;base64,{b64encode(each).decode()}">' for each in shots
    )
    sheet = browser.new_page(viewport={"width": 1300, "height": 900})
    sheet.set_content(f'<div style="display: inline-flex; gap: 24px">{images}</div>')
    sheet.locator("div").screenshot(path=PICTURE)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        running_demo(Path(folder), "--no-browser") as demo,
        sync_playwright() as playwright,
    ):
        flags = [*OFFLINE_FLAGS, "--disable-lcd-text"]  # Grey edges make a smaller file than coloured ones.
        take(playwright.chromium.launch(executable_path=system_chromium(), args=flags), demo.url)
    print(f"Wrote {PICTURE}")
