"""Runs PyTorch programs."""

import fcntl
import os
import pickle
import re
import sys
import textwrap
from pathlib import Path

from support.harness import PROGRAMS, QUICK_START, Harness, Report
from support.patches import patched

# Set it to try another installation of torch.
PYTHON = Path(os.environ.get("PEAKLINE_TORCH_PYTHON", sys.executable))
TORCH_PROGRAMS = PROGRAMS / "torch"

PRELUDE = """\
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
MIB = 1 << 20


def mib(count, **options):
    return torch.ones(count * MIB // 4, **options)

"""


def once(tmp_path_factory, name, make):
    """Returns what `make(folder)` does, which only the first of pytest's workers to ask calls."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    folder.mkdir(exist_ok=True)
    saved = folder / "result.pickle"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not saved.exists():
            saved.write_bytes(pickle.dumps(make(folder)))
    return pickle.loads(saved.read_bytes())


class TorchReport(Report):
    @property
    def cpu(self):
        """That of the program's first process."""
        pid = self["processes"][0]["pid"]
        (only,) = (s for s in self["spaces"] if s["name"] == "torch:cpu" and s["pid"] == pid)
        return only

    @property
    def cases(self):
        """For a run of each_case.py, the part of the report for each case's process."""
        parts = {}
        for name, pid in re.findall(r"^case (\w+) is (\d+)$", self.result.stderr, re.MULTILINE):
            part = TorchReport(self, self.result, self.folder, self.lines)
            mine = [p for p in self["processes"] if p["pid"] == int(pid)]
            plan = [step for step in self["plan"] if step["pid"] == int(pid)]
            parts[name] = part
            part.update(processes=mine, plan=plan)
        return parts

    @property
    def advice(self):
        return [f["advice"] for f in self.own_findings]

    @property
    def own_findings(self):
        pid = self["processes"][0]["pid"]
        return [f for f in self["findings"] if f["space"] != "host" and f["pid"] == pid]

    def made_at(self, mark):
        """The rows of the peak that a marked line made."""
        return [
            row
            for row in self.cpu["at_peak"]
            if any(
                place["line"] == self.lines[mark]
                and Path(place["file"]).parent == self.folder.parent
                for place in row["stack"]
            )
        ]


def torch_settings(cache):
    """The tests run side by side, and one thread gives the same sums on any machine."""
    return {"PEAKLINE_CACHE": str(cache), "OMP_NUM_THREADS": "1", **QUICK_START}


# For the runs that are to be exactly as a user's.
NO_SHORTCUTS = dict.fromkeys(QUICK_START, "")


class TorchHarness(Harness):
    def __init__(self, folder, cache):
        super().__init__(folder)
        self.environment |= torch_settings(cache)

    def run(self, script, *arguments, **options):
        report = self.profile(PYTHON, script, *arguments, **options)
        return TorchReport(report, report.result, report.folder, report.lines)

    def torch(self, body, **options):
        return self.run(self.write("program.py", PRELUDE + textwrap.dedent(body)), **options)

    def cases(self, body, *arguments, name="cases.py", **options):
        """Runs each function `case_NAME` of some source in a process of its own."""
        script = self.write(name, PRELUDE + textwrap.dedent(body))
        return self.run(TORCH_PROGRAMS / "each_case.py", script, *arguments, **options)

    def mended_cases(self, report, findings=None):
        """The source of `cases`, with the plan or some findings' edits."""
        home = report.folder.parent  # A shared run was made by another harness.
        return patched(Harness(home), report, findings)[home / "cases.py"]

    def plain(self, script, *arguments):
        result = self.execute(PYTHON, script, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def text(self, report, *options):
        return self.peakline("report", *options, report.folder).stdout

    def mend(self, report, script):
        """Follows the plan, and checks that the peak is as predicted and the output as it was."""
        assert report.planned, self.text(report, "--all")
        edited = self.write("mended.py", patched(self, report)[script])
        mended = self.run(edited)
        assert mended.result.stdout == report.result.stdout
        predicted, actual = report.cpu["planned_peak_bytes"], mended.cpu["peak_bytes"]
        print(f"{report.cpu['peak_bytes']} -> predicted {predicted}, actual {actual}")
        assert abs(predicted - actual) <= 0.02 * actual, self.text(report, "--all")
        return mended
