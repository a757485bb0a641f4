"""The page, driven in a browser."""

import os
import re
import sys
import time

import pytest
from playwright.sync_api import expect

from support.browser import opened, show
from support.torch_fixtures import TorchHarness

VIEWS = {
    "lifetimes": "Lifetimes",
    "source": "Source",
    "flames": "Flame graphs",
    "processes": "Processes",
    "plan": "Plan",
}


def page_of(harness, report):
    path = harness.folder / "page.html"
    assert harness.peakline("report", "--html", path, report.folder).returncode == 0
    return path


@pytest.fixture
def page(harness, solver, browser):
    with opened(browser, page_of(harness, solver)) as shown:
        yield shown


def click_chart(page, share):
    canvas = page.locator("section:not([hidden]) canvas").first
    box = canvas.bounding_box()
    canvas.click(position={"x": 62 + (box["width"] - 72) * share, "y": box["height"] / 2})


def test_choosing_a_finding_draws_the_curve_with_that_fix(page):
    caption = page.locator(".overlay").first
    expect(caption).to_have_text("With the plan: peak 12.0 MiB")
    planned = page.locator("canvas").first.screenshot()
    page.get_by_text("history is never used").click()
    expect(caption).to_have_text("With change 1: peak 20.0 MiB")
    assert page.locator("canvas").first.screenshot() != planned
    page.locator("[data-finding]", has_text="mask (line 16)").first.press("Enter")
    expect(caption).to_have_text("With changes 1 to 2: peak 16.0 MiB")
    page.keyboard.press("Escape")
    expect(caption).to_have_text("With the plan: peak 12.0 MiB")


def test_each_moment_lists_what_is_alive(page):
    heading = page.locator(".alive h3").first
    expect(heading).to_contain_text("At the peak: 24.0 MiB")
    page.keyboard.press(",")
    expect(heading).to_contain_text("20.0 MiB")
    expect(page.locator(".alive").first).not_to_contain_text("history")
    page.keyboard.press("p")
    expect(page.locator(".alive").first).to_contain_text("history")
    click_chart(page, 0.5)
    expect(heading).to_have_text(re.compile(r"At [\d.]+ m?s: 24.0 MiB in solver.h"))


def test_a_link_keeps_the_zoom_and_the_finding(page, harness, browser):
    box = page.locator("canvas").first.bounding_box()
    page.get_by_text("history is never used").click()
    page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 100)
    page.mouse.up()
    page.wait_for_url(re.compile(r"from=0\.3\d*&to=0\.5"))
    page.keyboard.press("ArrowRight")
    page.wait_for_url(re.compile(r"from=0\.[34]\d*&to=0\.6"))
    with opened(browser, harness.folder / "page.html", "#" + page.url.partition("#")[2]) as copy:
        expect(copy.locator(".overlay").first).to_have_text("With change 1: peak 20.0 MiB")
        canvases = (one.locator("canvas").first for one in (page, copy))
        assert len({canvas.evaluate("c => c.toDataURL()") for canvas in canvases}) == 1


def test_search_filters_and_leads_to_the_source(page):
    page.keyboard.press("/")
    page.keyboard.type("weights")
    expect(page.locator(".alive").first.locator("tbody tr")).to_have_count(1)
    page.locator(".results button", has_text="Source solver.c:15").click()
    page.wait_for_selector("body[data-drawn=source]")
    expect(page.locator(".source .found").first).to_contain_text("weights")


def test_every_view_fits_a_narrow_dark_window(harness, solver, browser):
    with opened(browser, page_of(harness, solver), width=380, color_scheme="dark") as page:
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"
        for view, title in VIEWS.items():
            show(page, view, title)
            assert page.evaluate("document.documentElement.scrollWidth") <= 380, view


def test_a_pytorch_run_shows_holders_steps_and_flames(harness, torch_cache, browser):
    harness = TorchHarness(harness.folder, torch_cache)
    report = harness.torch("""
        import peakline
        def grow():
            return mib(6)
        for _ in range(3):
            with peakline.Profiler().profile("batch"):
                kept = grow()
                total = (kept * 2).sum()
    """)
    with opened(browser, page_of(harness, report)) as page:
        expect(page.locator(".alive").first).to_contain_text("kept")
        show(page, "lifetimes", "Lifetimes")
        expect(
            page.get_by_text(re.compile(r"[1-9]\d* of \d+ objects are in sight"))
        ).to_be_visible()
        show(page, "flames", "Flame graphs")
        page.get_by_role("button", name="Peak of torch:cpu").click()
        expect(page.locator(".flame button").first).to_contain_text("12.0 MiB, 100.0%")
        expect(page.locator(".flame")).to_contain_text("return mib(6)")
        show(page, "steps", "Steps")
        expect(page.locator("#steps")).to_contain_text("batch")


def test_thinning_keeps_a_peak_that_lasts_one_event(harness, browser):
    report = harness.c("""
        for (int i = 0; i < 120000; i++) {
            cl_mem small = make(64 + i % 7);
            if (i == 77777)
                release(make(3 * MIB)); // @spike
            release(small);
        }
    """)
    with opened(browser, page_of(harness, report), "#view=lifetimes") as page:
        expect(page.get_by_text(re.compile("The page keeps .* of 240,002 moments"))).to_be_visible()
        assert "most in sight is 3.0 MiB" in page.locator("#lifetimes canvas").first.get_attribute(
            "aria-label"
        )
        expect(page.locator("#lifetimes .alive")).to_contain_text(
            f"program.c:{harness.lines['spike']}"
        )


def test_without_a_display_view_prints_the_path(harness):
    report = harness.profile(sys.executable, "-c", "pass")
    (report.folder / "report.html").symlink_to(harness.write("precious", "mine"))
    result = harness.peakline("view", env={"DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": ""})
    assert (result.returncode, result.stdout) == (0, f"{report.folder}/report.html\n")
    assert (report.folder / "report.html").read_text().startswith("<!DOCTYPE html>")
    assert (harness.folder / "precious").read_text() == "mine"


def test_with_a_display_view_opens_the_page(harness, solver):
    harness.write("bin/xdg-open", '#!/bin/sh\necho "$1" > half && mv half opened\n').chmod(0o755)
    path = f"{harness.folder}/bin:{os.environ['PATH']}"
    harness.peakline(
        "view", "-o", "a b.html", solver.folder, env={"DISPLAY": ":9", "BROWSER": "", "PATH": path}
    )
    for _ in range(600):
        if not (harness.folder / "opened").exists():
            time.sleep(0.05)
    assert (harness.folder / "opened").read_text() == f"{harness.folder}/a b.html\n"
