"""The way to the native parts: the `peakline` program, and the capture library."""

from __future__ import annotations

import functools
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Protocol

    class Library(Protocol):
        """The functions of src/probes/marks/python.c."""

        def begin_step(self, name: str, key: object, /) -> None: ...
        def end_step(self, key: object, /) -> None: ...
        def focus(self, file: bytes, first_line: int, last_line: int, /) -> None: ...
        def label(self, array: object, address: int, name: bytes, /) -> bool: ...
        def set_paused(self, paused: bool, /) -> None: ...
        def run_folder(self) -> bytes: ...
        def start(self, folder: bytes, watcher: int, threads: list[tuple[int, int]], /) -> int: ...
        def stop(self) -> None: ...
        def watch_resident(self, change: int, /) -> bool: ...
        def take_resident_peak(self) -> int: ...
        def mark_window(self, change: int, /) -> None: ...


class PeaklineError(RuntimeError):
    """Peakline could not do what was asked. The message says why."""


@functools.cache
def program_path() -> str:
    folder = os.path.dirname(os.path.abspath(__file__))
    for _ in ("site-packages", "python3.N", "lib", "the prefix"):
        folder = os.path.dirname(folder)
        program = os.path.join(folder, "bin", "peakline")
        if os.path.exists(program) and os.path.exists(_library_beside(program)):
            return program
    from importlib import metadata

    try:
        files = metadata.files("peakline") or []
    except metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.match("bin/peakline"):
            return str(file.locate())
    raise PeaklineError("the native program is missing: install Peakline again")


def _library_beside(program: str) -> str:
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    return os.path.join(prefix, "lib", "peakline", "libpeakline.so")


def _scratch_file() -> int:
    """Some builds of Python lack memfd_create."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("peakline")
    import tempfile

    file, path = tempfile.mkstemp(prefix="peakline-")
    os.unlink(path)
    return file


def _wait_for(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except ChildProcessError:  # A program that ignores SIGCHLD is given no status.
        return 0


def call(*arguments: str | int | os.PathLike[str], words: Iterable[str] = ()) -> str:
    """Runs the program, outside any run, with `words` as its input. Returns its output.

    It uses no pipes: a process that another thread forked meanwhile would keep them open.
    """
    environment = {name: value for name, value in os.environ.items() if name != "PEAKLINE_RUN"}
    command = [str(word) if isinstance(word, int) else os.fspath(word) for word in arguments]
    program, files = program_path(), []
    try:
        # In rising order, so that each can take the place of a standard one.
        for _ in range(3):
            files.append(_scratch_file())
        os.pwrite(files[0], b"".join(encode(word) + b"\0" for word in words), 0)
        moves = [(os.POSIX_SPAWN_DUP2, file, place) for place, file in enumerate(files)]
        child = os.posix_spawn(program, [program, *command], environment, file_actions=moves)
        status = _wait_for(child)
        output, errors = (os.pread(file, os.fstat(file).st_size, 0) for file in files[1:])
    except OSError as error:
        raise PeaklineError(f"cannot run {program}: {error.strerror}") from error
    finally:
        for file in files:
            os.close(file)
    complaint = errors.decode(errors="replace").strip()
    if status or complaint.startswith("peakline: "):
        raise PeaklineError(
            complaint.removeprefix("peakline: ") or f"{program} ended with status {status}"
        )
    return output.decode(errors="replace")


def encode(text: str) -> bytes:
    return text.encode(errors="replace").replace(b"\0", b"?")


def _functions_of(path: str | None) -> Library:
    import ctypes

    entry = ctypes.PyDLL(path).peakline_python_interface_1
    entry.restype = ctypes.py_object
    functions: Library = entry()
    return functions


def _find_preloaded() -> Library | None:
    try:
        return _functions_of(None) if "libpeakline" in os.environ.get("LD_PRELOAD", "") else None
    except (AttributeError, ImportError, ValueError):
        return None


# None until something needs it, unless the launcher has brought it in.
library = _find_preloaded()


def load_library() -> Library:
    global library
    if library is None:
        try:
            library = _functions_of(None)
        except AttributeError:
            library = _load(_library_beside(program_path()))
        except ImportError as error:
            raise PeaklineError("this Python lacks ctypes: use `peakline run`") from error
    return library


def _load(path: str) -> Library:
    try:
        return _functions_of(path)
    except (OSError, ValueError) as error:
        raise PeaklineError(
            f"cannot load Peakline into this process ({error}): use `peakline run`"
        ) from error
