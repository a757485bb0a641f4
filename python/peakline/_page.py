"""A profiler's steps as the page that the native program writes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from . import _capture, _private, _recording
from ._steps import Profiler, default_profiler


def _words(profiler: Profiler, times: bool, ram: bool, gpu: bool) -> Iterator[str]:
    """As src/cli/internal_page.c reads them. An empty word is an unknown figure."""
    for key, value in profiler.metadata.items():
        yield from ("fact", str(key), str(value))
    for name, tally in profiler._ledger.tallies().items():
        figures = tally.describe()
        yield from ("step", str(name), str(tally.count))
        for key in ("total", "min", "max", "stddev"):
            yield str(round(figures[f"{key}_duration"] * 1e9)) if times else ""
        for is_wanted, figure, unit in (
            (ram, tally.peak_memory_bytes, 1),
            (gpu, tally.gpu_memory_used_mb, 1 << 20),
            (gpu, tally.gpu_utilization, 1),
        ):
            yield str(round(figure * unit)) if is_wanted and figure is not None else ""


def _show(path: Path) -> None:
    """Without a display, Python would start a browser in the terminal and wait for it."""
    if any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        import webbrowser

        webbrowser.open(path.resolve().as_uri())


def generate_profiling_report(
    profiler: Profiler | None = None,
    output_dir: str | os.PathLike[str] | None = "./reports",
    file_name: str | os.PathLike[str] | None = None,
    open_browser: bool = True,
    measure_time: bool = True,
    measure_ram: bool = True,
    measure_gpu: bool = True,
) -> str:
    """Returns the page, and writes it unless `output_dir` is None.

    While the process is being recorded, the page also has the peaks and the plan so far.
    """
    profiler = profiler or default_profiler
    words = list(_words(profiler, measure_time and profiler.enable_time, measure_ram, measure_gpu))
    if not profiler._ledger.tallies():
        raise ValueError("No profiling data available: no step has ended in this profiler")
    run = _recording.run_so_far()
    page = _capture.call("internal", "page", *([run.folder] if run else []), words=words)
    if output_dir is not None:
        name = os.fspath(file_name or "") or time.strftime("profiling_report_%Y%m%d_%H%M%S")
        path = Path(output_dir, name if name.lower().endswith(".html") else f"{name}.html")
        path.parent.mkdir(parents=True, exist_ok=True)
        _private.write_text(path, page)
        if open_browser:
            _show(path)
    return page
