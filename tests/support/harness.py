"""Builds small programs, and runs the installed command on them."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
PEAKLINE = Path(os.environ.get("PEAKLINE", Path(sys.executable).parent / "peakline"))
SANITIZED = ROOT / "build" / "sanitize" / "bin" / "peakline"
# Only what compilers make is kept here from one session to the next, and never a test's result.
USERS_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("PEAKLINE_DEV_CACHE") or USERS_CACHE / "peakline-dev")
COMPILING = {**os.environ, "CCACHE_DIR": str(CACHE / "ccache")}
KIB = 1024
MIB = 1024 * KIB

# Searches for holders and scans of pages may take only a share of the time that has gone by. With
# this setting they do not run out of it, so a program need not sleep to earn them.
AMPLE_TIME = {"PEAKLINE_HEAD_START": "600"}
# For programs that import a framework. The head start gives back the time that the import saves.
QUICK_START = {
    "PYTHONPATH": str(ROOT / "tests" / "support" / "site-packages"),
    "PEAKLINE_HEAD_START": "1",
}

PYTHON_PRELUDE = """\
import numpy as np
import pyopencl as cl
import pyopencl.array as cla

MIB = 1 << 20
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
host = np.ones(MIB // 4, np.float32)
"""


def interpreters():
    return [Path(sys.executable), *sorted(ROOT.glob("build/pythons/*/bin/python"))]


def interpreter_name(path):
    return path.parents[1].name


def pocl_only():
    """The tests' arithmetic is for PoCL, whatever else the machine has."""
    return {"OCL_ICD_VENDORS": str(next(Path("/etc/OpenCL/vendors").glob("*pocl*")))}


class Report(dict):
    """The JSON report, with the profiled program's own results beside it."""

    def __init__(self, data, result, folder, lines, options=()):
        super().__init__(data)
        self.options = options  # Those with which the run was read.
        self.result, self.folder, self.lines = result, folder, lines

    @property
    def space(self):
        (only,) = self.spaces.values()
        return only

    @property
    def spaces(self):
        return {s["name"]: s for s in self["spaces"] if s["name"].startswith(("opencl:", "cuda:"))}

    @property
    def host(self):
        (only,) = (space for space in self["spaces"] if space["name"] == "host")
        return only

    @property
    def patterns(self):
        return sorted({finding["pattern"] for finding in self["findings"]})

    @property
    def planned(self):
        return [self["findings"][i] for step in self["plan"] for i in step["findings"]]

    @property
    def notes(self):
        return "\n".join(self["notes"])

    def all(self, pattern=None, name=None):
        return [
            finding
            for finding in self["findings"]
            if pattern in (None, finding["pattern"]) and name in (None, finding["name"])
        ]

    def one(self, pattern, name=None):
        found = self.all(pattern, name)
        assert len(found) == 1, json.dumps(self["findings"], indent=1)
        return found[0]

    def line(self, mark):
        (row,) = (
            row
            for row in self["lines"]
            if row["line"] == self.lines[mark] and Path(row["file"]).stem == "program"
        )
        return row


class Harness:
    def __init__(self, folder):
        self.folder = folder
        self.lines = {}
        self.runs = 0
        # OpenBLAS's other threads would spin for a while after every import of NumPy.
        self.environment = {**COMPILING, **pocl_only(), "OPENBLAS_NUM_THREADS": "1"}
        self.environment.pop("VIRTUAL_ENV", None)

    def write(self, name, text):
        """Writes a source file, and remembers the line of each `@mark` in its comments."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        for number, line in enumerate(path.read_text().splitlines(), 1):
            for mark in re.findall(r"(?://|#) @(\w+)", line):
                self.lines[mark] = number
        return path

    def compile(self, source, *flags, libraries=("-lOpenCL",)):
        binary = self.folder / source.stem
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        command = [compiler, f"-I{PROGRAMS}", *(flags or ["-g"]), "-pthread"]
        compiled = self.compile_object(source, *command)
        subprocess.run([*command, compiled, "-o", binary, *libraries], check=True)
        return binary

    def compile_object(self, source, *compiler):
        """Debug information names the source's place, so only the checkout's files are cached."""
        output = self.folder / f"{source.stem}.o"
        cached = ["ccache"] * source.is_relative_to(ROOT)
        subprocess.run([*cached, *compiler, "-c", source, "-o", output], env=COMPILING, check=True)
        return output

    def build(self, body, *flags, before="", name="program.c", **options):
        """Builds a C program from the body of its main function."""
        text = f'#include "device.h"\n{textwrap.dedent(before)}\nint main(void) {{\n    start();\n'
        text += textwrap.indent(textwrap.dedent(body), "    ") + "\n    return 0;\n}\n"
        return self.compile(self.write(name, text), *flags, **options)

    def execute(self, *command, env=None, **options):
        return subprocess.run(
            [str(word) for word in command],
            **{"cwd": self.folder, "capture_output": True, "text": True, "timeout": 300, **options},
            env={**self.environment, **(env or {})},
            check=False,
        )

    def peakline(self, *arguments, **options):
        return self.execute(PEAKLINE, *arguments, **options)

    def report(self, folder, *options, result=None):
        printed = self.peakline("report", "--json", *options, folder)
        assert printed.returncode == 0, printed.stderr
        if SANITIZED.exists():
            usual = self.environment.get("ASAN_OPTIONS", "")
            quickly = {"ASAN_OPTIONS": f"{usual}:malloc_context_size=0"}
            checked = self.execute(SANITIZED, "report", "--all", *options, folder, env=quickly)
            assert checked.returncode == 0, checked.stderr
        return Report(json.loads(printed.stdout), result, folder, dict(self.lines), options)

    def profile(self, *command, status=0, options=(), **others):
        self.runs += 1
        folder = self.folder / f"run{self.runs}"
        result = self.peakline("run", "-o", folder, *options, *command, **others)
        assert result.returncode == status, result.stderr
        return self.report(folder, result=result)

    def c(self, body, *flags, status=0, env=None, **options):
        return self.profile(self.build(body, *flags, **options), status=status, env=env)

    def pyopencl(self, body, status=0):
        script = self.write("program.py", PYTHON_PRELUDE + textwrap.dedent(body))
        return self.profile(sys.executable, script, status=status)
