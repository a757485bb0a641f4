"""Builds and runs programs for the checks, each command within what is left of its check's time."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path


def wheel_library(pattern):
    """A library from NVIDIA's Python packages, which the dynamic linker does not know of."""
    found = (path for root in sys.path for path in Path(root).glob(f"nvidia/*/lib/{pattern}"))
    return next(found, None)


def end_session(leader):
    """Kills a command and all that it started, in whichever of its process groups."""
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(entry.name)) == leader:
                os.kill(int(entry.name), signal.SIGKILL)


class Machine:
    def __init__(self, kit, work, budget):
        self.end, self.allowed = time.monotonic() + budget, set()
        self.kit, self.work = kit.resolve(), work.resolve()
        self.environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
        if cupti := wheel_library("libcupti.so.1?"):
            self.environment.setdefault("PEAKLINE_CUPTI", str(cupti))
        self.streams, self.reports = [], []
        self.begin("start", 60)
        self.peakline = self.unpack()
        self.doctor = self.ask_doctor()
        if "missing Native lines" in self.doctor:
            folders = [os.environ.get("LD_LIBRARY_PATH"), str(self.kit / "elfutils")]
            self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
            self.doctor = self.ask_doctor()

    def begin(self, check, seconds):
        self.check, self.runs, self.deadline = check, 0, time.monotonic() + seconds

    def allow_for(self, build, seconds):
        """Gives more time to the first check that needs something which Peakline builds once."""
        self.deadline += 0 if build in self.allowed else seconds
        self.allowed.add(build)

    def unpack(self):
        (wheel,) = self.kit.glob("*.whl")
        zipfile.ZipFile(wheel).extractall(self.work / "wheel")
        (data,) = (self.work / "wheel").glob("*.data")
        (data / "scripts").rename(data / "data" / "bin")
        for path in (data / "data").rglob("*"):
            path.chmod(0o755)
        return data / "data" / "bin" / "peakline"

    def run(self, *command, **variables):
        """Its output goes to files, since a process that hangs could keep a pipe open."""
        words = [str(word) for word in command]
        shown = " ".join(word.rpartition("/")[2] for word in words)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                words,
                cwd=self.work,
                env={**self.environment, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            try:
                seconds = max(min(self.deadline, self.end) - time.monotonic(), 0)
                ending = f"exited {process.wait(seconds)}"
            except subprocess.TimeoutExpired:
                ending = "ran out of time"
            finally:
                end_session(process.pid)
            output.seek(0)
            errors.seek(0)
            complaint = errors.read().decode(errors="replace")[-2000:]
            assert ending == "exited 0", f"{shown} {ending}: {complaint}"
            return output.read().decode(errors="replace")

    def ask_doctor(self):
        lines = self.run(self.peakline, "doctor").splitlines()
        return "\n".join(" ".join(line.split()) for line in lines)

    def build(self, source, *flags):
        binary = self.work / "".join([source.stem, *flags]).replace("=", "-")
        if not binary.exists():
            nvcc = os.environ.get("NVCC", "nvcc")
            toolkit = Path(shutil.which(nvcc) or nvcc).resolve().parents[1]
            runtime = wheel_library("libcudart.so.1?")
            folders = [toolkit / "lib64", toolkit / "lib", *([runtime.parent] if runtime else [])]
            finds_runtime = "-Xlinker=-rpath=" + ":".join(map(str, folders))
            draft = binary.with_name("draft")
            usual = ["-g", "-O2", "-arch=native", finds_runtime, "-ldl"]
            self.run(nvcc, source, "-o", draft, *usual, *flags)
            draft.rename(binary)
        return binary

    def profile(self, *command, **variables):
        """Returns the report, with the program's output, its folder and its spaces by name."""
        self.runs += 1
        folder = self.work / f"{self.check}-{self.runs}"
        output = self.run(self.peakline, "run", "-q", "-o", folder, *command, **variables)
        report = json.loads(self.run(self.peakline, "report", "--json", folder))
        text = folder.with_suffix(".txt")
        text.write_text(self.run(self.peakline, "report", "--all", folder))
        self.reports.append(text)
        spaces = sorted(report["spaces"], key=lambda space: space["peak_bytes"])
        by_name = {space["name"]: space for space in spaces}
        return {**report, **by_name, "output": output, "folder": folder}

    def native(self, program, *arguments):
        """The same for a CUDA program, whose raw callbacks are saved from a second run."""
        report = self.profile(program, *arguments)
        stream = self.work / f"{self.check}.stream"
        (cupti,) = (line[9:] for line in self.doctor.splitlines() if line.startswith("ok CUPTI"))
        tap = {"CUDA_INJECTION64_PATH": str(self.kit / "tap.so"), "TAP_CUPTI": cupti}
        self.run(program, *arguments, **tap, TAP_STREAM=str(stream))
        expected = {
            "peaks": {s["name"]: s["peak_bytes"] for s in report["spaces"] if s["name"] != "host"},
            "operations": sum(line["operations"] for line in report["lines"]),
        }
        stream.with_suffix(".json").write_text(json.dumps(expected))
        self.streams += [stream, stream.with_suffix(".json")]
        return report
