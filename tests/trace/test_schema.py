"""A row of records.def that lacks a rule, or a writer that does not fit it, fails the build."""

import re
import shutil

import pytest

from support.harness import ROOT

ROW = "RECORD(NEW, 199, CORE, EXACT, pl_take_nothing, EVENT, PLAIN(PL_NEW_ONE), END)"


def compile_with(harness, row, *sources):
    """Checks the syntax of some sources, against a schema that has one more row."""
    schema = (ROOT / "src/trace/records.def").read_text()
    harness.write("own/trace/records.def", schema.replace("#undef", f"{row}\n#undef", 1))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-fsyntax-only", "-Werror=override-init"]
    return harness.execute(shutil.which("cc"), *flags, "-Iown", f"-I{ROOT / 'src'}", *sources)


def compile_tables(harness, row):
    return compile_with(
        harness, row, ROOT / "src/trace/records.c", ROOT / "src/trace/compact/compact.c"
    )


def test_a_whole_row_is_all_that_a_new_kind_needs(harness):
    result = compile_tables(harness, ROW)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("part", "instead"),
    [
        ("EXACT", ""),
        ("pl_take_nothing", ""),
        ("pl_take_nothing", "pl_take_unwritten"),
        ("pl_take_nothing,", ""),
        ("EVENT", ""),
        ("END", ""),
        ("199", "9"),
        ("199", "256"),
    ],
)
def test_a_row_with_a_missing_rule_or_an_unusable_number_fails(harness, part, instead):
    assert compile_tables(harness, ROW.replace(part, instead)).returncode != 0


def test_a_writer_must_give_as_many_fields_as_its_row_allows(harness):
    # RELEASE has two fields and an optional one. HELD has three, and then groups of three.
    allowed = {"RELEASE": {2, 3}, "HELD": {3, 6}}
    cases = [(kind, count) for kind in allowed for count in range(1, 8)]
    lines = [
        f"void {kind}_{count}(void) {{ put(PL_RECORD({kind}{', 1' * count})); }}\n"
        for kind, count in cases
    ]
    start = '#include "trace/records.h"\nvoid put(pl_record_kind, const uint64_t *, size_t);\n'
    harness.write("writers.c", start + "".join(lines))
    errors = compile_with(harness, "", "writers.c").stderr
    refused = {cases[int(line) - 3] for line in re.findall(r"^writers\.c:(\d+):", errors, re.M)}
    assert refused == {(kind, count) for kind, count in cases if count not in allowed[kind]}


def test_no_field_is_read_by_its_number():
    bare = re.compile(r"pl_(?:kept_|text_)?field\((?:[^();]*,)+\s*\d+\)|(?:->|\.)fields\[\d+\]")
    assert bare.search("pl_text_field(&texts, record,\n 2)")
    sources = (ROOT / "src").rglob("*.[ch]")
    assert [(path, use) for path in sources for use in bare.findall(path.read_text())] == []
