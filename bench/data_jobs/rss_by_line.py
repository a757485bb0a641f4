"""Runs a job without Peakline, and prints by how many bytes each of its statements raises RSS."""

import ast
import contextlib
import json
import mmap
import sys
from pathlib import Path


def rss() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


rises, names = {}, {"__name__": "__main__"}
for statement in ast.parse(Path(sys.argv[1]).read_text()).body:
    before = rss()
    with contextlib.redirect_stdout(None):
        exec(compile(ast.Module([statement], []), sys.argv[1], "exec"), names)
    rises[statement.lineno] = rss() - before
print(json.dumps(rises))
