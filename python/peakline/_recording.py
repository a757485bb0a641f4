"""`with peakline.record() as run`."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any

from . import _capture, _cells, _private, _session
from ._capture import PeaklineError
from ._resident import Span
from ._run import Run


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _temporary_folder(run: Run) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="peakline-"))
    weakref.finalize(run, _remove, folder, os.getpid())
    return folder


def _cut(live: Path, folder: Path, title: str, *figures: int, source: bool = True) -> None:
    """The figures are the start, the end, whether it failed, CPU time and the resident peak."""
    options = [] if source else ["--no-source"]
    words = [title, *_cells.words()]
    _capture.call("internal", "cut", live, folder, os.getpid(), *figures, *options, words=words)


def run_so_far() -> Run | None:
    """All that has been recorded of this process, if it is being recorded."""
    live = _session.folder()
    if live is None:
        return None
    run = Run(live)
    run._folder = _temporary_folder(run)
    _cut(live, run.folder, "", 0, time.monotonic_ns(), 0, 0, 0)
    return run


class Recording(Run):
    """What `record` returns: a context manager, and once its block has ended, the run."""

    def __init__(
        self, output: str | os.PathLike[str] | None, name: str | None, source: bool
    ) -> None:
        super().__init__(Path() if output is None else Path(output).expanduser().absolute())
        self._is_kept = output is not None
        self._name = name
        self._has_source = source
        self._pid: int | None = None
        self._problem: str | None = "the recording has not begun: use it in a `with` statement"

    @property
    def folder(self) -> Path:
        if self._problem:
            raise PeaklineError(self._problem)
        return self._folder

    def __enter__(self) -> Recording:
        if self._pid is not None:
            raise PeaklineError("a recording serves once: call peakline.record() again")
        self._make_folder()
        try:
            self._live = _session.join(self, self._folder if self._is_kept else None)
            self._pid = os.getpid()
            self._problem = "the recording has not ended: read it after its `with` block"
            self._resident = Span()
            _capture.load_library().mark_window(1)
            self._cpu_ns = time.process_time_ns()
            self._start_ns = time.monotonic_ns()
            return self
        except BaseException:
            _session.leave(self)
            raise

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        try:
            self._save(has_failed=kind is not None)
        finally:
            _session.leave(self)

    def _save(self, has_failed: bool) -> None:
        _capture.load_library().mark_window(-1)
        end_ns, cpu_ns = time.monotonic_ns(), time.process_time_ns() - self._cpu_ns
        _, peak = self._resident.end()
        if os.getpid() != self._pid:
            self._problem = (
                f"the recording belongs to process {self._pid}, from which this one was forked: "
                "read it there, or start another here"
            )
            return
        figures = (self._start_ns, end_ns, int(has_failed), cpu_ns, peak or 0)
        self._problem = "the recording was interrupted while it was being saved"
        # A failure to save is raised when the run is read, and so never replaces the block's own.
        try:
            _session.leave(
                self,
                lambda: _cut(
                    self._live, self._folder, self._name or "", *figures, source=self._has_source
                ),
            )
            self._problem = None
        except PeaklineError as failure:
            self._problem = f"the recording could not be saved: {failure}"
            if self._is_kept and not has_failed:
                raise

    def __repr__(self) -> str:
        return f"<peakline.Recording: {self._problem}>" if self._problem else super().__repr__()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(repr(self) if self._problem else self.text())

    def _make_folder(self) -> None:
        try:
            if not self._is_kept:
                self._folder = _temporary_folder(self)
            _private.make_folder(self._folder, exist_ok=True)
            is_used = any(self._folder.iterdir())
        except OSError as error:
            raise PeaklineError(f"cannot create {error.filename}: {error.strerror}") from error
        if is_used:
            raise PeaklineError(f"{self._folder} is already in use: remove it, or name another")
        _private.close_to_others(self._folder)


def record(
    output: str | os.PathLike[str] | None = None, *, name: str | None = None, source: bool = True
) -> Recording:
    """Records a `with` block, in any interpreter.

    The run is saved in `output`, a new or empty folder. Without that it lasts as long as the
    object. `name` stands for the program's in reports. With `source=False` the run does not
    carry the text of your files.
    """
    return Recording(output, name, source)
