"""The rows of a report, with the names that they have in its JSON.

Sizes are bytes, times are seconds, and None is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Place:
    """A place in the program. `file` is None without debug information or a line of the user's."""

    file: str | None
    line: int | None
    function: str | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.function or "(no line of yours)"


@dataclass(frozen=True, kw_only=True)
class Holding(Place):
    """The objects that one stack made, and that were alive at a peak."""

    bytes: int
    count: int
    sampled: bool
    name: str | None
    label: str | None
    held_by: str | None
    stack: tuple[Place, ...]


@dataclass(frozen=True, kw_only=True)
class Space:
    """A memory with its own peak, in one process."""

    name: str
    pid: int
    device: str | None
    peak_bytes: int
    estimated: bool
    peak_error_bytes: int
    peak_s: float | None
    floor_bytes: int | None
    planned_peak_bytes: int
    at_peak: tuple[Holding, ...]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One pattern, and one edit at `change_at`."""

    pattern: str
    space: str
    pid: int
    made_at: Place
    change_at: Place
    name: str | None
    held_by: str | None
    bytes: int
    count: int
    saves_bytes: int
    evidence: str
    advice: str


@dataclass(frozen=True, kw_only=True)
class PlanStep:
    """Findings that pay together, and the peak after them and all earlier steps."""

    space: str
    pid: int
    findings: tuple[Finding, ...]
    peak_bytes_after: int


@dataclass(frozen=True, kw_only=True)
class Line(Place):
    """What one line cost. Its memory is the host's."""

    cpu_s: float | None
    python_s: float | None
    native_s: float | None
    system_s: float | None
    wait_s: float | None
    device_s: float | None
    alloc_bytes: int | None
    peak_bytes: int | None
    copy_bytes: int | None
    transfer_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Step:
    """All the runs of one named step."""

    name: str
    count: int
    total_s: float
    mean_s: float
    min_s: float
    max_s: float
    stddev_s: float
    device_s: float | None
    peak_bytes: dict[str, int]
