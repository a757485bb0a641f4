"""The text, the JSON, the Markdown and the page give the same verdict, plan and suggestions."""

import shutil
from pathlib import Path

import pytest

from support.forms import NO_CHANGE, assert_forms_agree, printed
from support.harness import KIB, MIB

SAVED = Path(__file__).parents[1] / "formats"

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
        yield printed(harness, report.folder, *options)


@pytest.mark.parametrize(
    ("name", "verdicts", "remedies"),
    [
        ("1-solver", {"opencl:0": "plan", "host": "not_examined"}, []),
        ("1-deep", {"opencl:0": "check"}, []),
        ("1-pyopencl", {"opencl:0": "elsewhere", "pyopencl:0": "plan"}, []),
        ("1-training", {"torch:cpu": "all_needed"}, []),
        ("1-import", {"torch:cuda:0": "advice"}, ["pool"]),
        ("1-thinned", {"opencl:0": "none_found"}, []),
        ("1-jax", {"jax:cpu:0": "plan"}, []),
        ("1-cuda", {"cuda:0": "plan"}, []),
        ("1-job", {"opencl:0": "plan"}, []),
        ("1-cupy", {"cupy:0": "plan", "cuda:pinned": "none_found"}, []),
    ],
)
def test_every_form_gives_the_same_answer(harness, name, verdicts, remedies):
    report = harness.report(shutil.copytree(SAVED / name, harness.folder / name))
    spaces = assert_forms_agree(harness, report)
    assert verdicts.items() <= {s["name"]: s["verdict"]["kind"] for s in spaces}.items()
    assert [one["remedy"] for space in spaces for one in space["suggestions"]] == remedies
    assert (NO_CHANGE in printed(harness, report.folder)) == (name == "1-thinned")


def test_an_offload_is_a_suggestion_that_the_verdict_allows_for(harness):
    report = harness.c("""
        cl_mem idle = make(2 * MIB);
        touch(idle); // @leave
        cl_mem other = make(3 * MIB);
        touch(other);
        finish();
        release(other);
        download(idle, 0, MIB);
        release(idle);
    """)
    assert_forms_agree(harness, report)
    (suggestion,) = report.space["suggestions"]
    assert (suggestion["remedy"], suggestion["at"]["line"]) == ("offload", report.lines["leave"])
    assert (suggestion["peak_bytes_after"], suggestion["estimated"]) == (3 * MIB, False)
    assert suggestion["results"] == "same"
    assert "A lower peak takes a change at a cost in time" in report.space["verdict"]["text"]


FOUR_DEVICES = """
    for (int number = 1; number < 4; number++) {{
        cl_context other = clCreateContext(NULL, 1, devices + number, NULL, NULL, NULL);
        cl_command_queue on = clCreateCommandQueue(other, devices[number], 0, NULL);
        cl_mem large = clCreateBuffer(other, 0, 4 * MIB, NULL, NULL);
        OK(clEnqueueReadBuffer(on, large, CL_TRUE, 0, 4, host, 0, NULL, NULL));
        release(large);
    }}
    cl_mem kept[100];
    for (int i = 0; i < 100; i++) {{
        kept[i] = make({size});
        download(kept[i], 0, 4);
    }}
    for (int i = 0; i < 100; i++)
        release(kept[i]);
"""


@pytest.mark.parametrize(("size", "matters"), [(KIB, True), (8, False)])
def test_growth_in_the_smallest_space_is_shown_unless_it_is_of_a_few_bytes(harness, size, matters):
    devices = {"POCL_DEVICES": "pthread pthread pthread pthread"}
    report = harness.c(FOUR_DEVICES.format(size=size), env=devices)
    assert (report.one("growth")["space"], report.one("growth")["bytes"]) == (
        "opencl:0",
        100 * size,
    )
    for options in ([], ["--markdown"]):
        text = printed(harness, report.folder, *options)
        assert ("keeps growing" in text) == matters
        assert not (matters and NO_CHANGE in text)
    assert "keeps growing" in printed(harness, report.folder, "--all")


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
            f"Never released: forgotten (program.c:{report.lines['forgotten']}), 4.0 KiB." in text
        )


def test_a_leak_of_a_few_bytes_is_only_among_the_details(harness):
    report = harness.c("cl_mem flag = make(64); touch(flag); finish();")
    assert report.one("memory_leak")["bytes"] == 64
    assert "ever released" not in printed(harness, report.folder)
    assert "never released" in printed(harness, report.folder, "--all")


def test_a_screen_without_advice_says_what_was_examined(harness):
    thinned = shutil.copytree(SAVED / "1-thinned", harness.folder / "thinned")
    beside_device = printed(harness, thinned)
    assert f"{NO_CHANGE} that lowers the peak. Lifetimes were examined" in beside_device
    assert "examined only for growth" not in beside_device

    (harness.folder / "plain.c").write_text("#include <stdlib.h>\nint main() { malloc(1 << 24); }")
    assert harness.execute("cc", "-w", "-o", "plain", "plain.c").returncode == 0
    for text in every_form(harness, harness.profile("./plain")):
        assert "The host was examined only for growth" in text
