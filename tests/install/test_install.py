"""Each way to install gives a command that does the main job, far from the checkout."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.cuda_fixtures import CudaHarness
from support.harness import MIB, PEAKLINE, ROOT

# With the same options and relative paths as in the Makefile, most objects are in the cache.
AS_FOR_THE_WHEEL = ["CMAKE_C_COMPILER_LAUNCHER=ccache", "CMAKE_COMPILE_WARNING_AS_ERROR=ON"]
BUILD = "build/for-wheel"


@pytest.fixture(autouse=True)
def relative_paths(harness):
    harness.environment |= {"CCACHE_BASEDIR": str(harness.folder), "CCACHE_NOHASHDIR": "1"}


def must(harness, *command, **options):
    result = harness.execute(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def pip_install(harness, *what, isolated=True):
    """Without isolation, the build uses the packages of the tests' own environment."""
    environment = harness.folder / "environment"
    must(harness, sys.executable, "-m", "venv", "--without-pip", environment)
    words = ["--python", environment / "bin" / "python", "install"]
    if not isolated:
        words = ["install", "--no-build-isolation", "--ignore-installed", "--prefix", environment]
    (harness.folder / "temporary").mkdir()
    options = [f"-Ccmake.define.{option}" for option in AS_FOR_THE_WHEEL]
    command = [sys.executable, "-m", "pip", *words, f"-Cbuild-dir={BUILD}", *options, *what]
    must(harness, *command, env={"TMPDIR": str(harness.folder / "temporary")})
    return environment / "bin" / "peakline"


def profile_example(harness, *command):
    program = harness.compile(ROOT / "examples" / "solver.c", "-g")
    must(harness, *command, "run", program)
    return json.loads(must(harness, *command, "report", "--json").stdout)


def planned_peak(report):
    return next(s for s in report["spaces"] if s["name"] == "opencl:0")["planned_peak_bytes"]


@pytest.fixture
def source(harness):
    """A repository of what a commit of this checkout would hold."""
    copy = harness.folder / "source"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        must(harness, "git", *words, cwd=copy)
    return copy


def test_the_wheel(harness):
    (wheel,) = (ROOT / "build" / "wheel").glob("peakline-*-py3-none-*.whl")
    command = pip_install(harness, wheel)
    assert command.read_bytes().startswith(b"\x7fELF")
    assert planned_peak(profile_example(harness, command)) == 12 * MIB
    module = [command.with_name("python"), "-m", "peakline"]
    assert planned_peak(profile_example(harness, *module)) == 12 * MIB


def test_cmake_alone_and_a_library_that_exports_only_its_hooks(harness, source):
    prefix = harness.folder / "prefix"
    (source / ".venv").symlink_to(ROOT / ".venv")  # It has CUDA's headers.
    options = [f"-D{option}" for option in ("CMAKE_BUILD_TYPE=Release", *AS_FOR_THE_WHEEL)]
    must(harness, "cmake", "-GNinja", "-B", BUILD, *options, cwd=source)
    must(harness, "cmake", "--build", BUILD, cwd=source)
    must(harness, "cmake", "--install", BUILD, "--prefix", prefix, cwd=source)
    shutil.rmtree(source)
    assert planned_peak(profile_example(harness, prefix / "bin" / "peakline")) == 12 * MIB
    library = prefix / "lib" / "peakline" / "libpeakline.so"
    exported = must(harness, "nm", "-D", "--defined-only", library).stdout
    assert not [word for word in exported.split() if word.startswith(("pl_", "_Unwind"))]
    assert "libgcc" not in must(harness, "readelf", "-d", library).stdout


@pytest.mark.parametrize(
    ("parts", "package"), [(["OPENCL", "ELFUTILS"], "opencl-headers"), (["ELFUTILS"], "libdw-dev")]
)
def test_a_build_from_a_git_url_names_the_headers_it_lacks(
    harness, source, stand_ins, parts, package
):
    # Each header is replaced by one that cannot compile, and that the build finds first.
    for part in parts:
        header = {"OPENCL": "CL/cl_icd.h", "ELFUTILS": "elfutils/libdwfl.h"}[part]
        harness.write(f"hidden/{header}", "#error not installed\n")
    hidden = f"cmake.define.CMAKE_INCLUDE_PATH={harness.folder / 'hidden'}"
    without_cuda = ["-C", "cmake.define.PEAKLINE_WITH_CUDA=OFF"] * ("OPENCL" in parts)
    command = pip_install(
        harness, f"git+file://{source}", "-C", hidden, *without_cuda, isolated=not without_cuda
    )
    shutil.rmtree(source)
    cuda = CudaHarness(harness.folder, stand_ins)
    answer = must(cuda, command, "run", cuda.build("release(make(MIB));")).stderr
    assert ("without its CUDA probe" in answer) == bool(without_cuda) != ("cuda:0" in answer)
    assert package in must(harness, command, "doctor").stdout
    report = profile_example(harness, command)
    assert any(package in note for note in report["notes"])
    if "OPENCL" not in parts:
        assert report["spaces"][0]["peak_bytes"] == 24 * MIB
    must(harness, command, "run", "true")
    assert package not in must(harness, command, "report").stdout


def test_the_wheel_needs_only_what_every_linux_has(harness):
    (wheel,) = (ROOT / "build" / "wheel").glob("peakline-*.whl")
    shown = must(harness, sys.executable, "-m", "auditwheel", "show", wheel).stdout
    assert re.search(
        r'consistent with the following platform tag: "manylinux_2_\d+', " ".join(shown.split())
    )


def test_the_man_page_and_completion_know_every_command_and_option(harness):
    share = PEAKLINE.parents[1] / "share"
    must(harness, "mandoc", "-Tlint", "-Wwarning", share / "man/man1/peakline.1")
    manual = must(harness, "mandoc", "-Tascii", share / "man/man1/peakline.1").stdout

    def complete(*words):
        script = f'. "$0"; COMP_WORDS=("$@"); COMP_CWORD={len(words)}; _peakline'
        script += '; echo "${COMPREPLY[@]}"'
        source = share / "bash-completion/completions/peakline"
        return must(harness, "bash", "-c", script, source, PEAKLINE, *words).stdout.split()

    assert complete("re") == ["report", "resume"]
    assert complete("run", "--ma") == ["--max-size"]
    assert complete("run", "so") == []
    for command in complete(""):
        for option in complete(command, "--"):
            assert option in manual
    usage = must(harness, PEAKLINE, "export", "--help").stdout
    assert all(
        word in usage
        for word in complete("export", "--format", "") + complete("export", "--table", "")
    )
