"""Names and source that look like markup, escapes or formulas stay text in every form."""

import csv
import json
import os
import sqlite3

import pytest
from markdown_it import MarkdownIt

from support.browser import opened, show
from support.harness import PROGRAMS, ROOT, Harness
from support.torch_fixtures import once

MARKUP = "</script><img src=x onerror=alert(1)>"
ODD = rf'"=1+1 {MARKUP} \033[31m \302\233 \377 \342\200\256 | [a](b) `c` *d*"'
SOURCE = f"""#include "device.h"
#include "peakline.h"
int main(void) {{
    start();
    peakline_start_step({ODD});
    cl_mem idle = make(2 * MIB); /* ``` {MARKUP} \x1b[31m \udcff \u202e \u2067 */
    cl_mem busy = make(MIB);
    peakline_label(busy, {ODD});
    touch(busy);
    finish();
    release(idle);
    release(busy);
    peakline_end_step({ODD});
}}
"""


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    def run(folder):
        source = folder / "=<b>\x1b[1m\udcff\u202e`*.c"
        source.write_bytes(os.fsencode(SOURCE))
        harness = Harness(folder)
        binary = harness.compile(source, "-g", "-w", f"-I{ROOT}/include", f"-I{PROGRAMS}")
        assert harness.peakline("run", "-q", "-o", "run", binary).returncode == 0
        return folder / "run"

    return once(tmp_path_factory, "odd-text", run)


def output(harness, *words):
    """Decoding fails on what is not UTF-8."""
    result = harness.peakline(*words)
    assert result.returncode in (0, 1), result.stderr
    assert not set(result.stdout) & {"\x1b", "\x9b", "\u202e", "\u2067"}
    return result.stdout


@pytest.mark.parametrize(
    "words",
    [
        "report --all",
        "report --json",
        "top",
        "check --max-peak opencl:0=0",
        "export --format folded --profile opencl:0 -o -",
        "export --format speedscope -o -",
    ],
)
def test_no_escape_reaches_the_terminal(harness, odd, words):
    assert "=1+1 </script>" in output(harness, *words.split(), odd)


def test_json_keeps_the_text(harness, odd):
    (step,) = json.loads(output(harness, "report", "--json", odd))["steps"]
    assert step["name"].startswith(f"=1+1 {MARKUP} \x1b[31m \x9b \ufffd")


def test_markdown_renders_it_as_text(harness, odd):
    html = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(output(harness, "report", "--markdown", odd))
    )
    assert not any(tag in html for tag in ("<img", "</script", "<b>", "<a ", "<em>"))
    assert "| [a](b) `c` *d*</td>" in html
    # One block has the finding's source and one the patch. The backticks in them end neither.
    assert html.count("(unused_allocation") == 1
    assert html.count("<pre>") == 2
    assert '<pre><code class="language-diff">' in html


def test_a_spreadsheet_gets_no_formula(harness, odd):
    text = output(harness, "export", "--format", "csv", "--table", "steps", "-o", "-", odd)
    (_, (name, *_)) = csv.reader(text.splitlines())
    assert name.startswith(f"'=1+1 {MARKUP}")
    output(harness, "export", "--format", "sqlite", "-o", "run.db", odd)
    assert sqlite3.connect(harness.folder / "run.db").execute(
        "select name from steps"
    ).fetchall() == [(name[1:],)]


def test_the_page_shows_it_and_runs_nothing(harness, odd, browser):
    output(harness, "report", "--html", "page.html", odd)
    with opened(browser, harness.folder / "page.html") as page:
        for view in ("Source", "Steps", "Lifetimes", "Plan"):
            show(page, view.lower(), view)
            shown = page.locator(f"#{view.lower()}").inner_text()
            assert MARKUP in shown
            assert not set(shown) & {"\u202e", "\u2067"}
        assert page.locator("img").count() == 0
