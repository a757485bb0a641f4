"""How the cost of a run and of its report grows when a program is made ten times as large."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from measuring import ENVIRONMENT, HERE, PAIRS, PEAKLINE, output_of, verdict

MOST_GROWTH = 12
FEWER_STACKS = 10_000
REPORTS = 5  # A report is brief, and the cost of its page faults varies widely. The least counts.


class Cost(NamedTuple):
    cpu_seconds: float
    peak_kibibytes: float


class Costs(NamedTuple):
    alone: Cost
    run: Cost
    report: Cost


def script(lines: list[str]) -> list[str]:
    Path("load.py").write_text("\n".join(lines) + "\n")
    return [sys.executable, "load.py"]


def long_function(lines: int) -> list[str]:
    return script(["def generated():", *["    block = bytes(150_000)"] * lines, "generated()"])


def many_buffers(lines: int) -> list[str]:
    """Each could be made later and released sooner."""
    return script(
        [
            "import pyopencl as cl",
            "def generated(queue):",
            *(f"    stage{i} = cl.Buffer(queue.context, 0, 1 << 14)" for i in range(lines)),
            "    cl.enqueue_copy(queue, stage0, bytes(1 << 14))",
            *(f"    cl.enqueue_copy(queue, stage{i}, stage{i - 1})" for i in range(1, lines)),
            "    queue.finish()",
            "generated(cl.CommandQueue(cl.create_some_context(interactive=False)))",
        ]
    )


def many_stacks(stacks: int) -> list[str]:
    """Each bit of a path chooses one of two calls."""
    return script(
        [
            "def descend(path, depth):",
            "    if not depth:",
            "        return len(bytes(150_000))",
            "    if path % 2:",
            "        return descend(path // 2, depth - 1)",
            "    return descend(path // 2, depth - 1)",
            f"for path in range({stacks}):",
            "    descend(path, 20)",
        ]
    )


def many_children(children: int) -> list[str]:
    return ["sh", "-c", f"for child in $(seq {children}); do /bin/true; done"]


def cost_of(*command: str) -> Cost:
    result = subprocess.run(
        ["./meter", *command], env=ENVIRONMENT, capture_output=True, text=True, check=True
    )
    return Cost(*map(float, result.stderr.splitlines()[-1].split()))


def costs_of(command: list[str]) -> Costs:
    costs = Costs(
        cost_of(*command),
        cost_of(PEAKLINE, "run", "-o", "scaled", *command),
        min(cost_of(PEAKLINE, "report", "scaled") for _ in range(REPORTS)),
    )
    output_of(PEAKLINE, "check", "--max-peak", "host=8GiB", "scaled")
    shutil.rmtree("scaled")
    return costs


def measure(what: str, load: Callable[[int], list[str]], size: int) -> list[tuple[Costs, Costs]]:
    print(f"{10 * size:,} {what}, over {size:,}")
    return [(costs_of(load(size)), costs_of(load(10 * size))) for _ in range(min(PAIRS, 3))]


def grows_linearly(pairs: list[tuple[Costs, Costs]]) -> bool:
    met = []
    for stage, target in (("alone", None), ("run", MOST_GROWTH), ("report", MOST_GROWTH)):
        costs = [(getattr(small, stage), getattr(large, stage)) for small, large in pairs]
        times = [large.cpu_seconds / small.cpu_seconds for small, large in costs]
        peaks = [large.peak_kibibytes / small.peak_kibibytes for small, large in costs]
        met.append(verdict(f"{stage}: CPU time", times, "×", target))
        met.append(verdict(f"{stage}: peak RSS", peaks, "×", target))
        verdict(f"{stage}: the larger took", [large.cpu_seconds for _, large in costs], "s", None)
    return all(met)


def scale() -> bool:
    output_of("cc", "-O2", "-D_GNU_SOURCE", HERE / "meter.c", "-o", "meter")
    met = [
        grows_linearly(measure("lines in one function", long_function, 6_000)),
        grows_linearly(measure("lines that each make a buffer", many_buffers, 1_000)),
        grows_linearly(measure("children", many_children, 2_000)),
    ]
    pairs = measure("distinct stacks of 22 frames", many_stacks, FEWER_STACKS)
    each = [large.report.peak_kibibytes / (10 * FEWER_STACKS) for _, large in pairs]
    return all([*met, grows_linearly(pairs), verdict("report: RSS for each", each, "KiB", 1)])
