"""The demo's digest at 390 by 844 pixels, in the sandbox's drawing of Slack."""

import re

import pytest
from playwright.sync_api import expect

from .running import running_demo

# From each card's line of tags to its last row of buttons.
CARDS = """() => [...document.querySelectorAll('[data-block-id*=".more-"]')].map((last) => {
  let first = last, text = "";
  while (first.previousElementSibling?.matches(".block:not(.divider)")) {
    first = first.previousElementSibling;
    text = first.innerText + text;
  }
  return [text, last.getBoundingClientRect().bottom - first.getBoundingClientRect().top];
})"""


@pytest.mark.thorough
def test_the_overview_fits_a_screen_a_card_fits_700_pixels_and_each_takes_one_tap(browser, tmp_path):
    phone = {"width": 390, "height": 844}
    with running_demo(tmp_path, "--no-browser") as demo, browser.new_page(viewport=phone) as page:
        page.goto(demo.url)
        start = page.get_by_role("button", name="Review all")
        for words in ("15 decisions are waiting", "8 can't be undone", "first deadline"):
            expect(page.get_by_text(words)).to_be_in_viewport()
        expect(start).to_be_in_viewport()

        page.get_by_role("button", name=re.compile(r"\d repl")).click()
        expect(page.get_by_role("button", name="First to start paying")).to_be_attached(timeout=30_000)
        heights = {text: height for text, height in page.evaluate(CARDS) if height}
        print(sorted(map(round, heights.values())))
        # One holds a whole email.
        tall = [text for text, height in heights.items() if height > 700]
        assert len(heights) >= 13 and all("Email the 1,284" in text for text in tall)

        page.get_by_role("button", name="Close thread").click()
        start.first.click()
        modal, taps = page.get_by_role("dialog"), 0
        for number in range(1, 18):
            expect(modal.get_by_role("heading")).to_have_text(f"{number} of 17")
            modal.locator(".button.primary").first.click()
            if (check := page.get_by_role("alertdialog")).is_visible():
                check.get_by_role("button", name="Choose").click()
                taps += 1
        expect(modal).to_contain_text("You answered 17 questions")
        assert taps == 8
