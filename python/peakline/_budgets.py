"""Records the tests that have `peak_memory`, and fails those that pass their limits."""

from __future__ import annotations

import re
import resource
from collections.abc import Generator
from decimal import Decimal

import pytest

from . import _capture
from ._capture import PeaklineError
from ._recording import record
from ._run import Run

_SIZE = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e\d{1,2})?)\s*(?:([kmgt])(i?))?(b?)\s*", re.I)
# A process reads its own mark just before it ends, and the kernel counts pages in batches.
_MARKS_DIFFER_BY = 16 << 20


def _bytes_in(limit: object) -> int:
    if isinstance(limit, int | float) and not isinstance(limit, bool) and 0 <= limit < 1e30:
        return int(limit)
    match = _SIZE.fullmatch(limit) if isinstance(limit, str) else None
    if not match:
        raise ValueError(f'{limit!r} is no size: write it like "200 MiB", or as a number of bytes')
    number, prefix, binary, unit = match.groups()
    if not prefix:
        return int(Decimal(number))
    base = 1000 if unit and not binary else 1024
    return int(Decimal(number) * base ** ("kmgt".index(prefix.lower()) + 1))


def _limits_of(item: pytest.Item) -> dict[str, tuple[int, object]]:
    """By space. The mark that is nearest to the test wins."""
    limits: dict[str, tuple[int, object]] = {}

    def peak_memory(limit: object, space: str = "host") -> None:
        limits.setdefault(space, (_bytes_in(limit), limit))

    for mark in item.iter_markers("peak_memory"):
        peak_memory(*mark.args, **mark.kwargs)
    return limits


def _complaint(run: Run, name: str, most: int, written: object) -> str | None:
    """`peakline check` is the judge. Only what a test's author can act on is worded here."""
    if name == "resident":
        peak, error = run.json["resident"]["peak_bytes"] or 0, 0
    else:
        try:
            space = run.space(name)
        except KeyError as absence:
            return f"{name} cannot be checked, because {absence.args[0]}"
        peak, error = space.peak_bytes, space.peak_error_bytes
    if peak - error > most:
        figure = f"{peak:,} bytes" + (f" (estimated, ± {error:,})" if error else "")
        return f"{name} peaks at {figure}, {peak - most:,} over the limit of {written}"
    if name == "host" and run.json["paused_s"]:
        return "host cannot be checked, because measuring was paused: call peakline.resume()"
    if not run.complete:
        return f"{name} cannot be checked, because the record is incomplete"
    try:
        _capture.call("check", "--max-peak", f"{name}={most}B", "--", run.folder)
    except PeaklineError as doubt:
        return str(doubt).partition(" (--allow-incomplete")[0]
    return None


def _largest_child() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def _unrecorded_child(run: Run, limits: dict[str, tuple[int, object]], before: int) -> str | None:
    """A program that the test starts is not recorded, but the kernel knows the largest one's RSS.

    A child starts with its parent's mark, so only one that went beyond that can be told.
    """
    largest = _largest_child()
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    recorded = max(process["peak_rss_bytes"] or 0 for process in run.json["processes"])
    for name in limits.keys() & {"host", "resident"}:
        if largest > max(before, own, limits[name][0], recorded + _MARKS_DIFFER_BY):
            return (
                f"{name} cannot be checked, because the test started a program that is not "
                f"recorded, and had {largest:,} bytes resident: run pytest under `peakline run`"
            )
    return None


def _judge(run: Run, limits: dict[str, tuple[int, object]], largest_child: int) -> str | None:
    try:
        complaints = [_complaint(run, name, *limit) for name, limit in limits.items()]
        complaints.append(_unrecorded_child(run, limits, largest_child))
        if not any(complaints):
            return None
        # Beside a device, only the full report lists the host's lines.
        is_on_host = "host" in limits or "resident" in limits
        answer = run.text(all=is_on_host and any(s.name != "host" for s in run.spaces))
        return "; ".join(filter(None, complaints)) + "\n\n" + answer
    except PeaklineError as error:
        return str(error)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    try:
        limits = _limits_of(item)
    except (TypeError, ValueError) as error:
        raise pytest.fail.Exception(f"peak_memory: {error}", pytrace=False) from None
    if not limits:
        return (yield)
    largest_child = _largest_child()
    with record(name=item.name) as run:
        result = yield
    if failure := _judge(run, limits, largest_child):
        pytest.fail(f"peak_memory: {failure}", pytrace=False)
    return result
