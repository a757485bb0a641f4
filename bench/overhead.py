"""Times whole processes, with their summaries, under Peakline and under its peers.

Peakline's run and one of the load alone take turns of TURN_MS, or run whole if that is 0. Peers
may trace their programs, so theirs are never stopped: the load runs alone before or after in turn.
WITHOUT_PEERS=1 leaves the peers out, and LOADS names some of the loads.
"""

import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

from measuring import HERE, PAIRS, PEAKLINE, output_of, seconds_in_turns, seconds_of, verdict

PEERS = HERE.parent / "build" / "peers" / "bin"
# Scalene starts the profiler of any framework that is installed, so only its own load has one.
FRAMEWORKS = {"pytorch": "peers-torch", "jax": "peers-jax"}
PEER_PAIRS = 0 if os.environ.get("WITHOUT_PEERS") else max(PAIRS // 2, 1)
# A peer is stopped at this many times the load's own time, and counts as that.
SLOWEST = 10
# How many loops of each take about a second.
PYPERFORMANCE = {
    "chaos": 20,
    "deltablue": 400,
    "fannkuch": 4,
    "float": 20,
    "go": 10,
    "json_dumps": 120,
    "nbody": 16,
    "raytrace": 5,
    "regex_v8": 80,
    "richards": 32,
}

Command = list[str | Path]
Tool = Callable[[Command, float | None], float]


def python_loads(shortened: int = 1) -> dict[str, Command]:
    (suite,) = PEERS.parent.glob("lib/*/site-packages/pyperformance/data-files/benchmarks")
    once = ["--worker", "--values", "1", "--warmups", "0", "--loops"]
    loads: dict[str, Command] = {
        name: [
            PEERS / "python",
            suite / f"bm_{name}" / "run_benchmark.py",
            *once,
            str(loops // shortened),
        ]
        for name, loops in PYPERFORMANCE.items()
    }
    for name in ("small_objects", "threads", "numpy", "pyopencl", "pytorch", "jax"):
        python = HERE.parent / "build" / FRAMEWORKS.get(name, "peers") / "bin" / "python"
        loads[name] = [python, HERE / "host_loads.py", name]
    return {
        name: load for name, load in loads.items() if name in os.environ.get("LOADS", name).split()
    }


def peakline(load: Command, limit: float | None) -> float:
    return seconds_of(PEAKLINE, "run", *load, limit=limit)


def scalene(load: Command, limit: float | None) -> float:
    tool = Path(load[0]).with_name("scalene")
    return seconds_of(tool, "run", "-o", "scalene.json", load[1], "---", *load[2:], limit=limit)


def memray(load: Command, limit: float | None) -> float:
    tool = Path(load[0]).with_name("memray")
    recording = seconds_of(tool, "run", "-f", "-o", "memray.bin", *load[1:], limit=limit)
    return recording + seconds_of(tool, "summary", "memray.bin")


def py_spy(load: Command, limit: float | None) -> float:
    """Its status is not 0 when the program ends in the middle of a sample."""
    spy = [Path(load[0]).with_name("py-spy"), "record", "-o", "spy.svg", "--", *load]
    return seconds_of("sh", "-c", '"$@"; test -s spy.svg && rm spy.svg', "sh", *spy, limit=limit)


def torch_profiler(load: Command, limit: float | None) -> float:
    return seconds_of(*load, "--torch-profiler", limit=limit)


def heaptrack(load: Command, limit: float | None) -> float:
    recording = seconds_of("heaptrack", "-o", "heap", *load, limit=limit)
    return recording + seconds_of("heaptrack_print", next(Path().glob("heap.*")))


def pairs_of(tool: Tool, load: Command, count: int) -> list[tuple[float, float]]:
    pairs: list[tuple[float, float]] = []
    for pair in range(count):
        before = None if pair % 2 else seconds_of(*load)
        limit = None if tool is peakline else SLOWEST * (before or pairs[-1][0])
        try:
            profiled = tool(load, limit)
        except subprocess.TimeoutExpired as stopped:
            return [(stopped.timeout / SLOWEST, stopped.timeout)]
        pairs.append((before or seconds_of(*load), profiled))
    return pairs


def ratios_in_turns(first: Command, second: Command) -> list[float]:
    """The second's time over the first's. Which of them starts changes with each pair."""
    ratios = []
    for pair in range(PAIRS):
        order = (-1) ** pair
        under, over = seconds_in_turns(*[first, second][::order])[::order]
        ratios.append(over / under)
    return ratios


def show_peer(tool: Tool, load: Command, medians: dict[str, list[float]]) -> None:
    try:
        ratios = [profiled / alone for alone, profiled in pairs_of(tool, load, PEER_PAIRS)]
    except subprocess.CalledProcessError:
        print(f"    {tool.__name__} failed")
        return
    if ratios:
        verdict(f"  {tool.__name__}", ratios, "×", None)
        medians.setdefault(tool.__name__, []).append(statistics.median(ratios))


def overhead() -> bool:
    print("Time of a whole process, with its summary, over its time alone")
    met, rounds = [], []
    medians: dict[str, list[float]] = {}
    for name, load in python_loads().items():
        peakline(load, None)
        rounds.append(ratios_in_turns(load, [PEAKLINE, "run", *load]))
        met.append(verdict(name, rounds[-1], "×", 1.10))
        for tool in (scalene, memray, py_spy, *[torch_profiler] * (name == "pytorch")):
            show_peer(tool, load, medians)
    means = [statistics.geometric_mean(one) for one in zip(*rounds, strict=True)]
    met.append(verdict("geometric mean", means, "×", 1.03))
    for name, figures in medians.items():
        verdict(f"  {name}", [statistics.geometric_mean(figures)], "×", None)
    output_of("cc", "-g", "-O2", HERE / "allocating.c", "-o", "allocating")
    ratios = ratios_in_turns(["./allocating"], [PEAKLINE, "run", "./allocating"])
    met.append(verdict("a C loop that only allocates", ratios, "×", 1.3))
    verdict("  alone, over itself", ratios_in_turns(["./allocating"], ["./allocating"]), "×", None)
    show_peer(heaptrack, ["./allocating", "20000000"], medians)
    idle: dict[str, Command] = {
        "true": ["true"],
        "python -c pass": [PEERS / "python", "-c", "pass"],
    }
    for name, load in idle.items():
        added = [(profiled - alone) * 1000 for alone, profiled in pairs_of(peakline, load, 41)]
        met.append(verdict(f"added to {name}", added, "ms", 30))
    return all(met)
