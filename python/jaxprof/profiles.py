"""Reads the bytes by function from a folder of JAX's memory profiles."""

import gzip
import json
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The numbers of fields, from pprof's profile.proto.
TYPE, SAMPLE, LOCATION, FUNCTION, STRING = 1, 2, 4, 5, 6
NAME, FILE, LINE = 2, 4, 4
VARINT, BYTES = 0, 2

LIBRARY = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3[^/]*/|^<frozen |^.:.*/Lib/")


@dataclass
class Capture:
    by_function: Counter[str]
    label: str | None
    time: float | None


def _take_varint(data: Iterator[int]) -> int:
    value = 0
    for position, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value
    raise EOFError


class Message:
    """A protocol buffer. What is damaged raises ValueError or EOFError."""

    def __init__(self, data: bytes) -> None:
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        self._numbers: dict[int, list[int]] = defaultdict(list)
        rest = iter(data)
        for first in rest:
            tag = first if first < 0x80 else first & 0x7F | _take_varint(rest) << 7
            value = _take_varint(rest)
            if tag & 7 == VARINT:
                self._numbers[tag >> 3].append(value)
                continue
            part = bytes(byte for _, byte in zip(range(value), rest, strict=False))
            if tag & 7 != BYTES or len(part) < value:
                raise ValueError
            self.parts[tag >> 3].append(part)

    def messages(self, field: int) -> list["Message"]:
        return [Message(part) for part in self.parts[field]]

    def numbers(self, field: int) -> list[int]:
        packed = re.findall(rb"[\x80-\xff]*[\0-\x7f]", b"".join(self.parts[field]))
        return self._numbers[field] + [_take_varint(iter(number)) for number in packed]

    def number(self, field: int) -> int:
        return (self.numbers(field) or [0])[-1]


def bytes_by_function(data: bytes) -> Counter[str]:
    """Each array counts for the innermost function that is not a library's."""
    profile = Message(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    strings = [part.decode(errors="replace") for part in profile.parts[STRING]]
    if [strings[kind.number(1)] for kind in profile.messages(TYPE)] != ["allocations", "space"]:
        raise ValueError
    functions = {
        function.number(1): (
            strings[function.number(NAME)],
            strings[function.number(FILE)].replace("\\", "/"),
        )
        for function in profile.messages(FUNCTION)
    }
    places = {
        location.number(1): functions[location.messages(LINE)[0].number(1)]
        for location in profile.messages(LOCATION)
    }
    totals: Counter[str] = Counter()
    for sample in profile.messages(SAMPLE):
        if "executable" in (strings[label.number(2)] for label in sample.messages(3)):
            continue
        stack = [places[location] for location in sample.numbers(1)]
        own = [place for place in stack if not LIBRARY.search(place[1])] or stack
        name = f"{own[0][0]} ({Path(own[0][1]).name})" if own else "(unknown)"
        totals[name] += sample.numbers(2)[1]
    return totals


def _read_capture(path: Path) -> Capture:
    by_function = bytes_by_function(path.read_bytes())
    try:
        meta = json.loads(path.with_name(f"{path.name.split('.')[0]}_meta.json").read_text())
        label, time = meta.get("label"), meta.get("time")
    except (OSError, ValueError, AttributeError):
        label = time = None
    return Capture(by_function, label, time if isinstance(time, float) else None)


def read_captures(folder: Path) -> list[Capture]:
    """In the order of their numbers, or else of their ages. A damaged one costs a message."""
    paths = [p for p in folder.iterdir() if re.search(r"\.(p?prof|pb)(\.gz)?$", p.name)]
    paths.sort(key=lambda path: [int(digits) for digits in re.findall(r"\d+", path.name)])
    if len({re.sub(r"\d+|\.gz$", "", path.name) for path in paths}) > 1:
        paths.sort(key=lambda path: path.lstat().st_mtime_ns)
    captures = []
    for path in paths:
        try:
            captures.append(_read_capture(path))
        except (ValueError, LookupError, EOFError, zlib.error, gzip.BadGzipFile):
            print(f"jaxprof: {path} is damaged, or is no memory profile of JAX", file=sys.stderr)
        except OSError as error:
            print(f"jaxprof: cannot read {path}: {error.strerror}", file=sys.stderr)
    return captures
