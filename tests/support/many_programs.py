"""Profiles many small programs cheaply: C on a stand-in for OpenCL, and Python in forks of one
interpreter."""

import json
import subprocess
import sys

from support.harness import PROGRAMS, Report
from support.torch_fixtures import once

# As an installed package's, its lines are not the user's.
FORKER = """\
import json, os, sys
import numpy, pyopencl, pyopencl.array

pids = []
for path in sys.argv[1:]:
    pids.append(os.fork())
    if not pids[-1]:
        sys.argv, sys.stdout = [path, "0"], open(path + ".out", "w")
        exec(compile(open(path).read(), path, "exec"), {"__name__": "__main__"})
        sys.stdout.close()
        os._exit(0)
    assert os.wait()[1] == 0, path
print(json.dumps(pids))
"""


def strict_opencl(tmp_path_factory):
    def build(folder):
        library = folder / "libOpenCL-strict.so"
        source = PROGRAMS / "strict_opencl.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-s", source, "-o", library], check=True)
        return library

    return once(tmp_path_factory, "strict-opencl", build)


def profile_in_forks(harness, paths):
    """Returns a report for each program, with its own output as `result`."""
    forker = harness.write("lib/site-packages/forker.py", FORKER)
    whole = harness.profile(
        sys.executable, "-c", "import forker", *paths, env={"PYTHONPATH": str(forker.parent)}
    )
    reports = []
    for path, pid in zip(paths, json.loads(whole.result.stdout), strict=True):
        own = {i: row for i, row in enumerate(whole["findings"]) if row["pid"] == pid}
        numbers = {old: new for new, old in enumerate(own)}
        data = {
            key: [row for row in whole[key] if row["pid"] == pid] for key in ("spaces", "withheld")
        }
        data["findings"] = list(own.values())
        data["plan"] = [
            {**step, "findings": [numbers[i] for i in step["findings"]]}
            for step in whole["plan"]
            if step["pid"] == pid
        ]
        output = path.with_name(path.name + ".out").read_text()
        reports.append(Report(data, output, whole.folder, {}))
    return reports
