"""Edits programs as a user does: with `peakline report --patch | patch -p1`."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.harness import ROOT


class Texts(dict):
    """The text of each file after a patch, by its path. The files themselves stay as they are."""

    complaints = ""

    def __missing__(self, path):
        return path.read_text()


def apply_to_copies(diff, folder):
    names = re.findall(rb"^\+\+\+ b/(.+?)\t?$", diff, re.MULTILINE)
    with tempfile.TemporaryDirectory() as copies:
        copy_of = {folder / name.decode(): Path(copies, name.decode()) for name in names}
        for original, copy in copy_of.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
        subprocess.run(["patch", "-p1", "--fuzz=0", "--silent"], input=diff, cwd=copies, check=True)
        return Texts({original: copy.read_text() for original, copy in copy_of.items()})


def patched(harness, report, findings=None, may_leave_out=False):
    """Makes the edits of some findings, or else of the plan."""
    if findings == []:
        return Texts()
    picked = ["--pick", ",".join(str(one["number"]) for one in findings)] if findings else []
    places = [Path(one["change_at"]["file"]) for one in findings or report.planned]
    is_own = all(place.is_relative_to(harness.folder) for place in places)
    folder = harness.folder if is_own else ROOT
    result = harness.peakline(
        "report", "--patch", *picked, *report.options, report.folder, cwd=folder, text=False
    )
    assert result.returncode in (0, int(may_leave_out)), result.stderr.decode()
    texts = apply_to_copies(result.stdout, folder)
    texts.complaints = result.stderr.decode()
    return texts
