"""Runs one program in deep mode on Oclgrind, or on the stand-ins for CUDA."""

import csv
import io

from support.cuda_fixtures import CudaHarness, nvcc, sanitizer_stand_in
from support.harness import CACHE, PROGRAMS, Harness

# Peakline names what it builds here after the sources and the tool, so nothing can be stale.
DEEP_CACHE = CACHE / "deep"


def deep_harness(back_end, folder, stand_ins):
    harness = CudaHarness(folder, stand_ins) if back_end == "cuda" else Harness(folder)
    harness.environment["PEAKLINE_CACHE"] = str(DEEP_CACHE)
    if back_end == "cuda":
        harness.environment["PEAKLINE_SANITIZER"] = sanitizer_stand_in(stand_ins)
        harness.environment["NVCC"] = str(nvcc())
    return harness


def build(harness, body):
    return harness.build(body, "-g", "-rdynamic", before=f'#include "{PROGRAMS}/kernels.h"')


def run_deep(harness, body, *options, **others):
    return harness.profile(build(harness, body), options=["--deep", *options], **others)


def table(harness, report, name):
    text = harness.peakline("export", "--format", "csv", "--table", name, "-o", "-", report.folder)
    return list(csv.DictReader(io.StringIO(text.stdout)))


def touches(harness, report):
    """By kernel, object's name and mode: the number of accesses, and each byte that was touched."""
    names = {row["id"]: row["what"] for row in table(harness, report, "objects")}
    found = {}
    for row in table(harness, report, "touches"):
        offset, size, repeats, stride = (
            int(row[k]) for k in ("offset", "bytes", "repeats", "stride")
        )
        key = (row["kernel"], names[row["object"]], row["mode"])
        touched = found.setdefault(key, (int(row["accesses"]), set()))[1]
        for repeat in range(repeats):
            touched.update(range(offset + repeat * stride, offset + repeat * stride + size))
    return found
