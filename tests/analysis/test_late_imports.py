"""The statements of a module run where it is imported, which may be on a branch not taken."""

import pytest

SOURCE = """
    import sys
    {early}
    first = cla.to_device(queue, host)
    first.get()
    second = cla.to_device(queue, host)
    second.get()
    if sys.argv[1:]:
        {late}
"""


@pytest.mark.parametrize("path", ["later.py", "later/__init__.py"])
@pytest.mark.parametrize("is_late", [True, False])
def test_a_module_that_reads_the_object_keeps_it_only_if_it_is_imported_later(
    harness, path, is_late
):
    harness.write(
        path, "import __main__\nif hasattr(__main__, 'second'):\n    __main__.first.get()\n"
    )
    early, late = ("", "import later") if is_late else ("import later", "pass")
    report = harness.pyopencl(SOURCE.format(early=early, late=late))
    finding = report.one("late_deallocation", "first")
    assert [doubt["line"] for doubt in finding["doubts"]] == [3] * is_late
    assert (finding in report.planned) == (not is_late)
