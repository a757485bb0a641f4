"""With its plan applied, a random script prints the same on inputs that take other branches.

PEAKLINE_PROGRAMS sets how many scripts are tried, and PEAKLINE_FIRST_SEED which.
"""

import os

import pytest

from support.patches import patched
from support.random_training import INPUTS, write_program
from support.script_batches import outputs_of, profile_each

FIRST = int(os.environ.get("PEAKLINE_FIRST_SEED", "0"))
END = FIRST + int(os.environ.get("PEAKLINE_PROGRAMS", "36"))
BATCH = 120


def edited_copy(harness, report, script, number, findings):
    """Advice that has no code, such as to detach a part of what is stored, is left to a person."""
    folder = script.parent / f"edited{number}"
    folder.mkdir(exist_ok=True)
    texts = patched(harness, report, [finding for finding in findings if finding["edit"]["code"]])
    for file in script.parent.glob("*.py"):
        (folder / file.name).write_text(texts[file])
    return folder / script.name


@pytest.mark.parametrize("first", range(FIRST, END, BATCH))
def test_safe_edits_change_no_output_and_plain_scripts_get_a_plan(harness, first):
    seeds = range(first, min(first + BATCH, END))
    are_plain = [write_program(harness.folder / str(seed), seed) for seed in seeds]
    scripts = [harness.folder / str(seed) / "program.py" for seed in seeds]
    reports = profile_each(harness, scripts)
    # Besides the plan, each edit that is called safe is tried by itself.
    edited = []
    for script, report in zip(scripts, reports, strict=True):
        assert all(finding["safety"] == "safe" for finding in report.planned)
        spare = [
            [finding]
            for finding in report.own_findings
            if finding["edit"] and finding["safety"] == "safe" and finding not in report.planned
        ]
        for number, findings in enumerate(filter(None, [report.planned, *spare])):
            edited.append((script, edited_copy(harness, report, script, number, findings)))
    everything = [*scripts, *(copy for _, copy in edited)]
    outputs = dict(zip(everything, outputs_of(harness, everything, INPUTS), strict=True))
    assert [str(script) for script in scripts if "raised" in outputs[script][0]] == []
    different = [str(copy) for script, copy in edited if outputs[copy] != outputs[script]]
    planless = [
        str(script)
        for script, report, is_plain in zip(scripts, reports, are_plain, strict=True)
        if is_plain and not report.planned
    ]
    print(
        f"{len(scripts)} scripts, {sum(bool(report.planned) for report in reports)} with a plan, "
        f"{len(edited)} edited copies, {len(different)} different"
    )
    assert (different, planless) == ([], [])
