"""Runs JAX programs, in the environments that `make test` installs."""

import textwrap

from support.harness import AMPLE_TIME, QUICK_START, ROOT, Harness, Report

VERSIONS = ["newest", "older"]

PRELUDE = """\
import time
from functools import partial
import jax
import jax.numpy as jnp
import numpy as np

MIB = 1 << 20


def mib(count, *where):
    return jax.device_put(np.ones((count * 256, 1024), np.float32), *where)

"""


def python_with(version):
    return ROOT / "build" / "jax" / version / "bin" / "python"


class JaxReport(Report):
    @property
    def spaces(self):
        return {s["name"]: s for s in self["spaces"] if s["name"].startswith("jax:")}

    @property
    def own_findings(self):
        return [finding for finding in self["findings"] if finding["space"].startswith("jax:")]

    def by_mark(self, rows):
        marks = {line: mark for mark, line in self.lines.items()}
        found = {}
        for row in rows:
            for mark in (marks[at["line"]] for at in row["stack"] if at["line"] in marks):
                found.setdefault(mark, []).append(row)
        return found


class JaxHarness(Harness):
    def __init__(self, folder, version="newest"):
        super().__init__(folder)
        self.python = python_with(version)
        self.environment |= {"JAX_PLATFORMS": "cpu", **QUICK_START}

    def report(self, *arguments, **options):
        report = super().report(*arguments, **options)
        return JaxReport(report, report.result, report.folder, report.lines)

    def run(self, script, *arguments, **options):
        return self.profile(self.python, script, *arguments, **options)

    def jax(self, body, devices=1, env=None, **options):
        env = {"JAX_NUM_CPU_DEVICES": str(devices), **AMPLE_TIME, **(env or {})}
        script = self.write("program.py", PRELUDE + textwrap.dedent(body))
        return self.run(script, env=env, **options)

    def plain(self, *arguments, **options):
        result = self.execute(self.python, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout
