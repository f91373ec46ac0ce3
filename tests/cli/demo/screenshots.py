"""Retakes docs/images/digest.png: python -m tests.cli.demo.screenshots"""

from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.cli.demo.running import running_demo
from tests.support.chromium import OFFLINE_FLAGS, system_chromium

PICTURE = Path(__file__).parents[3] / "docs/images/digest.png"
DESKTOP, PHONE = 960, 390
# The desktop shows the digest down to its first card's buttons, and the phone shows this card.
PHONE_CARD = "Delete the 18,400 product photos"
_COMPOSER = 90
_FRAME = "border: 1px solid #bbb; border-radius: 10px"


def open_digest(browser, url, width, height):
    page = browser.new_page(viewport={"width": width, "height": height}, timezone_id="UTC")
    page.goto(url)
    page.get_by_role("button", name="repl").wait_for()
    return page


def take(browser, url):
    desktop = open_digest(browser, url, DESKTOP, 800)
    buttons = desktop.get_by_role("article").last.locator(".actions").first.bounding_box()
    height = round(buttons["y"] + buttons["height"]) + _COMPOSER
    desktop.set_viewport_size({"width": DESKTOP, "height": height})
    phone = open_digest(browser, url, PHONE, height)
    phone.get_by_text(PHONE_CARD).evaluate(
        "question => { question.style.scrollMarginTop = '10px'; question.scrollIntoView() }"
    )
    images = "".join(
        f'<img style="{_FRAME}" src="data:image/png;base64,{b64encode(page.screenshot()).decode()}">'
        for page in (desktop, phone)
    )
    sheet = browser.new_page()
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
