"""The peaks of pandas, polars and pyarrow jobs of about 1 GiB, against the RSS."""

import json
import subprocess
import sys
from pathlib import Path

from measuring import HERE, PEAKLINE, output_of, usage_of, verdict

JOBS = HERE / "data_jobs"
MIB = 1 << 20


def holds(name: str, is_true: bool) -> bool:
    print(f"  {name:<32}{'ok' if is_true else 'MISSED'}", flush=True)
    return is_true


def measure(job: Path, idle_mebibytes: float) -> bool:
    folder = f"{job.stem}-run"
    output_of(PEAKLINE, "run", "-q", "-o", folder, sys.executable, job)
    report = json.loads(output_of(PEAKLINE, "report", "--json", folder))
    (host,) = report["spaces"]
    peak = host["peak_bytes"] / MIB
    rise = report["processes"][0]["peak_rss_bytes"] / MIB - idle_mebibytes
    by_line: dict[int, int] = {}
    for row in host["at_peak"]:
        line = row["stack"][0]["line"] if row["stack"] else 0
        by_line[line] = by_line.get(line, 0) + row["bytes"]
    largest = max(by_line, key=lambda line: by_line[line])
    budget = [PEAKLINE, "check", "--max-peak", f"host={peak / 2:.0f}MiB", folder]
    verdict("the host's peak", [peak], "MiB", None)
    verdict("the rise in RSS", [rise], "MiB", None)
    verdict(f"the largest line, {largest}", [by_line[largest] / MIB], "MiB", None)
    rises = json.loads(output_of(sys.executable, JOBS / "rss_by_line.py", job))
    verdict("its rise in RSS, unprofiled", [rises[str(largest)] / MIB], "MiB", None)
    is_explained = "is freed by a library" in " ".join(
        output_of(PEAKLINE, "report", folder).split()
    )
    met = [
        verdict("difference", [abs(peak / rise - 1) * 100], "%", None if is_explained else 15),
        holds("no line raises RSS more", rises[str(largest)] == max(rises.values())),
        holds("half the peak fails", subprocess.run(budget, capture_output=True).returncode == 1),
    ]
    return all(met)


def data_libraries() -> bool:
    output_of(sys.executable, JOBS / "make_data.py")
    idle_mebibytes = usage_of(sys.executable, "-c", "pass")[1]
    met = []
    for job in sorted(JOBS.glob("*_job.py")):
        print(f"Host memory of {job.name}")
        met.append(measure(job, idle_mebibytes))
    return all(met)
