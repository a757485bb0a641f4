"""Libraries that were written elsewhere give the same results, charged to the user's lines."""

import sys

from support.harness import MIB


def test_clblast(harness):
    before = """
        #include <clblast_c.h>
        enum { N = 256, BYTES = N * N * sizeof(float) };
        static cl_mem matrix(float value) {
            for (int i = 0; i < N * N; i++)
                ((float *)host)[i] = value;
            return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
        }
    """
    body = """
        cl_mem x = matrix(2);
        cl_mem y = matrix(3);
        cl_mem z = matrix(1);
        cl_mem sum = make(sizeof(float));
        OK(CLBlastSaxpy(N * N, 2, x, 0, 1, y, 0, 1, &queue, NULL)); // @axpy
        OK(CLBlastSdot(N * N, sum, 0, y, 0, 1, z, 0, 1, &queue, NULL)); // @dot
        download(sum, 0, sizeof(float));
        printf("%.0f", *(float *)host);
        release(x), release(y), release(z), release(sum);
    """
    report = harness.c(body, before=before, libraries=["-lclblast", "-lOpenCL"])
    assert report.result.stdout == str(256 * 256 * (2 * 2 + 3))
    assert report.line("axpy")["kernels"][0].startswith("Xaxpy")
    assert report.line("dot")["kernels"] == ["Xdot", "XdotEpilogue"]
    scratch = report.space["peak_bytes"] - 3 * 256 * 256 * 4 - 4
    assert 0 < scratch < 4096
    assert {finding["name"] for finding in report.planned} >= {"x", "z"}
    assert report.space["planned_peak_bytes"] == 2 * 256 * 256 * 4 + 4 + scratch


def test_pyopencls_sort_and_scan(harness):
    report = harness.pyopencl("""
        from pyopencl.algorithm import RadixSort
        from pyopencl.scan import InclusiveScanKernel

        values = np.random.default_rng(1).integers(0, 256, MIB // 4).astype(np.int32)
        sort = RadixSort(queue.context, "int *x", key_expr="x[i]", sort_arg_names=["x"])
        scan = InclusiveScanKernel(queue.context, np.int32, "a + b", neutral="0")
        keys = cla.to_device(queue, values)
        (ordered,), _ = sort(keys, key_bits=8, queue=queue) # @sort
        scan(ordered, queue=queue) # @scan
        print(np.array_equal(ordered.get(), np.cumsum(np.sort(values))))
    """)
    assert report.result.stdout == "True\n"
    assert report.result.stdout == harness.execute(sys.executable, "program.py").stdout
    assert report.line("sort")["device_s"] > 0
    assert report.line("scan")["device_s"] > 0
    assert report.space["peak_bytes"] >= 3 * MIB
    on_device = [row for row in report["lines"] if row["operations"]]
    places = [row["file"] for row in report.space["at_peak"] + on_device]
    assert set(places) == {str(harness.folder / "program.py")}
    assert report.one("late_deallocation", "keys")["change_at"]["line"] == report.lines["sort"]
