"""Runs PyOpenCL programs that have a `pool`, and finds their arrays in the report."""

import textwrap

POOLS = {
    "immediate": "cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))",
    "deferred": "cl.tools.MemoryPool(cl.tools.DeferredAllocator(queue.context))",
    "svm": "cl.tools.SVMPool(cl.tools.SVMAllocator(queue.context, queue=queue))",
}


def pooled(harness, body, pool="immediate"):
    """With None for the pool, each array has a buffer of its own."""
    return harness.pyopencl(
        f"import pyopencl.tools\npool = {POOLS.get(pool)}\n{textwrap.dedent(body)}"
    )


def arrays_of(report):
    (only,) = (space for space in report["spaces"] if space["name"] == "pyopencl:0")
    return only


def rows_by_line(report, rows):
    marks = {line: mark for mark, line in report.lines.items()}
    return {marks[row["line"]]: row for row in rows}
