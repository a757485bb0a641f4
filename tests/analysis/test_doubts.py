"""An edit that a line which did not run could make wrong is kept out of the plan, and names that
line. Each case has such a line, marked @doubt, and beside it the nearest program that is safe."""

import re
import sys
import textwrap

import pytest

from support.cuda_fixtures import CudaHarness
from support.forms import assert_forms_agree, printed
from support.harness import MIB, PYTHON_PRELUDE
from support.many_programs import profile_in_forks, strict_opencl

# In the cases, «this|that» is what differs between the risky program and the safe one.
C_RELEASE = """
    cl_mem a = make(MIB);
    {}
    download(a, 0, 4);
    cl_mem big = make(2 * MIB);
    download(big, 0, 4);
    {}
    release(big);
    release(a);
"""
C_MAKE = """
    {}
    cl_mem big = make(2 * MIB);
    download(big, 0, 4);
    {}
    release(big);
    touch(a);
    finish();
    release(a);
"""
NO = "static volatile int no;\n"
C_CASES = {
    "branch": ("release", "", "", "if (no) touch(«a|big»); // @doubt"),
    "array of handles": (
        "release",
        "",
        "cl_mem pair[] = {«a|0», 0};",
        "if (no) touch(pair[no]); // @doubt",
    ),
    "one of two": ("release", "", "cl_mem b = no ? 0 : «a|0»;", "if (no) touch(b); // @doubt"),
    "pointer": ("release", "", "cl_mem b, *p = &«a|b»;", "if (no) touch(*p); // @doubt"),
    "member": (
        "release",
        "struct job { cl_mem input; };\n"
        "static void redo(struct job *j) { touch(j->input); } // @doubt",
        "struct job job;\njob.input = «a|0»;",
        "if (no) redo(&job);",
    ),
    "kept by a helper": (
        "release",
        "static cl_mem last;\nstatic void note(cl_mem b) { last = «b|0»; }",
        "note(a);",
        "if (no) touch(last); // @doubt",
    ),
    "callback": (
        "release",
        "static cl_mem last;\nstatic void done(void) { if (no) touch(last); } // @doubt",
        "last = a;\n«atexit(done)|done()»;",
        "",
    ),
    "macro that another function expands too": (
        "release",
        "#define AGAIN() look(a) // @doubt\nstatic void other(cl_mem a) { AGAIN(); }",
        "if (no) AGAIN();",
        "if (no) «AGAIN()|other(big)»;",
    ),
    "macro": ("release", "#define AGAIN() touch(«a|big») // @doubt", "", "if (no) AGAIN();"),
    "argument set earlier": (
        "release",
        "",
        "add(a, a, a);",
        "if (no) {\nclSetKernelArg(add_kernel, 0, 8, &big);\n"
        "clSetKernelArg(add_kernel, 1, 8, &big);"
        "\n«|clSetKernelArg(add_kernel, 2, 8, &big);»\nenqueue(queue, add_kernel); // @doubt\n}",
    ),
    "release on an error path": (
        "release",
        "",
        "",
        "if (no) { release(«a|big»); return 1; } // @doubt",
    ),
    "given to another file": (
        "release",
        "__attribute__((weak)) void watch(cl_mem);",
        "if (no) watch(«a|0»); // @doubt",
        "",
    ),
    "global of another file": (
        "release",
        "«|static» cl_mem last;\n__attribute__((weak)) void dump(void);",
        "last = a;",
        "if (no) dump(); // @doubt",
    ),
    "name used again": (
        "release",
        "",
        "cl_mem b = a;",
        "«if (no)|» b = big;\nif (no) touch(b); // @doubt",
    ),
    "swapped": (
        "release",
        "static void turn(cl_mem *p) { «*p = 0|(void)p»; }",
        "if (no) turn(&a); // @doubt",
        "",
    ),
    "random draw": ("make", "", "cl_mem a = make(MIB + «rand() % 1|0»); // @doubt", ""),
    "counter": (
        "make",
        "",
        "int n = 0;\ncl_mem a = make(MIB + «n++|n»);",
        'printf("%d", n); // @doubt',
    ),
    "helper with an effect": (
        "make",
        'static cl_mem loud(size_t n) {\n«|if (!n) exit(1), »puts("made"); // @doubt\n'
        "return make(n);\n}",
        "cl_mem a = loud(MIB);",
        "",
    ),
    "source of an upload": (
        "make",
        "static int in[1 << 16], other[1 << 16];\nstatic void clear(int *p) { p[0] = 0; }",
        "cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, in, NULL);\n"
        "clear(other);",
        "if (no) clear(«in|other»); // @doubt",
    ),
    "pointer that a global starts as": (
        "make",
        "static int in[1 << 16], other[1 << 16];\nstatic int *cursor = «in|other»;",
        "cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, in, NULL);",
        "if (no) *cursor = 1; // @doubt",
    ),
    "store right after else": (
        "make",
        "static int in[1 << 16], other[1 << 16];",
        "int *cursor = «in|other»;\n"
        "cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, in, NULL);",
        "if (!no) (void)0; else *cursor = 1; // @doubt",
    ),
    "upload through such a pointer": (
        "make",
        "static int in[1 << 16], other[1 << 16];\nstatic int *cursor = «in|other»;",
        "cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 1 << 18, cursor, NULL);",
        "if (no) in[0] = 1; // @doubt",
    ),
    "first status": (
        "make",
        "",
        "cl_int err«| = 0»;\ncl_mem a = clCreateBuffer(context, 0, MIB, NULL, &err);\n"
        "OK(err); // @doubt",
        "",
    ),
}


def variants(text):
    """The risky text and the safe one."""
    parts = text.replace("»", "«").split("«")
    return [
        "".join(part.split("|")[side] if i % 2 else part for i, part in enumerate(parts))
        for side in (0, 1)
    ]


def edit_of(report, action, name="a"):
    (finding,) = (f for f in report.all(name=name) if (f["edit"] or {}).get("action") == action)
    return finding


def assert_doubted(finding, line):
    assert finding["safety"] == "check", finding["advice"]
    assert f":{line}" in finding["advice"], finding["advice"]


@pytest.fixture
def strict(harness, tmp_path_factory):
    library = strict_opencl(tmp_path_factory)
    return lambda body, before="", **more: harness.c(
        body, before=NO + before, libraries=[library], **more
    )


@pytest.mark.parametrize("case", C_CASES)
def test_c(strict, case):
    action, before, first, second = C_CASES[case]
    body = textwrap.dedent(C_RELEASE if action == "release" else C_MAKE).format(first, second)
    risky, safe = map(strict, variants(body), variants(before))
    assert_doubted(edit_of(risky, action), risky.lines["doubt"])
    assert edit_of(risky, action) not in risky.planned
    assert edit_of(safe, action) in safe.planned, edit_of(safe, action)["advice"]


WHOLE_C_CASES = {
    "used on the line of its release": (
        "release",
        """a = make(MIB);
        download(a, 0, 4);
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        release(big);
        «no ? touch(a) : (void)0,|» release(a); // @doubt""",
    ),
    "made in a branch": (
        "release",
        """cl_mem a = 0;
        «if (!no)|» { // @doubt
            a = make(MIB);
        }
        if (!no) download(a, 0, 4);
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        release(big);""",
    ),
    "function that may run again": (
        "release",
        """a = make(MIB);
        «if (no) step();|» // @doubt
        step();
        release(a);""",
    ),
    "overwrite in a branch": (
        "drop_write",
        """a = make(MIB);
        fill(a, 0, MIB);
        «if (!no)|» { // @doubt
            upload(a, 0, MIB);
        }
        download(a, 0, 4);
        release(a);""",
    ),
    "overwrite of another length": (
        "drop_write",
        """size_t padded = MIB, used = MIB - no;
        a = make(padded);
        fill(a, 0, padded);
        upload(a, 0, «used|padded»); // @doubt
        download(a, 0, 4);
        release(a);""",
    ),
    "overwrite without the padding": (
        "drop_write",
        """size_t used = MIB, padding = no;
        a = make(used« + padding|»); // @doubt
        fill(a, 0, used« + padding|»);
        upload(a, 0, used);
        download(a, 0, 4);
        release(a);""",
    ),
    "overwrite whose length has changed": (
        "drop_write",
        """size_t length = MIB, other = 0;
        a = make(length);
        fill(a, 0, length);
        if (no) «length|other» /= 2; // @doubt
        upload(a, 0, length);
        download(a, 0, 4);
        release(a);""",
    ),
    "write whose event is needed": (
        "drop_write",
        """cl_event done = 0;
        a = make(MIB);
        clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, MIB, host, 0, NULL, «&done|NULL»);
        if (no) printf("%d", !done); // @doubt
        upload(a, 0, MIB);
        download(a, 0, 4);
        release(a);""",
    ),
    "jump to the clean-up": (
        "make",
        """cl_int status = no;
        a = make(MIB);
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        if («no|status») goto done; // @doubt
        release(big);
        touch(a);
        finish();
        done:
        release(a);""",
    ),
    "released after a failure": (
        "make",
        """cl_int status = no;
        cl_mem a«| = NULL»;
        a = make(MIB);
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        if (status) goto done;
        release(big);
        touch(a);
        finish();
        done:
        release(a); // @doubt""",
    ),
    "donor of another size": (
        "reuse",
        """size_t rows = MIB, columns = MIB + no;
        cl_mem donor = make(rows);
        touch(donor);
        a = make(«columns|rows»); // @doubt
        touch(a);
        finish();
        release(a);
        release(donor);""",
    ),
    "idle but for a branch": (
        "offload",
        """a = make(MIB);
        touch(a);
        cl_mem big = make(2 * MIB);
        if (no) touch(«a|big»); // @doubt
        download(big, 0, 4);
        release(big);
        download(a, 0, 4);
        release(a);""",
    ),
    "unused but for a branch": (
        "remove",
        """a = make(MIB);
        if (no) touch(«a|0»); // @doubt
        release(a);""",
    ),
    "argument of a launch that did not run": (
        "remove",
        """cl_mem a = make(MIB);
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        clSetKernelArg(look_kernel, 0, sizeof(cl_mem), &big);
        clSetKernelArg(look_kernel, 0, sizeof(cl_mem), &a);
        «|clSetKernelArg(look_kernel, 0, sizeof(cl_mem), &big);»
        if (no) enqueue(queue, look_kernel); // @doubt
        release(big);
        release(a);""",
    ),
}
STEP = """
static cl_mem a;
static void step(void) {
    download(a, 0, 4);
    cl_mem big = make(2 * MIB);
    download(big, 0, 4);
    release(big);
}"""


@pytest.mark.parametrize("case", WHOLE_C_CASES)
def test_each_kind_of_edit(strict, case):
    action, body = WHOLE_C_CASES[case]
    risky, safe = (strict(text, STEP) for text in variants(body))
    finding = edit_of(risky, action)
    if case == "function that may run again":
        assert "may run again" in finding["advice"]
    assert_doubted(finding, risky.lines["doubt"])
    assert edit_of(safe, action)["safety"] == "safe", edit_of(safe, action)["advice"]


# What happens to the source of an upload, before the place to which the upload would move.
CPP_CHANGES = {
    "deleted": "if (no) delete[] «bytes|new char[1]»;",
    "loop_by_reference": "for (auto «&|»one : in) one = 1;",
    "reference": "char «&|»one = in[0]; one = 1;",
    "reference_parameter": "«clear|show»(in[0]);",
    "swapped": "if (no) swap(«in|other»[0], other[1]);",
    "read_from_a_stream": "file «>>|<<» in[0];",
}
CPP_HELPERS = """
struct Stream {
    void operator>>(char &) {}
    void operator<<(char) {}
};
static void clear(char &value) { value = 0; }
static void show(const char &value) { putchar(value); }
static void swap(char &left, char &right) { char old = left; left = right; right = old; }
"""


@pytest.mark.parametrize("case", CPP_CHANGES)
def test_cpp_changes_the_source_of_an_upload_in_more_ways(strict, case):
    source = "bytes" if case == "deleted" else "in"
    first = (
        "static char in[MIB], other[2];\nchar *bytes = new char[MIB];\nStream file;\n"
        f"cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, MIB, {source}, NULL);"
    )
    body = textwrap.dedent(C_MAKE).format(first, CPP_CHANGES[case] + " // @doubt")
    risky, safe = (strict(text, CPP_HELPERS, name="program.cpp") for text in variants(body))
    assert_doubted(edit_of(risky, "make"), risky.lines["doubt"])
    assert edit_of(safe, "make") in safe.planned, edit_of(safe, "make")["advice"]


def test_a_name_that_a_macro_pastes_together_is_a_use(strict):
    text = re.sub(r"\ba\b", "buffer_1", C_RELEASE.format("", "if (no) USE(«1|2»); // @doubt"))
    before = "static cl_mem buffer_2;\n#define USE(n) touch(buffer_##n)"
    risky, safe = (strict(one, before) for one in variants(text))
    assert_doubted(edit_of(risky, "release", "buffer_1"), risky.lines["doubt"])
    assert edit_of(safe, "release", "buffer_1") in safe.planned


def test_a_release_goes_after_the_branch_that_may_still_need_the_object(strict):
    report = strict("""
        cl_mem a = make(MIB);
        download(a, 0, 4);
        if (no) {
            touch(a);
        } // @end
        cl_mem big = make(2 * MIB);
        download(big, 0, 4);
        release(big);
        release(a);
    """)
    (finding,) = report.planned
    assert finding["change_at"]["line"] == report.lines["end"]
    assert "after the block that ends here" in finding["advice"]


def test_a_function_that_longjmp_may_return_to_gets_no_safe_release(strict):
    text = C_RELEASE.format("«setjmp(again);|»", "«if (no) longjmp(again, 1);|»")
    risky, safe = (strict(one, "#include <setjmp.h>\njmp_buf again;") for one in variants(text))
    assert [finding["name"] for finding in risky.planned] == []
    assert [finding["name"] for finding in safe.planned] == ["a"]


def test_a_move_that_is_sure_to_be_wrong_is_listed_as_withheld(harness, strict):
    body = textwrap.dedent(C_MAKE).format(
        "size_t n = MIB;\ncl_mem a = make(n); // @made", "n = 4; // @set"
    )
    report = strict(body)
    (row,) = report["withheld"]
    assert (row["at"]["line"], row["bytes"]) == (report.lines["made"], MIB)
    assert f"line {report.lines['set']} changes n" in row["reason"]
    assert_forms_agree(harness, report)
    assert "Not advised" in printed(harness, report.folder)


def test_without_the_source_no_edit_but_a_wait_is_safe(harness):
    body = textwrap.dedent(C_RELEASE).format("", "")
    program = harness.build(body)
    assert harness.profile(program).planned
    (harness.folder / "program.c").unlink()
    report = harness.profile(program)
    assert report["plan"] == []
    assert report.space["checked_peak_bytes"] == 2 * MIB


def test_a_statement_that_makes_two_objects_is_not_given_out_to_be_deleted(strict):
    report = strict(
        "cl_mem a = make(MIB), spare = make(MIB);\ntouch(a);\nrelease(a);\nrelease(spare);"
    )
    (finding,) = report.planned
    assert (finding["name"], finding["edit"]) == ("spare", None)
    assert "makes other objects too" in finding["advice"]


def test_an_upload_that_moves_past_its_wait_takes_one_along(strict):
    upload = "clEnqueueWriteBuffer(queue, a, CL_FALSE, 0, 4, &value, 0, NULL, NULL);"
    first = f"int value = 1;\ncl_mem a = make(MIB);\n{upload}"
    assert edit_of(strict(textwrap.dedent(C_MAKE).format(first, "")), "make")["edit"]["wait_for"]


IN_STAGES = """
    static cl_mem first, second, result;
    static cl_int status;
    static void set_up(const float *x, const float *y) {
        first = clCreateBuffer(context, 0, MIB, NULL, &status);
        second = clCreateBuffer(context, 0, MIB, NULL, &status);
        result = clCreateBuffer(context, 0, MIB, NULL, &status);
        if (status != CL_SUCCESS) printf("no memory");
        status = clEnqueueWriteBuffer(queue, first, CL_TRUE, 0, 64, x, 0, NULL, NULL);
        status = clEnqueueWriteBuffer(queue, second, CL_TRUE, 0, 64, y, 0, NULL, NULL);
        if (status != CL_SUCCESS) printf("no upload");
    }
    static void compute(void) {
        add(first, first, result);
        add(second, second, result);
    }
    static void clean_up(void) {
        status = clReleaseMemObject(first);
        status = clReleaseMemObject(second);
        status = clReleaseMemObject(result);
    }
"""


def test_a_program_in_stages_with_global_buffers_keeps_its_plan(strict):
    body = """
        static float x[16], y[16];
        y[0] = 1;
        set_up(x, y);
        «if (no) y[1] = 2;|» // @doubt
        compute();
        download(result, 0, 4);
        y[0] = 0;
        clean_up();
    """
    risky, safe = (strict(text, textwrap.dedent(IN_STAGES)) for text in variants(body))
    assert safe.space["planned_peak_bytes"] == risky.space["checked_peak_bytes"] == 2 * MIB
    assert_doubted(edit_of(risky, "make", "second"), risky.lines["doubt"])


CUDA = """
    #include <cstdio>
    #include <cstdlib>
    #include <vector>
    #define CUDA_CHECK(call) do { cudaError_t e = (call); \\
        if (e != cudaSuccess) { fprintf(stderr, "%d", e); exit(1); } } while (0)
    __device__ float *remembered;
    __global__ void scale(const float *in, float *out, int n) {
        int i = threadIdx.x;
        float value = in[i] * 2;
        if (i < n) out[i] = value;
    }
    __global__ void remember(float *data) { remembered = data; }
    __global__ void recall() { remembered[0] = 1; } // @recall
    struct Owner {
        float *data;
        explicit Owner(size_t bytes) { CUDA_CHECK(cudaMalloc(&data, bytes)); }
        ~Owner() { cudaFree(data); }
    };
    int main(int argc, char **) {
        const int n = 1 << 18;
        std::vector<float> x(n, 1), y(n, 2);
        float *a, *b, *c, *kept;
        CUDA_CHECK(cudaMalloc((void **)&a, n * sizeof(float)));
        CUDA_CHECK(cudaMalloc((void **)&b, n * sizeof(float)));
        CUDA_CHECK(cudaMalloc((void **)&c, n * sizeof(float)));
        CUDA_CHECK(cudaMalloc((void **)&kept, n * sizeof(float)));
        Owner one(n * sizeof(float));
        Owner two(n * sizeof(float));
        CUDA_CHECK(cudaMemcpy(a, x.data(), n * sizeof(float), cudaMemcpyHostToDevice));
        CUDA_CHECK(cudaMemcpy(c, y.data(), n * sizeof(float), cudaMemcpyHostToDevice));
        remember<<<1, 1>>>(kept);
        scale<<<1, 32>>>(a, one.data, n);
        scale<<<1, 32>>>(one.data, b, n);
        scale<<<1, 32>>>(b, two.data, n);
        if (argc > 1) y.assign(n, 3); // @assign
        scale<<<1, 32>>>(c, two.data, n);
        if (argc > 1) recall<<<1, 1>>>();
        CUDA_CHECK(cudaMemcpy(x.data(), two.data, n * sizeof(float), cudaMemcpyDeviceToHost));
        CUDA_CHECK(cudaFree(a));
        CUDA_CHECK(cudaFree(b));
        CUDA_CHECK(cudaFree(c));
        CUDA_CHECK(cudaFree(kept));
    }
"""


def test_cuda_with_checking_macros_vectors_and_owners(tmp_path, stand_ins):
    harness = CudaHarness(tmp_path, stand_ins)
    report = harness.profile(harness.link(harness.nvcc_object(harness.write("program.cu", CUDA))))
    for action, name in (
        ("release", "a"),
        ("release", "b"),
        ("release", "one"),
        ("make", "b"),
        ("make", "two"),
    ):
        assert edit_of(report, action, name)["safety"] == "safe", edit_of(report, action, name)[
            "advice"
        ]
    assert_doubted(edit_of(report, "make", "c"), report.lines["assign"])
    assert_doubted(edit_of(report, "release", "kept"), report.lines["recall"])


KEPT_BY_CUDA = """
    __global__ void scale(float *data) { data[0] *= 2; }
    extern "C" __attribute__((weak)) int cusparseCreateDnVec(void **, long, void *, int);
    extern "C" __attribute__((weak)) int cusparseSpMV(void *);
    int main(int argc, char **) {
        const int n = 1 << 20;
        float *described, *plain, *early, *late, *big;
        void *vector;
        cudaMalloc(&described, n);
        cudaMalloc(&plain, n);
        cudaMalloc(&early, n);
        if (argc > 1) cusparseCreateDnVec(&vector, n, described, 0);
        scale<<<1, 1>>>(described);
        scale<<<1, 1>>>(plain);
        if (argc > 1) cudaSetDevice(1); // @device
        cudaMalloc(&late, n);
        cudaMalloc(&big, 8 * n);
        scale<<<1, 1>>>(big);
        cudaFree(big);
        if (argc > 1) cusparseSpMV(vector); // @product
        scale<<<1, 1>>>(early);
        scale<<<1, 1>>>(late);
        cudaFree(described);
        cudaFree(plain);
        cudaFree(early);
        cudaFree(late);
    }
"""


def test_cuda_remembers_the_device_and_the_pointers_of_descriptors(tmp_path, stand_ins):
    harness = CudaHarness(tmp_path, stand_ins)
    report = harness.profile(
        harness.link(harness.nvcc_object(harness.write("program.cu", KEPT_BY_CUDA)))
    )
    assert_doubted(edit_of(report, "release", "described"), report.lines["product"])
    assert_doubted(edit_of(report, "make", "early"), report.lines["device"])
    assert edit_of(report, "release", "plain")["safety"] == "safe"
    assert edit_of(report, "make", "late")["safety"] == "safe"


BIG = "big = cla.to_device(queue, np.ones(MIB, np.float32))\nbig.get()\n"
A = "a = cla.to_device(queue, host)\n"
PYTHON_CASES = {
    "attribute": (
        "release",
        f"""
class Model:
    def fit(self):
        self.a = cla.to_device(queue, host)
        self.a.get()
    def error(self):
        return «self.a|host».get()  # @doubt
model = Model()
model.fit()
{BIG}if not host[0]: print(model.error())""",
    ),
    "global in a function": (
        "release",
        f"def dump():\n    a.get()  # @doubt\n{A}«|dump()»\na.get()\n"
        f"{BIG}«if not host[0]: dump()|»",
    ),
    "callback": (
        "release",
        f"import atexit\n{A}atexit.register(lambda: host[0] or «a|host».get())  # @doubt\n"
        f"a.get()\n{BIG}",
    ),
    "f-string": ("release", f"{A}a.get()\n{BIG}assert host[0], f'{{«a|big».get()}}'  # @doubt"),
    "container": (
        "release",
        f"{A}seen = []\nseen.append(a«|.get()»)\na.get()\n"
        f"{BIG}if not host[0]: print(seen)  # @doubt",
    ),
    "returned with another": (
        "release",
        f"def load():\n    {A}    return a, cla.to_device(queue, host)\n"
        f"a, h = load()\na.get()\n{BIG}"
        "if not host[0]: print(«a|h»)  # @doubt",
    ),
    "container with two names": (
        "release",
        f"{A}rows = []\nsame = «rows|[]»\nsame.append(a)\na.get()\n{BIG}"
        "if not host[0]: print(rows)  # @doubt",
    ),
    "may be the caller's own": (
        "release",
        "def load(given):\n    «if given is None: return host|»\n"
        "    return cla.to_device(queue, given)  # @doubt\n"
        f"a = load(host)\na.get()\n{BIG}",
    ),
    "one of two": (
        "release",
        f"a = cla.to_device(queue, host)« if host[0] else host|»  # @doubt\na.get()\n{BIG}",
    ),
    "kept by a decorator": (
        "release",
        "import functools\n@«functools.cache|staticmethod»  # @doubt\n"
        "def load(): return cla.to_device(queue, host)\n"
        f"a = load()\na.get()\n{BIG}if not host[0]: load().get()",
    ),
    "captured by a pattern": (
        "release",
        f"{A}a.get()\nmatch «a|host», 1:  # @doubt\n    case dump, 1:\n        pass\n"
        f"{BIG}if not host[0]: dump.get()",
    ),
    "by name": ("release", f"{A}a.get()\n{BIG}if not host[0]: «globals()|{{}}»['a']  # @doubt"),
    "argument set earlier": (
        "release",
        f"{A}if not host[0]: kernel.set_args(a.data)\na.get()\n{BIG}if not host[0]:\n"
        "    «pass|kernel.set_args(big.data)»\n"
        "    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)  # @doubt",
    ),
    "reads a file": (
        "make",
        "import io\nfile = io.BytesIO(bytes(MIB))\n"
        "a = cla.to_device(queue, np.frombuffer(«file.read()|bytes(MIB)», np.uint8))  # @doubt\n"
        f"{BIG}"
        "del big\na.get()",
    ),
    "draws numbers": (
        "remove",
        f"a = cla.to_device(queue, np.«random.rand|ones»(MIB))  # @doubt\n{BIG}",
    ),
    "is a template": (
        "remove",
        f"a = cla.empty(queue, MIB, np.uint8)\n"
        f"b = cla.empty_like(«a|cla.empty(queue, 1, np.uint8)»)  # @doubt\n{BIG}",
    ),
    "source of an upload": (
        "make",
        f"head = host«[:8]|.copy()»\n{A}{BIG}del big\nif not host[0]: head[0] = 2  # @doubt\n"
        "a.get()",
    ),
    "merged into a dict": (
        "release",
        f"{A}parts = {{}}\nparts |= {{1: «a|host»}}\na.get()\n{BIG}"
        "if not host[0]: print(parts)  # @doubt",
    ),
    "given to a generator": (
        "release",
        f"def load(given):\n    «yield|return» given.get()  # @doubt\n{A}rows = load(a)\na.get()\n"
        f"{BIG}if not host[0]: list(rows)",
    ),
    "uses up an iterator": (
        "make",
        "sizes = iter([MIB])\na = cla.empty(queue, (*«sizes|[MIB]»,), np.uint8)  # @doubt\n"
        f"{BIG}del big\na.get()",
    ),
    "in a sum of lists": (
        "release",
        f"{A}parts = sum([[«a|host»]], [])\na.get()\n{BIG}if not host[0]: print(parts)  # @doubt",
    ),
    "released after a raise": (
        "make",
        "«try|if True»:\n"
        + textwrap.indent(f"{A}{BIG}del big\nif not host[0]: raise ValueError\na.get()\n", "    ")
        + "«finally|if True»:\n    a.base_data.release()  # @doubt",
    ),
    "chosen by a key": (
        "release",
        f"{A}longest = max(«a|host», host[:1], key=len)\na.get()\n{BIG}"
        "if not host[0]: print(longest)  # @doubt",
    ),
} | {
    change: ("make", f"other = host.copy()\n{A}{BIG}del big\n{change}  # @doubt\na.get()")
    for change in (
        "np.multiply(host, 2, «host|other»)",
        "np.add.at(«host|other», [0], 1)",
        "np.nan_to_num(host«, copy=False|»)",
        "np.array_split(«host|other», 2)[0][:] = 2",
        "part = host.astype(np.float32«, copy=False|»); part[0] = 2",
        "cla.to_device(queue, other).get(queue, «host|other»)",
    )
}


def test_pyopencl(harness):
    paths, lines = [], []
    for number, (_, text) in enumerate(PYTHON_CASES.values()):
        for side, variant in enumerate(variants(text)):
            # All are read as one program, so each has its own members and globals.
            own = re.sub(
                r"\b(a|Model|fit|error|dump|load|kernel)\b", rf"\1_{number}_{side}", variant
            )
            paths.append(harness.write(f"case{number}_{side}.py", PYTHON_PRELUDE + own + "\n"))
        lines.append(harness.lines["doubt"])
    reports = iter(profile_in_forks(harness, paths))
    for number, (case, (action, _)) in enumerate(PYTHON_CASES.items()):
        name = f"{'self.' * (case == 'attribute')}a_{number}"
        risky, safe = (edit_of(next(reports), action, f"{name}_{side}") for side in (0, 1))
        assert_doubted(risky, lines[number])
        assert safe["safety"] == "safe", (case, safe["advice"])


def test_a_function_of_an_imported_file_that_never_ran_is_read_too(harness):
    harness.write("extras.py", "def report(run):\n    print(run.weights.get())  # @doubt")
    text = f"""import types, extras
run = types.SimpleNamespace()
run.weights = cla.to_device(queue, host)
run.bias = cla.to_device(queue, host)
run.weights.get(), run.bias.get()
{BIG}if not host[0]: extras.report(run)"""
    report = harness.profile(sys.executable, harness.write("program.py", PYTHON_PRELUDE + text))
    assert "extras.py:2," in edit_of(report, "release", "run.weights")["advice"]
    assert [finding["name"] for finding in report.planned] == ["run.bias"]


def test_a_member_is_also_reached_through_its_owner(harness):
    report = harness.pyopencl(f"""import types
shown, run = types.SimpleNamespace(), types.SimpleNamespace()
shown.weights = cla.to_device(queue, host)
run.bias = cla.to_device(queue, host)
shown.weights.get(), run.bias.get()
run.asked = cla.to_device(queue, host)
run.plain = cla.to_device(queue, host)
{BIG}del big
if not host[0]: print(shown)  # @shown
if not host[0]: print(hasattr(run, "asked"), hasattr(run, "bias"))  # @asked
run.asked.get(), run.plain.get()""")
    assert_doubted(edit_of(report, "release", "shown.weights"), report.lines["shown"])
    assert_doubted(edit_of(report, "make", "run.asked"), report.lines["asked"])
    assert sorted(finding["name"] for finding in report.planned) == ["run.bias", "run.plain"]
