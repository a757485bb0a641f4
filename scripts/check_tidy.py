"""Runs clang-tidy on C and C++ files. Usage: check_tidy.py BUILD CACHE FILE... [-- OPTION...]

A file that has passed is not analysed again until something changes that clang-tidy would read:
its own version and configuration, the compile command, the file, or any header that it included.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# With -H, the compiler prints each header that it opens after one dot for each level of nesting.
HEADER = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
CHECKOUT = f"{Path.cwd()}/"


@functools.cache
def digest_of(path: str) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return None


class Checker:
    def __init__(self, build: Path, cache: Path, options: list[str]) -> None:
        self.cache = cache
        self.command = ["clang-tidy", "-p", str(build), "--quiet", "--extra-arg=-H", *options]
        self.version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self.compile_commands = json.loads((build / "compile_commands.json").read_text())

    def record_for(self, file: str) -> Path:
        """Where the headers of a file that passed are listed, with their hashes."""
        path = Path(file).absolute()
        own = [row["command"] for row in self.compile_commands if row["file"] == str(path)]
        # For a file that the build leaves out, clang-tidy borrows the command of a similar one.
        commands = own or [row["command"] for row in self.compile_commands]
        configurations = [digest_of(str(folder / ".clang-tidy")) for folder in path.parents]
        key = repr([file, digest_of(file), self.version, self.command, commands])
        key += repr(list(filter(None, configurations)))
        return self.cache / hashlib.sha256(key.replace(CHECKOUT, "").encode()).hexdigest()

    def passes(self, file: str) -> bool:
        record = self.record_for(file)
        if record.exists():
            known = json.loads(record.read_text())
            if all(digest_of(header) == digest for header, digest in known.items()):
                return True
        result = subprocess.run([*self.command, file], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + HEADER.sub("", result.stderr), end="", flush=True)
            return False
        headers = {header.removeprefix(CHECKOUT) for header in HEADER.findall(result.stderr)}
        digests = {header: digest_of(header) for header in headers}
        if None not in digests.values():
            with tempfile.NamedTemporaryFile("w", dir=self.cache, delete=False) as new:
                json.dump(digests, new)
            os.replace(new.name, record)
        return True


def main() -> int:
    build, cache, *words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    Path(cache).mkdir(parents=True, exist_ok=True)
    checker = Checker(Path(build), Path(cache), words[end + 1 :])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(checker.passes, words[:end]))) else 1


if __name__ == "__main__":
    sys.exit(main())
