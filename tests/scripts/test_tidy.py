"""The cache of clang-tidy spares work, and never hides a fault."""

import json
import shutil
import sys

from support.harness import ROOT

FILES = {
    "main.c": '#include "limit.h"\nint f(int x) { if (LIMIT) return x - OTHER; return 0; }\n',
    "limit.h": "#define LIMIT 1\n",
    ".clang-tidy": "Checks: -*,cert-err34-c,clang-diagnostic-*\nWarningsAsErrors: '*'\n",
}
FAULTS = {
    "main.c": "int f(void) { return absent; }\n",
    "limit.h": "#define LIMIT absent\n",
    ".clang-tidy": "Checks: -*,readability-braces-around-statements\nWarningsAsErrors: '*'\n",
    "compile_commands.json": "absent",
}


def test_a_file_is_analysed_again_only_if_something_that_it_reads_has_changed(harness):
    counter = f'#!/bin/sh\necho "$@" >>calls\nexec {shutil.which("clang-tidy")} "$@"\n'
    harness.write("bin/clang-tidy", counter).chmod(0o755)
    harness.environment["PATH"] = f"{harness.folder}/bin:{harness.environment['PATH']}"

    def check(changes):
        """Returns the exit status, and how often the file has been analysed so far."""
        for name, text in (FILES | changes).items():
            harness.write(name, text)
        source = harness.folder / "main.c"
        command = f"cc -DOTHER={changes.get('compile_commands.json', 1)} -c {source}"
        row = {"directory": str(harness.folder), "file": str(source), "command": command}
        harness.write("compile_commands.json", json.dumps([row]))
        script = ROOT / "scripts" / "check_tidy.py"
        status = harness.execute(sys.executable, script, ".", "cache", "main.c").returncode
        return status, (harness.folder / "calls").read_text().count("main.c")

    assert [check({}), check({})] == [(0, 1), (0, 1)]
    for count, (name, text) in enumerate(FAULTS.items(), 2):
        assert check({name: text}) == (1, count), name
    assert check({}) == (0, 1 + len(FAULTS))
