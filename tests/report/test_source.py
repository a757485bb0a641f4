"""`report --source`, source encodings, and moving the border of the user's code."""

import sys

import pytest

from support.harness import MIB, PYTHON_PRELUDE

BODY = """\
spare = cla.empty(queue, MIB // 2, np.float32)  # {word}
größe = cla.to_device(queue, host)
größe.get()
"""


@pytest.mark.parametrize(
    ("first_line", "encoding", "line_end", "word"),
    [
        ("", "utf-8", "\n", "é"),
        ("", "utf-8-sig", "\r\n", "é"),
        ("# -*- coding: latin-1 -*-", "latin-1", "\r\n", "é"),
        ("# vim: set fileencoding=cp1252 :", "cp1252", "\r", "€"),
        ("# coding=shift_jis", "shift_jis", "\n", "表"),
    ],
)
def test_source_is_shown_as_python_reads_it_after_it_is_deleted(
    harness, first_line, encoding, line_end, word
):
    name = "size" if encoding == "shift_jis" else "größe"
    text = f"{first_line}\n{PYTHON_PRELUDE}{BODY.format(word=word).replace('größe', name)}"
    script = harness.folder / "my café" / "program.py"
    script.parent.mkdir()
    script.write_bytes(text.replace("\n", line_end).encode(encoding))
    report = harness.profile(sys.executable, script)
    script.unlink()
    assert name in [row["name"] for row in report.space["at_peak"]]
    shown = harness.peakline("report", "--source", "program.py", report.folder).stdout.splitlines()
    at = next(i for i, line in enumerate(shown) if "spare =" in line)
    assert shown[at].split()[:3] == [str(text.count("\n") - 2), "2.0", "MiB"]
    assert shown[at].endswith(f"# {word}")
    assert "spare is never used" in shown[at + 1]


def test_a_file_that_the_run_lacks_gets_one_line_with_those_that_it_has(harness):
    report = harness.c("make(MIB);")
    result = harness.peakline("report", "--source", "gram.c", report.folder)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "program.c" in result.stderr


def test_exclude_charges_a_helpers_work_to_its_caller(harness):
    program = harness.build("cl_mem a = make(MIB);\ndownload(a, 0, MIB); // @call")
    at_run = harness.profile(program, options=["--exclude", "device.h"])
    at_report = harness.report(harness.profile(program).folder, "--exclude=*/programs/*.h")
    assert at_run.line("call")["transfer_bytes"] == at_report.line("call")["transfer_bytes"] == MIB


def test_include_shows_an_installed_packages_lines(harness):
    script = harness.write("program.py", PYTHON_PRELUDE + "a = cla.to_device(queue, host)")
    report = harness.profile(sys.executable, script, options=["--include", "pyopencl/array.py"])
    assert report.space["at_peak"][0]["file"].endswith("pyopencl/array.py")


def test_many_missing_source_files_get_few_notes(harness):
    text = "for i in range(50):\n    exec(compile('bytes(1 << 20)', f'/gone/{i}.py', 'exec'))"
    report = harness.profile(sys.executable, harness.write("program.py", text))
    assert len(report["notes"]) == 3
    assert "/gone/0.py cannot be read" in report.notes
