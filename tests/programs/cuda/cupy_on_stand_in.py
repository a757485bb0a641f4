"""Runs a script on the real CuPy, with the CUDA runtime within that pointed at the stand-in.

CuPy links that runtime statically, so each of its functions gets a jump written over its start.
One that the stand-in lacks ends the program, and gives its name.
"""

import ctypes
import mmap
import os
import runpy
import subprocess
import sys
from pathlib import Path

import cupy

libc, stand_in = ctypes.CDLL(None), ctypes.CDLL("libcudart.so.13")
kept = []


def missing(name):
    kept.append(ctypes.CFUNCTYPE(None)(lambda: (print("no", name, flush=True), os.abort())))
    return kept[-1]


def redirect(address, function):
    target = ctypes.cast(function, ctypes.c_void_p).value
    jump = b"\xff\x25\0\0\0\0" + target.to_bytes(8, "little")
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    libc.mprotect(page, 2 * mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    ctypes.memmove(address, jump, len(jump))


(path,) = Path(cupy.__file__).parents[1].glob("cupy_backends/cuda/api/runtime.*.so")
listing = subprocess.check_output(["nm", "--defined-only", path], text=True)
symbols = {name: int(offset, 16) for offset, _, name in map(str.split, listing.splitlines())}
start = ctypes.cast(ctypes.CDLL(path).PyInit_runtime, ctypes.c_void_p).value
for name, offset in symbols.items():
    if name.startswith("cuda") and not name.startswith("cudaGetError"):
        function = getattr(stand_in, name, None) or missing(name)
        redirect(start - symbols["PyInit_runtime"] + offset, function)

if __name__ == "__main__":
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
