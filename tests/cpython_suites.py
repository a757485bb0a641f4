"""Runs CPython's own tests alone and under Peakline, and lists each case whose result differs.

Usage: cpython_suites.py PYTHON [SUITE...], where PYTHON has the `test` package.
"""

import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support.harness import PEAKLINE

SUITES = [
    "test_threading",
    "test_subprocess",
    "test_signal",
    "test_os",
    "test_asyncio",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
]


def results(launcher, python, suite):
    with tempfile.TemporaryDirectory() as folder:
        command = [*launcher, python, "-m", "test", "--timeout=900", "--junit-xml=out.xml", suite]
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        outcomes = {}
        for case in ElementTree.parse(Path(folder) / "out.xml").iter("testcase"):
            tags = {part.tag for part in case} & {"error", "failure", "skipped"}
            outcomes[case.get("name")] = min(tags, default="passed")
        return outcomes


def main(python, *suites):
    # A shell starts a background job with these ignored, which fails some cases.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    same = True
    for suite in suites or SUITES:
        alone = results([], python, suite)
        profiled = results([PEAKLINE, "run", "-q"], python, suite)
        print(suite, dict(Counter(alone.values())), flush=True)
        same &= bool(alone) and alone == profiled
        for case in sorted(alone | profiled, key=str):
            if alone.get(case) != profiled.get(case):
                print(f"  {case}: {alone.get(case)} alone, {profiled.get(case)} under Peakline")
    return not same


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
