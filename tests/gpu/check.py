"""Checks Peakline on a real NVIDIA GPU, without a network. `make gpu-check` runs it.

It needs nvcc, a Python with PyTorch, CuPy and JAX, and the folder that `make gpu-kit` made.
"""

import argparse
import io
import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from gpu.checks import CHECKS
from gpu.machine import Machine

BUDGET_S = 540


def attempt(check, machine, seconds):
    start = time.monotonic()
    machine.begin(check.__name__, seconds)
    try:
        passed, detail = True, check(machine)
    except Exception as error:
        passed, detail = False, f"{type(error).__name__}: {error}"
    print(f"{'ok' if passed else 'FAILED':7}{check.__name__:21}{check.__doc__}", flush=True)
    if detail:
        print(f"{'':28}{detail}", flush=True)
    return {"passed": passed, "detail": detail, "seconds": round(time.monotonic() - start, 1)}


def archive(paths):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz", preset=1) as files:
        for path in paths:
            files.add(path, path.name)
    return packed.getvalue()


def save(results, machine, outcomes):
    """Writes the three files anew, so that all is there whenever the run is cut off."""
    checks = [{"name": name, **outcome} for name, outcome in outcomes.items()]
    summary = {"doctor": machine.doctor.splitlines(), "checks": checks}
    results.mkdir(parents=True, exist_ok=True)
    (results / "results.json").write_text(json.dumps(summary, indent=1))
    (results / "reports.tar.xz").write_bytes(archive(machine.reports))
    (results / "streams.tar.xz").write_bytes(archive(machine.streams))


def run_checks(options, machine):
    chosen = {check: limit for check, limit in CHECKS.items() if check.__name__ in options.only}
    waiting = {"passed": None, "detail": "not reached", "seconds": None}
    outcomes = {check.__name__: waiting for check in chosen}
    save(options.results, machine, outcomes)
    if "ok CUDA device" not in machine.doctor:
        sys.exit("There is no CUDA device to check on.")
    for check, limit in chosen.items():
        if time.monotonic() < machine.end:
            seconds = dict(options.limit).get(check.__name__, limit)
            outcomes[check.__name__] = attempt(check, machine, seconds)
            save(options.results, machine, outcomes)
    if left := [name for name, outcome in outcomes.items() if outcome["passed"] is None]:
        print(f"The time ran out. For the rest: make gpu-check ONLY='{' '.join(left)}'")
    return all(outcome["passed"] for outcome in outcomes.values())


def name_and_seconds(text):
    name, _, seconds = text.partition("=")
    return name, float(seconds)


def main():
    names = [check.__name__ for check in CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", type=Path)
    parser.add_argument("results", type=Path, help="a folder for three files")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="CHECK")
    parser.add_argument("--budget", type=float, default=BUDGET_S, help="seconds for all checks")
    parser.add_argument(
        "--limit", nargs="+", type=name_and_seconds, default=[], metavar="CHECK=SECONDS"
    )
    options = parser.parse_args()
    if not list(options.kit.glob("*.whl")):
        sys.exit(f"{options.kit} has no wheel: run `make gpu-kit` on a machine with a network")
    with tempfile.TemporaryDirectory(dir=options.kit.parent, ignore_cleanup_errors=True) as work:
        machine = Machine(options.kit, Path(work), options.budget)
        print(machine.doctor, end="\n\n", flush=True)
        sys.exit(not run_checks(options, machine))


if __name__ == "__main__":
    main()
