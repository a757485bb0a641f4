"""A run's answer as objects. The native program does the analysis."""

from __future__ import annotations

import dataclasses
import html
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from . import _capture, _private
from ._rows import Finding, Holding, Line, Place, PlanStep, Space, Step

_Row = TypeVar("_Row", Finding, Holding, Line, Place, PlanStep, Space, Step)


def _row(kind: type[_Row], data: dict[str, Any], **converted: Any) -> _Row:
    return kind(**{field.name: data[field.name] for field in dataclasses.fields(kind)} | converted)


def _holding(data: dict[str, Any]) -> Holding:
    return _row(Holding, data, stack=tuple(_row(Place, place) for place in data["stack"]))


class Run:
    """A saved run. `load` gives one, and so does `record`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def folder(self) -> Path:
        """What `peakline report` takes."""
        return self._folder

    @cached_property
    def json(self) -> dict[str, Any]:
        """All of `peakline report --json`."""
        report: dict[str, Any] = json.loads(self._report("--json"))
        return report

    @cached_property
    def spaces(self) -> tuple[Space, ...]:
        return tuple(
            _row(Space, space, at_peak=tuple(map(_holding, space["at_peak"])))
            for space in self.json["spaces"]
        )

    def space(self, name: str) -> Space:
        """The space of this name, in the process in which its peak is highest."""
        found = [space for space in self.spaces if space.name == name]
        if not found:
            names = ", ".join(sorted({space.name for space in self.spaces})) or "none"
            raise KeyError(f"the run has no space {name} (it has: {names})")
        return max(found, key=lambda space: space.peak_bytes)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            _row(Finding, one, **{key: _row(Place, one[key]) for key in ("made_at", "change_at")})
            for one in self.json["findings"]
        )

    @cached_property
    def plan(self) -> tuple[PlanStep, ...]:
        return tuple(
            _row(PlanStep, step, findings=tuple(self.findings[i] for i in step["findings"]))
            for step in self.json["plan"]
        )

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return tuple(_row(Line, line) for line in self.json["lines"])

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(_row(Step, step) for step in self.json["steps"])

    @property
    def notes(self) -> tuple[str, ...]:
        """What could not be measured or advised."""
        return tuple(self.json["notes"])

    @property
    def complete(self) -> bool:
        """False if a process was killed or events were lost."""
        return bool(self.json["complete"])

    def text(self, *, all: bool = False) -> str:
        """The answer, as `peakline report` prints it."""
        return self._report(*["--all"] * all)

    def html(self, *, source: bool = True) -> str:
        """The page, as `peakline report --html` writes it."""
        return self._report("--html", "-", *["--no-source"] * (not source))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Copies the run to a new folder, which only its owner can read."""
        _private.copy_folder(self.folder, Path(folder))
        return Path(folder)

    def _report(self, *options: str) -> str:
        return _capture.call("report", *options, "--", self.folder)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<peakline.{type(self).__name__} in {self._folder}>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(self.text())

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style and the notebook's leave each other alone.
        return (
            f'<iframe sandbox="allow-scripts" title="Peakline" srcdoc="{html.escape(self.html())}" '
            'style="width:100%;height:34em;border:0;resize:vertical"></iframe>'
        )


def load(path: str | os.PathLike[str]) -> Run:
    """Reads the run in a folder. Raises PeaklineError if it is none, or is damaged."""
    run = Run(Path(path).absolute())
    run.json  # noqa: B018
    return run
