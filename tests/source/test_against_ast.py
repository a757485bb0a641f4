"""Python's parser is held to CPython's own, in the oldest and the newest version. `make
syntax-check` takes every version."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.harness import ROOT, SANITIZED, interpreter_name, interpreters

PRINT_TREE = SANITIZED.with_name("print_tree")
RARE_SYNTAX = sorted((ROOT / "tests" / "fuzz" / "inputs" / "source").glob("python-3.*"))
PYTHONS = [python for python in interpreters()[1:] if not interpreter_name(python).endswith("t")]
LAYOUTS = {
    "crlf": b"if a:\r\n  b = '''\r\n''' \\\r\n + 'c\\\r\n'\r\n\r\n  # d\r\n  e\r\n",
    "cr": b"if a:\r  b = (1,\r2)  # c\r\r  d\r",
    "tabs": b"if a:\n\tif b:\n\t\tc\n\t\t\n\td\n  # e\nf",
    "form_feeds": b"\x0c\nif a:\n\x0c    b\n  \x0c    c \x0c+ d\n\x0cef\n",
    "continuations": b"if a:\n    \\\n  b\n\\\n    c\nd = \\\n\\\n1\n",
    "byte_order_mark": b"\xef\xbb\xbfa = '\xc3\xa9'; b\n",
    "latin_1": b"# coding: latin-1\n\xe9 = '\xe9'; b\n",
    "empty": b"",
    "comment": b"  # a",
}


def compare(python, *paths):
    script = Path(__file__).with_name("compare_with_ast.py")
    return json.loads(subprocess.check_output([python, script, PRINT_TREE, *paths]))


@pytest.mark.parametrize(
    "python",
    PYTHONS if os.environ.get("PEAKLINE_EVERY_PYTHON") else [PYTHONS[0], PYTHONS[-1]],
    ids=interpreter_name,
)
def test_the_standard_library_has_the_trees_that_cpython_gives_it(python):
    result = compare(python, python.parents[1] / "lib" / f"python{interpreter_name(python)}")
    print(result)
    assert result["differences"] == []
    assert result["files"] > 500 and result["nodes"] > 500_000


@pytest.mark.parametrize("python", PYTHONS, ids=interpreter_name)
def test_rare_syntax_and_layouts_have_the_trees_that_cpython_gives_them(python, tmp_path):
    for name, text in LAYOUTS.items():
        (tmp_path / f"{name}.py").write_bytes(text)
    known = [path for path in RARE_SYNTAX if path.name <= f"python-{interpreter_name(python)}"]
    result = compare(python, tmp_path, *known)
    assert result["differences"] == result["invalid"] == []
    assert result["files"] == len(LAYOUTS) + len(known) > len(LAYOUTS)
