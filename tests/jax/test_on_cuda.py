"""JAX's CPU back end, named as if it were a GPU, beside the stand-ins for CUDA."""

from support.cuda_fixtures import CudaHarness

# Like XLA's plugin, it hands work to the device from a thread of its own.
PLUGIN = """
    #include "device.h"
    static cl_mem data;
    static void *work(void *what) {
        use_device(0);
        if (!strcmp(what, "upload"))
            OK(cuMemcpyHtoDAsync(data, host, KIB, 0));
        else if (!strcmp(what, "download"))
            OK(cuMemcpyDtoHAsync(host, data, 2 * KIB, 0));
        else
            run_for(700, 0, touch_kernel, (void *[]){&data});
        finish();
        return NULL;
    }
    void begin(void) { start(), data = make(MIB); }
    void in_own_thread(char *what) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, what);
        pthread_join(thread, NULL);
    }
"""


def test_what_xlas_threads_hand_to_a_gpu_goes_to_the_line_that_asked(harness, stand_ins):
    cuda = CudaHarness(harness.folder, stand_ins)
    plugin = cuda.compile(harness.write("xla_cuda_plugin.c", PLUGIN), "-shared")
    plugin.rename(plugin.with_suffix(".so"))
    body = """
        import ctypes
        plugin = ctypes.CDLL("./xla_cuda_plugin.so")
        plugin.begin()
        type(jax.devices()[0].client)._raw_platform = "cuda"

        @jax.jit
        def heavy(a):
            return jax.lax.fori_loop(0, 12, lambda _, b: jnp.tanh(b @ b), a)

        a = mib(4)
        heavy(a).block_until_ready()
        b = jax.device_put(np.ones(8, np.float32))  # @put
        plugin.in_own_thread(b"upload")
        result = heavy(a)  # @call
        jax.device_put(np.ones(8, np.float32))
        plugin.in_own_thread(b"launch")
        print(np.asarray(result)[0, 0])  # @print
        plugin.in_own_thread(b"download")
    """
    report = harness.jax(body, env={"LD_LIBRARY_PATH": cuda.environment["LD_LIBRARY_PATH"]})
    assert "jax:cuda:0" in report.spaces
    assert report.line("call")["device_s"] == 700e-6
    assert [report.line(mark)["transfer_bytes"] for mark in ("put", "print")] == [1024, 2048]
    assert [place["line"] for place in report.line("print")["waits_for"]] == [report.lines["call"]]
