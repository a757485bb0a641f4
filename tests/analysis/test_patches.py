"""Patches for device code as people write it: they compile, keep the output and give the peak."""

import sys
import textwrap

import pytest

from support.cuda_fixtures import EXAMPLES, CudaHarness
from support.harness import MIB, PYTHON_PRELUDE, ROOT
from support.many_programs import profile_in_forks, strict_opencl
from support.patches import patched

HELPERS = """
#define CHECK(status) OK(status)
static void show(cl_mem from) {
    unsigned first;
    touch(from);
    OK(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, 4, &first, 0, NULL, NULL));
    printf("%u\\n", first);
}
static void later(void) {
    cl_mem last = make(3 * MIB);
    fill(last, 0, 64);
    show(last);
    release(last);
}
"""
# For each: a body, lines that its patch must give, and the peak in MiB afterwards.
C_CASES = {
    "status": (
        """
        cl_int err;
        cl_mem a = clCreateBuffer(context, CL_MEM_READ_WRITE,
                                  2 * MIB, NULL, &err); // The input.
        CHECK(err);
        upload(a, 0, 64);
        later();
        show(a);
        err = clReleaseMemObject(a);
        CHECK(err);
        """,
        """
        later();
        cl_mem a = clCreateBuffer(context, CL_MEM_READ_WRITE,
                                  2 * MIB, NULL, &err); // The input.
        CHECK(err);
        """,
        3,
    ),
    "status_of_release": (
        """
        cl_mem a = make(2 * MIB);
        upload(a, 0, 64);
        show(a);
        later();
        cl_int err = clReleaseMemObject(a);
        CHECK(err);
        """,
        "clReleaseMemObject(a);\nlater();\ncl_int err = CL_SUCCESS;",
        3,
    ),
    "guard": (
        """
        cl_mem a = make(2 * MIB);
        upload(a, 0, 64);
        show(a);
        later();
        if (a)
            CHECK(clReleaseMemObject(a));
        """,
        "if (a)\n    CHECK(clReleaseMemObject(a));\nlater();",
        3,
    ),
    "leak_with_pending_commands": (
        """
        cl_mem a = make(2 * MIB);
        touch(a);
        later();
        """,
        "clFinish(queue);\nclReleaseMemObject(a);",
        3,
    ),
    "array": (
        """
        cl_mem parts[2];
        for (int i = 0; i < 2; i++)
            parts[i] = make(MIB);
        add(parts[0], parts[0], parts[1]);
        finish();
        later();
        for (int i = 0; i < 2; i++)
            release(parts[i]);
        """,
        "for (int i = 0; i < 2; i++)\n    release(parts[i]);\nfinish();",
        3,
    ),
    "shared_line": (
        """
        cl_mem a = make(MIB), spare = make(8 * MIB);
        upload(a, 0, 64);
        show(a);
        release(a); release(spare);
        """,
        "cl_mem a = make(MIB);",
        1,
    ),
}


def has_lines(text, lines, margin="    "):
    return textwrap.indent(textwrap.dedent(lines).strip("\n"), margin) in text


@pytest.fixture
def strict(harness, tmp_path_factory):
    library = strict_opencl(tmp_path_factory)

    def profile(source):
        return harness.profile(
            harness.compile(source, "-g", "-Werror=unused-variable", libraries=[library])
        )

    return profile


def main_with(body, before=HELPERS):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return (
        f'#include "device.h"\n{before}\nint main(void) {{\n    start();{body}    return 0;\n}}\n'
    )


@pytest.mark.parametrize("name", C_CASES)
def test_c(harness, strict, name):
    body, lines, peak = C_CASES[name]
    source = harness.write("program.c", main_with(body))
    report = strict(source)
    steps = report["plan"] + report["checks"]
    picked = [report["findings"][index] for step in steps for index in step["findings"]]
    text = patched(harness, report, picked)[source]
    assert has_lines(text, lines), text
    mended = strict(harness.write("mended.c", text))
    assert mended.result.stdout == report.result.stdout
    assert mended.space["peak_bytes"] == report.space["checked_peak_bytes"] == peak * MIB


@pytest.mark.parametrize("logs", [False, True])
def test_a_release_that_prints_is_not_moved(harness, strict, logs):
    helper = f"static void drop(cl_mem b) {{\n{'puts(__func__);' * logs}\nrelease(b);\n}}"
    body = "\ncl_mem a = make(2 * MIB);\nupload(a, 0, 64);\nshow(a);\nlater();\ndrop(a);\n"
    source = harness.write("program.c", main_with(body, HELPERS + helper))
    report = strict(source)
    (finding,) = (f for f in report["findings"] if f["pattern"] == "late_deallocation")
    assert finding["safety"] == ("check" if logs else "safe")
    text = patched(harness, report, [finding], may_leave_out=logs)[source]
    assert has_lines(text, "later();\ndrop(a);") == logs


def test_an_owner_is_emptied_only_if_its_destructor_then_does_no_harm(harness):
    before = """
        #include <memory>
        struct Own {
            cl_mem handle;
            explicit Own(size_t size) : handle(make(size)) {}
            ~Own() { release(handle); }
        };
        struct Careful {
            cl_mem memory;
            explicit Careful(size_t size) : memory(make(size)) {}
            ~Careful() {
                if (memory)
                    OK(clReleaseMemObject(memory));
            }
        };"""
    body = """
        std::unique_ptr<Own> a(new Own(2 * MIB));
        Own b(MIB);
        Careful c(MIB);
        add(a->handle, c.memory, b.handle);
        finish();
        later();
    """
    source = harness.write("program.cpp", main_with(body, HELPERS + textwrap.dedent(before)))
    report = harness.profile(harness.compile(source))
    texts = patched(harness, report, report.all("late_deallocation"), may_leave_out=True)
    assert "a destructor releases b, and would do so again" in texts.complaints
    assert has_lines(texts[source], "a = {};"), texts[source]
    assert has_lines(texts[source], "clReleaseMemObject(c.memory);\nc.memory = {};"), (
        texts.complaints
    )
    mended = harness.profile(harness.compile(harness.write("mended.cpp", texts[source])))
    assert (report.space["peak_bytes"], mended.space["peak_bytes"]) == (7 * MIB, 4 * MIB)


IDLE = """
    cl_mem a = make(2 * MIB);
    upload(a, 0, 64);
    show(a);
    later();
    show(a);
    release(a);
"""


def test_an_offloaded_buffer_comes_back_with_its_contents(harness):
    source = harness.write("program.c", main_with(IDLE))
    report = harness.profile(harness.compile(source))
    text = patched(harness, report, [report.one("temporary_idleness")])[source]
    mended = harness.profile(harness.compile(harness.write("mended.c", text), "-g", "-Werror"))
    assert mended.result.stdout == report.result.stdout == "1\n1\n2\n"
    assert mended.space["peak_bytes"] == report.space["offloaded_peak_bytes"] == 3 * MIB


def test_a_buffer_that_reuses_another_is_released_as_often_as_it_is_retained(harness, strict):
    body = """
        cl_mem a = make(MIB);
        cl_mem b = make(MIB);
        fill(a, 0, 64);
        show(a);
        fill(b, 0, 64);
        show(b);
        release(a);
        release(b);
    """
    source = harness.write(
        "program.c", main_with(body + "    later();\n").replace("3 * MIB", "KIB")
    )
    report = strict(source)
    text = patched(harness, report, [report.one("redundant_allocation")])[source]
    assert has_lines(text, "cl_mem b = a;\nclRetainMemObject(b);"), text
    mended = strict(harness.write("mended.c", text))
    assert (mended.result.stdout, mended.space["peak_bytes"]) == (report.result.stdout, MIB)


LATER = "print(cla.to_device(queue, np.ones(3 * MIB // 4, np.float32)).get()[0])\n"
# For each: a script, the findings to pick if not the plan, lines of the result, and its peak.
PYTHON_CASES = [
    (
        """
        def work(queue):
            a = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 2 * MIB)
            cl.enqueue_fill_buffer(queue, a, np.int32(1), 0, 64)
            cl.enqueue_copy(queue, a, a, byte_count=64, dst_offset=64)
            b = cla.empty(queue, 3 * MIB, np.int8)
            print(b.get().size)
        work(queue)
        """,
        None,
        "    queue.finish()\n    a.release()",
        3,
    ),
    (
        f"parts = [cla.to_device(queue, host) for _ in range(2)]\n"
        f"print(parts[0].get()[0] + parts[1].get()[0])\n{LATER}",
        "late_deallocation",
        "for buffer in parts:\n    buffer.base_data.release()",
        3,
    ),
    (
        f"a = cla.to_device(queue, host * 2)\nprint(a.get()[0])\n{LATER}print(a.get()[0])\n",
        "temporary_idleness",
        "a = cla.to_device(a.queue, a_away, allocator=a.allocator)",
        3,
    ),
    (
        "a = cla.empty(queue, MIB // 4, np.float32)\nb = cla.empty(queue, MIB, np.int8)\n"
        "a.set(host)\nprint(a.get()[0])\nb.set(host.view(np.int8))\nprint(b.get()[3])\n",
        "redundant_allocation",
        "b = cla.empty(queue, MIB, np.int8, data=a.base_data)",
        1,
    ),
]


def test_pyopencl(harness):
    def profile(name, sources):
        paths = [harness.write(f"{name}{i}.py", source) for i, source in enumerate(sources)]
        return paths, profile_in_forks(harness, paths)

    sources = [PYTHON_PRELUDE + textwrap.dedent(case[0]) for case in PYTHON_CASES]
    paths, reports = profile("program", sources)
    picked = [
        finding
        for case, report in zip(PYTHON_CASES, reports, strict=True)
        for finding in (report.all(case[1])[:1] if case[1] else report.planned)
    ]
    texts = patched(harness, reports[0], picked)
    _, mended = profile("mended", [texts[path] for path in paths])
    for (_, _, lines, peak), path, old, new in zip(
        PYTHON_CASES, paths, reports, mended, strict=True
    ):
        assert lines in texts[path], texts[path]
        assert (new.result, new.space["peak_bytes"]) == (old.result, peak * MIB), texts[path]


@pytest.mark.parametrize("example", ["solver.c", "spectrum.py", "stencil.py"])
def test_the_patch_of_an_example_gives_its_planned_peak(harness, example):
    def profile(path):
        flags = ["-g", f"-I{ROOT / 'examples'}"]
        is_c = path.suffix == ".c"
        return harness.profile(
            *([harness.compile(path, *flags)] if is_c else [sys.executable, path])
        )

    path = ROOT / "examples" / example
    report = profile(path)
    mended = profile(harness.write(example, patched(harness, report)[path]))
    assert mended.result.stdout == report.result.stdout
    peaks = {space["name"]: space["peak_bytes"] for space in mended["spaces"]}
    last = report["plan"][-1]
    assert peaks[last["space"]] == last["peak_bytes_after"]


CUDA_IDLE = """
#include <cuda_runtime.h>

int main(void) {
    static char host[64];
    size_t size = 2 << 20;
    float *a, *b;
    float *spare;
    cudaMalloc((void **)&spare, size);
    cudaMalloc((void **)&a, size);
    cudaMemcpy(host, a, 64, cudaMemcpyDeviceToHost);
    cudaMalloc((void **)&b, 2 * size);
    cudaMemcpy(host, b, 64, cudaMemcpyDeviceToHost);
    cudaFree(b);
    cudaMemcpy(host, a, 64, cudaMemcpyDeviceToHost);
    cudaFree(a);
    cudaFree(spare);
    return 0;
}
"""


def test_cuda(tmp_path, stand_ins):
    harness = CudaHarness(tmp_path, stand_ins)

    def profile(path):
        if path.suffix == ".c":
            return harness.profile(harness.compile(path, libraries=[stand_ins / "runtime.o"]))
        return harness.profile(harness.link(harness.nvcc_object(path, "-g", f"-I{EXAMPLES}")))

    path = EXAMPLES / "solver.cu"
    report = profile(path)
    mended = profile(harness.write(path.name, patched(harness, report)[path]))
    assert mended.space["peak_bytes"] == report.space["planned_peak_bytes"] == 12 * MIB

    path = harness.write("program.c", CUDA_IDLE)
    report = profile(path)
    text = patched(harness, report, [*report.planned, report.one("temporary_idleness")])[path]
    assert "spare" not in text
    assert profile(harness.write("mended.c", text)).space["peak_bytes"] == 4 * MIB
