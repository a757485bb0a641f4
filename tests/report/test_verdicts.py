"""The text, the Markdown and the page say the same of what is safe and of what was examined."""

import html

from support.harness import MIB

KERNELS = """
    cl_mem first = make(4 * MIB);
    touch(first);
    finish();
    cl_mem second = make(4 * MIB);
    touch(second);
    finish();
    if (getenv("VERIFY")) {{
        {verify} // @verify
    }}
    release(first);
    release(second);
"""


def every_form(harness, report):
    for options in ([], ["--markdown"], ["--html", "-"]):
        text = harness.peakline("report", *options, report.folder).stdout
        yield " ".join(html.unescape(text).replace("\\", "").split())


def test_an_edit_that_an_untaken_line_could_break_is_beside_the_plan_with_its_peak(harness):
    safe = harness.c(KERNELS.format(verify="finish();"))
    assert (safe.space["planned_peak_bytes"], safe["checks"]) == (4 * MIB, [])
    assert {finding["safety"] for finding in safe.planned} == {"safe"}

    report = harness.c(KERNELS.format(verify="download(first, 0, 4);"))
    (step,) = report["checks"]
    assert (report["plan"], report.space["planned_peak_bytes"]) == ([], 8 * MIB)
    assert step["peak_bytes_after"] == report.space["checked_peak_bytes"] == 4 * MIB
    (finding,) = (report["findings"][index] for index in step["findings"])
    assert finding["safety"] == "check"
    assert [doubt["line"] for doubt in finding["doubts"]] == [report.lines["verify"]]
    for text in every_form(harness, report):
        assert "Not known to be safe: check first" in text
        assert f"Check program.c:{report.lines['verify']}," in text
        assert "Floor 4.0 MiB: the peak if each object lived only from its first use" in text


def test_a_peak_at_the_floor_is_not_called_the_best_there_is(harness):
    report = harness.c("""
        cl_mem data = make(4 * MIB);
        cl_mem forgotten = make(4 * KIB); // @forgotten
        add(data, forgotten, data);
        finish();
        release(data);
    """)
    forms = list(every_form(harness, report))
    for text in forms:
        assert "No object can be freed sooner" in text
        assert "which was not examined" in text
        assert "peakline run --deep" in text
    assert (
        f"Never released: forgotten (program.c:{report.lines['forgotten']}), 4.0 KiB." in forms[0]
    )
