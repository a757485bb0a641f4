"""Counts instructions with Valgrind, which no noise changes. The kernel's are not counted.

The loads are those of overhead.py that have one thread, with a quarter of the loops. Under Valgrind
a program meets more ticks for the same work, so sampling its time counts for more than it does.
"""

import os
import re
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import ENVIRONMENT, HERE, PEAKLINE, output_of, verdict
from overhead import PYPERFORMANCE, Command, python_loads


def count(name: str, launcher: Command, load: Command) -> int:
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--log-file=/dev/null"]
    subprocess.run(
        [*launcher, *valgrind, f"--cachegrind-out-file={name}", *load],
        env={**ENVIRONMENT, "PYTHONHASHSEED": "0"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return int(re.findall(r"^summary: (\d+)", Path(name).read_text(), re.MULTILINE)[0])


def ratio_of(name: str, load: Command) -> float:
    profiled = count(f"{name}.profiled", [PEAKLINE, "run", "-q", "-o", f"{name}-counted"], load)
    summary = count(f"{name}.summary", [], [PEAKLINE, "report", f"{name}-counted"])
    return (profiled + summary) / count(f"{name}.alone", [], load)


def instructions() -> bool:
    print("Instructions of the program and its summary, over those of the program alone")
    loads = {name: load for name, load in python_loads(4).items() if name in PYPERFORMANCE}
    output_of("cc", "-g", "-O2", HERE / "allocating.c", "-o", "allocating")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        loop = pool.submit(ratio_of, "allocating", ["./allocating", "25000000"])
        ratios = dict(zip(loads, pool.map(ratio_of, loads, loads.values()), strict=True))
    met = [verdict(name, [ratio], "×", 1.10) for name, ratio in ratios.items()]
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        met.append(verdict("geometric mean", [mean], "×", 1.03))
    met.append(verdict("a C loop that only allocates", [loop.result()], "×", 1.3))
    return all(met)
