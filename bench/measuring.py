"""What the benchmarks share."""

import contextlib
import os
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEAKLINE = os.environ.get("PEAKLINE", str(Path(sys.executable).parent / "peakline"))
PAIRS = int(os.environ.get("PAIRS", "5"))
TURN_SECONDS = float(os.environ.get("TURN_MS", "30")) / 1000

# PoCL's `basic` device runs each command within its call, so no worker thread adds noise.
ENVIRONMENT = {**os.environ, "POCL_DEVICES": "basic"}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, env=ENVIRONMENT, text=True)


def verdict(name: str, values: Sequence[float], unit: str, target: float | None) -> bool:
    middle = statistics.median(values)
    spread = f"({min(values):.2f} to {max(values):.2f})"
    met = target is None or middle <= target
    judgement = "" if target is None else f"target {target:g}  {'ok' if met else 'MISSED'}"
    print(f"  {name:<32}{middle:8.3f} {unit:<4}{spread:<22}{judgement}", flush=True)
    return met


def start_quietly(command: Sequence[str | Path]) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=quiet, stderr=quiet, process_group=0)


def end_if_running(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        signal_family(child, signal.SIGCONT)
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def seconds_of(*command: str | Path, limit: float | None = None) -> float:
    """Raises TimeoutExpired past the limit, having ended all that the command started."""
    start = time.perf_counter()
    child = start_quietly(command)
    try:
        if child.wait(limit):
            raise subprocess.CalledProcessError(child.returncode, command)
    finally:
        end_if_running(child)
    return time.perf_counter() - start


def signal_family(child: subprocess.Popen[bytes], number: int) -> None:
    """Peakline's helpers are in process groups of their own."""
    os.killpg(child.pid, number)
    for pid in Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), number)


def take_turn(child: subprocess.Popen[bytes]) -> None:
    ending = os.pidfd_open(child.pid)
    signal_family(child, signal.SIGCONT)
    if not select.select([ending], [], [], TURN_SECONDS or None)[0]:
        signal_family(child, signal.SIGSTOP)
    elif child.wait():
        raise subprocess.CalledProcessError(child.returncode, child.args)
    os.close(ending)


def seconds_in_turns(*commands: Sequence[str | Path]) -> list[float]:
    """Each has the machine for a turn while the others are stopped, so all meet the same noise.

    A sleep goes on while its process is stopped, so this is only for loads that compute.
    """
    seconds = [0.0] * len(commands)
    children: list[subprocess.Popen[bytes]] = []
    try:
        while not children or any(child.returncode is None for child in children):
            for i, command in enumerate(commands):
                start = time.perf_counter()
                if i == len(children):
                    children.append(start_quietly(command))
                if children[i].returncode is None:
                    take_turn(children[i])
                    seconds[i] += time.perf_counter() - start
    finally:
        for child in children:
            end_if_running(child)
    return seconds


def usage_of(*command: str | Path) -> tuple[float, float]:
    """Its seconds, and the most mebibytes that it had resident."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
