"""Checks that the includes under src/ follow the layers. Usage: check_layers.py [SOURCE_FOLDER]

There are three rules:
- A layer includes only itself and the layers below it.
- No probe includes another. A probe is a folder of probes/, with its subfolders.
- No folders include each other, directly or through others. A subfolder is a folder of its own.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Lowest first. `frameworks` is plain tables that need only `base`, so it comes before its readers.
LAYERS = [
    "base",
    "trace",
    "walk",
    "capture",
    "probes",
    "frameworks",
    "source",
    "symbols",
    "model",
    "load",
    "analysis",
    "answer",
    "report",
    "launch",
    "cli",
]
SUFFIXES = {".c", ".h", ".def", ".inc", ".cpp", ".hpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# An including folder and an included one, such as ("load/tensors", "model").
Edge = tuple[str, str]


def read_includes(source: Path) -> dict[Edge, list[str]]:
    """For each pair of folders, the lines on which the first includes a file of the second."""
    edges = defaultdict(list)
    for path in sorted(path for path in source.rglob("*") if path.suffix in SUFFIXES):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            places = (path.parent / match[1], source / match[1]) if match else ()
            header = next((place for place in places if place.is_file()), None)
            if match is None or header is None:
                continue
            user, used = (os.path.relpath(file.parent, source) for file in (path, header))
            if user != used:
                edges[user, used].append(f"{path}:{number}: includes {match[1]}")
    return edges


def layer_of(folder: str) -> str:
    return folder.partition("/")[0]


def probe_of(folder: str) -> str | None:
    parts = PurePosixPath(folder).parts
    return parts[1] if len(parts) > 1 and parts[0] == "probes" else None


def fault_of(edge: Edge) -> str | None:
    """Why this include is wrong, whatever else is included."""
    user, used = map(layer_of, edge)
    for layer in (user, used):
        if layer not in LAYERS:
            return f"{layer} is not a layer; add it to LAYERS in {Path(__file__).name}"
    if LAYERS.index(user) < LAYERS.index(used):
        return f"{used} is a higher layer than {user}"
    probes = set(map(probe_of, edge))
    if None not in probes and len(probes) == 2:
        return "one probe includes another"
    return None


def shortest_path(edges: list[Edge], start: str, end: str) -> list[str] | None:
    paths, seen = [[start]], {start}
    for path in paths:
        if path[-1] == end:
            return path
        for user, used in edges:
            if user == path[-1] and used not in seen:
                seen.add(used)
                paths.append([*path, used])
    return None


def find_faults(edges: list[Edge]) -> Iterator[tuple[Edge, str]]:
    # An include that is wrong by itself is not blamed again for the cycles that it closes.
    lawful = [edge for edge in edges if not fault_of(edge)]
    for edge in edges:
        if fault := fault_of(edge):
            yield edge, fault
        elif way_back := shortest_path(lawful, edge[1], edge[0]):
            yield edge, "a cycle: " + " -> ".join([edge[0], *way_back])


def main() -> int:
    source = Path(sys.argv[1] if len(sys.argv) > 1 else "src")
    includes = read_includes(source)
    faults = list(find_faults(list(includes)))
    for edge, fault in faults:
        print(f"{edge[0]} -> {edge[1]}: {fault}", *includes[edge], sep="\n    ")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
