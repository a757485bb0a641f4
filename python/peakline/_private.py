"""Folders and files that only their owner can read, as src/cli/folders.c makes them."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from pathlib import Path

_RUNS_FOLDER = "peakline-runs"


def _ignore_in_git(folder: Path) -> None:
    with contextlib.suppress(OSError), (folder / ".gitignore").open("x") as file:
        file.write("*\n")


def make_folder(folder: Path, *, exist_ok: bool = False) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=exist_ok)
    if folder.parent.name == _RUNS_FOLDER:
        _ignore_in_git(folder.parent)


def close_to_others(folder: Path) -> None:
    """A folder that all may write in is shared on purpose, and stays as it is."""
    with contextlib.suppress(OSError):
        status = folder.stat()
        if status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH:
            folder.chmod(stat.S_IMODE(status.st_mode) & ~0o077)


def _open(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_text(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=_open) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            # The file may have been there before. Some file systems have no modes.
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), 0o600)
        file.write(text)


def copy_folder(source: Path, target: Path) -> None:
    make_folder(target)
    for path in source.iterdir():
        if path.is_dir():
            copy_folder(path, target / path.name)
            continue
        with path.open("rb") as old, open(target / path.name, "xb", opener=_open) as new:
            shutil.copyfileobj(old, new)
        # Of two attempts at one rank of a job, the later counts.
        status = path.stat()
        os.utime(target / path.name, ns=(status.st_atime_ns, status.st_mtime_ns))
