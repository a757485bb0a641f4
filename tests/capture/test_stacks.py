"""Native and Python stacks, and where the border of the user's code lies."""

import shutil
import subprocess
import sys

import pytest

from support.harness import KIB, MIB, PROGRAMS, ROOT, interpreter_name, interpreters

every_python = pytest.mark.parametrize("python", interpreters(), ids=interpreter_name)

CTYPES = """\
import ctypes as c
cl = c.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c.c_void_p
platform, device = c.c_void_p(), c.c_void_p()
cl.clGetPlatformIDs(1, c.byref(platform), None)
cl.clGetDeviceIDs(platform, c.c_uint64(0xFFFFFFFF), 1, c.byref(device), None)
context = c.c_void_p(cl.clCreateContext(None, 1, c.byref(device), None, None, None))
"""


def stacks(report):
    return {
        row["bytes"]: [(frame["function"], frame["line"]) for frame in row["stack"]]
        for row in report.space["at_peak"]
    }


@every_python
def test_python_stacks_equal_the_interpreters_own(harness, python):
    script = harness.write("prógram 文.py", CTYPES + (PROGRAMS / "varied_frames.py").read_text())
    report = harness.profile(python, script)
    expected = {size: [tuple(f) for f in frames] for size, frames in eval(report.result.stdout)}
    assert len(expected) == 11
    assert {size: frames for size, frames in stacks(report).items() if size in expected} == expected
    assert {row["file"] for row in report.space["at_peak"]} == {str(script)}


@every_python
def test_a_code_objects_address_can_be_reused(harness, python):
    script = harness.write(
        "program.py",
        CTYPES + "for line in range(1, 200):\n"
        "    call = f'cl.clCreateBuffer(context, c.c_uint64(1), c.c_size_t({line}), None, None)'\n"
        "    exec(compile('\\n' * (line - 1) + call, '/made/up.py', 'exec'))\n",
    )
    rows = harness.profile(python, script).space["at_peak"]
    assert sorted((row["line"], row["bytes"]) for row in rows) == [(n, n) for n in range(1, 200)]


@every_python
def test_python_and_native_frames_are_joined_in_order(harness, python):
    source = harness.write(
        "bridge.c",
        """
        #include "device.h"
        void through(void (*callback)(void)) {
            callback(); // @through
        }
        void allocate(cl_context in) {
            clCreateBuffer(in, 0, MIB, NULL, NULL); // @allocate
        }
        """,
    )
    library = harness.compile(source, "-g", "-shared", "-fPIC")
    script = harness.write(
        "program.py",
        CTYPES + f"bridge = c.CDLL({str(library)!r})\n"
        "def inner():\n"
        "    bridge.allocate(context) # @inner\n"
        "def outer():\n"
        "    bridge.through(c.CFUNCTYPE(None)(inner)) # @outer\n"
        "outer() # @top\n",
    )
    report = harness.profile(python, script)
    order = ["allocate", "inner", "through", "outer"]
    expected = [(name, report.lines[name]) for name in order] + [("<module>", report.lines["top"])]
    assert stacks(report) == {MIB: expected}


@every_python
def test_layouts_match_the_interpreters_headers(harness, python):
    ask = "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))"
    include = harness.execute(python, "-c", ask).stdout.strip()
    folders = [f"-I{path}" for path in (include, f"{include}/internal/mimalloc", ROOT / "src")]
    layouts = ROOT / "src" / "walk" / "python_layout.c"
    program = harness.compile(PROGRAMS / "check_layout.c", *folders, libraries=[layouts])
    result = harness.execute(program)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize("flags", [["-g"], ["-g", "-O2"], ["-gdwarf-4", "-O2", "-no-pie"]])
def test_inlined_frames_and_demangled_names(harness, flags):
    before = """
        namespace grid {
        template <typename T> struct field {
            cl_mem handle;
            __attribute__((always_inline)) field(size_t cells) {
                handle = clCreateBuffer(context, 0, cells * sizeof(T), NULL, NULL); // @create
                EXPECT(handle);
            }
        };
        __attribute__((noinline)) void build(int cells) {
            field<double> pressure(cells); // @declare
        }
        }
    """
    report = harness.c("grid::build(MIB); // @call", *flags, before=before, name="program.cpp")
    assert stacks(report)[8 * MIB] == [
        ("grid::field<double>::field(unsigned long)", report.lines["create"]),
        ("grid::build(int)", report.lines["declare"]),
        ("main", report.lines["call"]),
    ]


@pytest.mark.parametrize("debug", ["-gdwarf-4", "-gdwarf-5"])
def test_functions_that_end_in_a_jump_are_put_back_on_the_stack(harness, debug):
    before = """
        __attribute__((noinline)) cl_mem inner(size_t size) {
            return clCreateBuffer(context, 0, size, NULL, NULL); // @inner
        }
        __attribute__((noinline)) cl_mem outer(size_t size) {
            release(make(KIB)); // @plain
            return inner(size + 1); // @outer
        }
    """
    report = harness.c("EXPECT(outer(getpid() ? 7 : 9)); // @main", debug, "-O2", before=before)
    at_exit = harness.report(report.folder, "--at", "exit").space["at"]
    frames = [(frame["function"], frame["line"]) for frame in at_exit[0]["stack"]]
    assert frames == [(name, report.lines[name]) for name in ("inner", "outer", "main")]
    assert stacks(report)[KIB][1:] == [("outer", report.lines["plain"]), frames[-1]]


def test_callers_at_equal_depth_and_frames_of_changing_size_are_told_apart(harness):
    before = """
        static void padded(size_t padding, size_t size) {
            volatile char *room = __builtin_alloca(padding);
            room[0] = 0;
            make(size);
        }
        static void near(size_t padding) { padded(padding, 1); }
        static void far(size_t padding) {
            volatile char room[256];
            room[0] = 0;
            padded(padding, 1000);
        }
    """
    body = "for (size_t i = 16; i < 16 * 51; i += 16) {\nnear(i);\nfar(i);\nnear(816 - i);\n}"
    rows = harness.c(body, before=before).space["at_peak"]
    assert sorted((row["stack"][2]["function"], row["bytes"]) for row in rows) == [
        ("far", 50 * 1000),
        ("near", 50),
        ("near", 50),
    ]


def test_a_program_without_debug_information_is_shown_by_function_and_offset(harness):
    report = harness.c("cl_mem a = make(MIB);\nrelease(make(KIB));\nrelease(a);", "-O0")
    frame = report.space["at_peak"][0]["stack"][-1]
    assert (frame["file"], frame["line"], frame["function"]) == (None, None, "main")
    assert f"main+{frame['offset']:#x}" in report.result.stderr
    assert "with -g" in report.notes
    assert report.patterns == ["unused_allocation"]
    # The offset is the last byte of the call, by the disassembler's account.
    listing = subprocess.check_output(
        ["objdump", "--disassemble=main", harness.folder / "program"], text=True
    )
    lines = [line for line in listing.splitlines() if line.count("\t") == 2]
    after_call = next(i for i, line in enumerate(lines) if "<make>" in line) + 1
    addresses = [int(line.split(":")[0], 16) for line in lines]
    assert frame["offset"] == addresses[after_call] - addresses[0] - 1


@pytest.mark.parametrize(
    "name", ["lines.dbg", ".debug/lines.dbg", "program.debug", ".debug/program"]
)
def test_lines_are_read_from_a_separate_file(harness, name):
    program = harness.build("cl_mem a = make(MIB); // @made\nrelease(a);")
    debug = harness.folder / name
    debug.parent.mkdir(exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    link = [f"--add-gnu-debuglink={debug}"] * ("lines" in name)
    subprocess.run(["objcopy", "--strip-all", *link, program], check=True)
    assert (
        harness.profile(program).space["at_peak"][0]["stack"][-1]["line"] == harness.lines["made"]
    )
    debug.unlink()
    assert harness.profile(program).space["at_peak"][0]["stack"][-1]["line"] is None


def test_the_started_package_is_the_users_when_nothing_else_is(harness):
    package = "lib/site-packages"
    harness.write(
        f"{package}/helper.py",
        CTYPES + "def make():\n    cl.clCreateBuffer(context, 1, 1024, 0, 0)",
    )
    harness.write(f"{package}/tool/__main__.py", "import helper\nhelper.make() # @call")
    report = harness.profile(
        sys.executable, "-m", "tool", env={"PYTHONPATH": str(harness.folder / package)}
    )
    assert stacks(report) == {KIB: [("<module>", report.lines["call"])]}


def test_a_package_that_only_runs_a_thread_or_an_exit_handler_is_not_the_users(harness):
    package = harness.folder / "lib" / "site-packages"
    harness.write("lib/site-packages/helper.py", "def work():\n    bytes(4 << 20)")
    text = "import atexit, threading, helper\natexit.register(helper.work)\n"
    script = harness.write("program.py", text + "threading.Thread(target=helper.work).start()")
    report = harness.profile(
        sys.executable, script, options=["--exact"], env={"PYTHONPATH": str(package)}
    )
    assert {row["file"] for row in report["lines"]} - {None} == {str(script)}


def test_generated_code_is_charged_to_the_line_that_runs_it(harness):
    call = "cl.clCreateBuffer(context, 1, 1024, 0, 0)"
    script = harness.write(
        "program.py", f"{CTYPES}exec(compile({call!r}, 'memory:1', 'exec')) # @run"
    )
    report = harness.profile(sys.executable, script)
    assert stacks(report) == {KIB: [("<module>", report.lines["run"])]}


def test_a_run_opens_elsewhere_without_the_program_or_its_source(harness):
    report = harness.profile(harness.compile(harness.write("solver.c", solver_source()), "-g"))
    moved = shutil.move(report.folder, harness.folder / "moved")
    (harness.folder / "solver").unlink()
    (harness.folder / "solver.c").unlink()
    assert harness.report(moved) == report
    assert report["plan"]


def test_source_that_is_newer_than_the_program_is_not_trusted(harness):
    program = harness.compile(harness.write("solver.c", solver_source()), "-g")
    harness.write("solver.c", "\n\n\n" + solver_source())
    report = harness.profile(program)
    assert "solver.c is newer than the program" in report.notes
    assert all(finding["name"] is None for finding in report["findings"])


def solver_source():
    header = ROOT / "examples" / "solver.h"
    return header.with_suffix(".c").read_text().replace('"solver.h"', f'"{header}"')
