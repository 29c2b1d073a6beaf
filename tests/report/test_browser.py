"""The pages in a real Chromium, opened from local files."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
pytestmark = pytest.mark.skipif(
    CHROMIUM is None and not os.environ.get("CI"), reason="Chromium is not on PATH"
)

FAULTS = """() => {
    const faults = [], all = selector => [...document.querySelectorAll(selector)];
    const root = document.documentElement, ink = getComputedStyle(document.body).color;
    if (root.scrollWidth > root.clientWidth) faults.push("the page overflows");
    if (all(".scroll").some(box => box.scrollWidth > box.clientWidth + 1)) faults.push("cut table");
    if (all(".flag").some(flag => flag.getClientRects().length > 1)) faults.push("broken flag");
    const ids = all("[id]").map(element => element.id);
    if (new Set(ids).size < ids.length) faults.push("an id is used twice");
    for (const svg of all("svg")) {
        const frame = svg.getBoundingClientRect(), seen = [];
        if (!svg.closest("[role=img]").ariaLabel) faults.push("a figure has no text alternative");
        for (const text of svg.querySelectorAll("text")) {
            const box = text.getBoundingClientRect(), name = text.textContent;
            const outside = Math.max(frame.left - box.left, box.right - frame.right);
            if (outside > 1) faults.push(`cut: ${name}`);
            if (box.height < 9) faults.push(`tiny: ${name}`);
            if (getComputedStyle(text).fill !== ink) faults.push(`not in ink: ${name}`);
            const hits = other => box.left < other.right - 1 && other.left < box.right - 1
                && box.top < other.bottom - 2 && other.top < box.bottom - 2;
            if (seen.some(hits)) faults.push(`overlaps: ${name}`);
            seen.push(box);
        }
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "Install Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def check(browser, result, path):
    result.to_html(path)
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, events.append)
    page.goto(path.as_uri())
    inks = []
    for width, scheme, media in (
        (360, "dark", "screen"),
        (1200, "light", "screen"),
        (700, "dark", "print"),
    ):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme, media=media)
        assert page.evaluate(FAULTS) == [], (width, media)
        inks.append(page.evaluate("getComputedStyle(document.body).color"))
    assert inks[0] != inks[1] == inks[2]
    assert page.locator("figure svg").count() > 0
    assert events == [path.as_uri()]
    page.close()


def test_every_type_of_result(browser, result, tmp_path):
    check(browser, result, tmp_path / "page.html")


def test_rows_in_time_order(browser, drifting, tmp_path):
    check(browser, drifting, tmp_path / "page.html")


def test_markup_and_long_names(browser, marked_up, tmp_path):
    for i, result in enumerate(marked_up):
        check(browser, result, tmp_path / f"page{i}.html")
