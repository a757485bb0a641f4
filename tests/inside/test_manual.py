"""Every example of docs/api.md runs."""

import re
import sys

import pytest
from jupyter_client.manager import start_new_kernel

from support.harness import MIB, PEAKLINE, ROOT
from support.torch_fixtures import torch_settings

EXAMPLES = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs/api.md").read_text(), re.S | re.M)


def examples(language):
    return [source for kind, source in EXAMPLES if kind == language]


def test_none_is_left_out():
    assert {kind for kind, _ in EXAMPLES} == {"python", "ipython", "pytest", "c"}


@pytest.mark.parametrize("number", range(len(examples("python"))))
def test_python_alone_and_under_the_launcher(harness, alone, number):
    alone(examples("python")[number])
    (harness.folder / "again").mkdir()
    script = harness.folder / "program.py"
    assert harness.profile(sys.executable, script, cwd=harness.folder / "again")["complete"]


def test_pytest(harness, torch_cache):
    (source,) = examples("pytest")
    harness.write("test_fits.py", source)
    harness.write("test_too_large.py", source.replace("200 MiB", "20 MiB"))
    result = harness.execute(sys.executable, "-m", "pytest", env=torch_settings(torch_cache))
    assert "1 failed, 1 passed" in result.stdout
    assert "torch:cpu peaks at 33,554,4" in result.stdout
    assert "test_too_large.py:7" in result.stdout


def test_c(harness):
    (source,) = examples("c")
    program = harness.compile(
        harness.write("program.c", source), "-g", f"-I{PEAKLINE.parents[1]}/include"
    )
    assert harness.execute(program).returncode == 0
    report = harness.profile(program)
    (pool,) = (space for space in report["spaces"] if space["name"] == "pool:arena")
    assert [(row["label"], row["bytes"]) for row in pool["at_peak"]] == [
        ("the result", 2 * MIB),
        (None, MIB),
    ]
    assert report["steps"][0]["peak_bytes"]["pool:arena"] == 3 * MIB


@pytest.fixture
def execute(harness):
    """Runs a cell in a real kernel, and returns what it showed by the kind of message."""
    manager, client = start_new_kernel(cwd=harness.folder, env=harness.environment)

    def run(cell):
        shown = {}

        def keep(message):
            shown[message["msg_type"]] = message["content"]

        client.execute_interactive(cell, output_hook=keep, timeout=120)
        return shown

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_notebook(execute):
    loading, cell = examples("ipython")
    assert "error" not in execute(loading)
    shown = execute(cell)
    assert shown["execute_result"]["data"]["text/plain"] == "20"
    assert "Profiling Report" in shown["display_data"]["data"]["text/html"]
    assert re.search(
        r"20.0 MiB ×\d+ +cell-2.py:2 +blocks", shown["display_data"]["data"]["text/plain"]
    )
    peak = execute("run.space('host').peak_bytes")["execute_result"]["data"]["text/plain"]
    assert int(peak) == pytest.approx(20 * MIB, abs=MIB)

    assert "execute_result" not in execute("%%peakline -q\n1;")
    execute("def fails():\n    scratch = bytes(8 << 20)\n    raise KeyError('mine')")
    shown = execute("%%peakline\nfails()")
    assert shown["error"]["ename"] == "KeyError"
    assert re.search(
        r"8.0 MiB ×1 +cell-5.py:2 .*scratch", shown["display_data"]["data"]["text/plain"]
    )
