"""What the OpenCL probe records, against arithmetic and the driver's own figures."""

from pathlib import Path

import pytest

from support.cuda_fixtures import vendor_file
from support.harness import KIB, MIB, PROGRAMS, pocl_only


def test_the_peak_is_that_of_the_drivers_destructor_callbacks(harness):
    before = """
        static _Atomic long alive, peak;
        static void gone(cl_mem buffer, void *size) { alive -= (long)size; }
        static cl_mem counted(long size) {
            cl_mem buffer = make(size);
            OK(clSetMemObjectDestructorCallback(buffer, gone, (void *)size));
            alive += size;
            peak = alive > peak ? alive : peak;
            return buffer;
        }
    """
    body = """
        cl_mem parent = counted(4 * MIB);
        cl_buffer_region region = {MIB, MIB};
        cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
        release(parent);
        cl_mem kept = counted(2 * MIB);
        OK(clRetainMemObject(kept));
        release(kept);
        release(counted(MIB));
        release(part);
        release(counted(3 * MIB));
        release(kept);
        printf("%ld %ld", peak, alive);
    """
    report = harness.c(body, before=before)
    assert report.result.stdout == f"{7 * MIB} 0"
    assert report.space["peak_bytes"] == 7 * MIB
    assert harness.report(report.folder, "--at", "exit").space["at_bytes"] == 0


def test_a_sub_buffers_bytes_are_placed_within_its_parent(harness):
    body = """
        cl_mem parent = make(4 * MIB);
        cl_buffer_region region = {{MIB, MIB}};
        cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
        upload(parent, {}, KIB);
        look(part);
        fill(parent, 0, 4 * MIB);
        download(parent, 0, 4 * MIB);
        release(part), release(parent);
    """
    assert harness.c(body.format("MIB")).all("dead_write") == []
    assert harness.c(body.format("0")).one("dead_write")["bytes"] == KIB


def test_images_count_their_pixels_and_a_view_of_a_buffer_counts_nothing(harness):
    report = harness.c("""
        cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
        cl_image_desc flat = {CL_MEM_OBJECT_IMAGE2D, 256, 128};
        cl_mem image = clCreateImage(context, 0, &format, &flat, NULL, NULL);
        cl_mem cube = clCreateImage3D(context, 0, &format, 16, 16, 16, 0, 0, NULL, NULL);
        cl_mem buffer = make(MIB);
        cl_image_desc row = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 1024, .buffer = buffer};
        cl_mem view = clCreateImage(context, 0, &format, &row, NULL, NULL);
        EXPECT(image && cube && view);
        size_t zero[3] = {0, 0, 0}, small[3] = {16, 8, 1}, large[3] = {32, 32, 1};
        OK(clEnqueueFillImage(queue, image, host, zero, small, 0, 0, 0)); // @dead
        OK(clEnqueueWriteImage(queue, image, 1, zero, large, 0, 0, host, 0, 0, 0)); // @write
        OK(clEnqueueCopyImage(queue, image, cube, zero, zero, small, 0, 0, 0));
        OK(clEnqueueCopyImageToBuffer(queue, cube, buffer, zero, small, 0, 0, 0, 0));
        OK(clEnqueueCopyBufferToImage(queue, buffer, cube, 0, zero, small, 0, 0, 0));
        OK(clEnqueueReadImage(queue, cube, 1, zero, small, 0, 0, host, 0, 0, 0)); // @read
        release(image), release(cube), release(view), release(buffer);
    """)
    assert report.space["peak_bytes"] == 256 * 128 * 4 + 16**3 * 4 + MIB
    dead = report.one("dead_write")
    assert (dead["change_at"]["line"], dead["bytes"]) == (report.lines["dead"], 16 * 8 * 4)
    assert report.line("write")["transfer_bytes"] == 32 * 32 * 4
    assert report.line("read")["transfer_bytes"] == 16 * 8 * 4
    assert report.all("unused_allocation") == report.all("memory_leak") == []


def test_rect_transfers_count_their_rows(harness):
    report = harness.c("""
        cl_mem a = make(MIB), b = make(MIB);
        size_t zero[3] = {0, 0, 0}, box[3] = {100, 10, 3};
        OK(clEnqueueWriteBufferRect(queue, a, 1, zero, zero, box, KIB, 16 * KIB, 0, 0, host, 0, 0, 0)); // @up
        OK(clEnqueueCopyBufferRect(queue, a, b, zero, zero, box, KIB, 16 * KIB, 0, 0, 0, 0, 0));
        OK(clEnqueueReadBufferRect(queue, b, 1, zero, zero, box, 0, 0, 0, 0, host, 0, 0, 0)); // @down
        fill(a, 0, MIB), fill(b, 0, MIB);
        add(a, b, b), finish();
        release(a), release(b);
    """)  # noqa: E501
    assert report.line("up")["transfer_bytes"] == report.line("down")["transfer_bytes"] == 3000
    assert report["findings"] == []


def test_svm_is_found_from_inner_pointers_and_always_waits_before_it_is_freed(harness):
    report = harness.c("""
        char *first = clSVMAlloc(context, CL_MEM_READ_WRITE, MIB, 0);
        OK(clEnqueueSVMMemFill(queue, first, host, 4, MIB, 0, NULL, NULL));
        OK(clSetKernelArgSVMPointer(touch_kernel, 0, first + KIB));
        enqueue(queue, touch_kernel); // @last
        char *second = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * MIB, 0);
        OK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, second + KIB, KIB, 0, 0, 0)); // @down
        OK(clEnqueueSVMFree(queue, 1, (void **)&second, NULL, NULL, 0, NULL, NULL));
        finish();
        clSVMFree(context, first);
    """)
    (finding,) = report["findings"]
    assert (finding["name"], finding["change_at"]["line"]) == ("first", report.lines["last"])
    assert finding["edit"]["wait_for"]
    assert (report.space["peak_bytes"], report.space["planned_peak_bytes"]) == (3 * MIB, 2 * MIB)
    assert report.line("down")["transfer_bytes"] == KIB


def test_a_copy_of_host_memory_is_an_upload(harness):
    report = harness.c("""
        cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, MIB, host, NULL); // @made
        upload(a, 0, MIB);
        download(a, 0, 4);
        release(a);
    """)
    assert report.line("made")["transfer_bytes"] == MIB
    assert "without initialising" in report.one("dead_write")["advice"]


@pytest.mark.parametrize(("use", "evidence"), [("look", "declared"), ("touch", "possible")])
def test_const_tells_a_read_from_a_possible_write(harness, use, evidence):
    report = harness.c(f"""
        cl_mem a = make(MIB);
        {use}(a);
        cl_mem b = make(KIB);
        download(b, 0, 4);
        release(a), release(b);
    """)
    assert report.one("late_deallocation")["evidence"] == evidence


def test_a_cloned_kernel_keeps_its_arguments(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        OK(clSetKernelArg(touch_kernel, 0, sizeof a, &a));
        cl_kernel clone = clCloneKernel(touch_kernel, NULL);
        OK(clReleaseKernel(touch_kernel));
        enqueue(queue, clone);
        finish();
        release(a);
    """)
    assert report["findings"] == report["notes"] == []


def test_each_device_is_a_space_and_a_shared_contexts_buffer_lies_where_it_is_used(harness):
    body = """
        cl_context second = clCreateContext(NULL, 1, devices + 1, NULL, NULL, NULL);
        cl_context both = clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
        cl_command_queue on_second = clCreateCommandQueue(both, devices[1], 0, NULL);
        cl_mem a = make(MIB);
        cl_mem b = clCreateBuffer(second, 0, 2 * MIB, NULL, NULL);
        cl_mem c = clCreateBuffer(both, 0, 4 * MIB, NULL, NULL);
        OK(clEnqueueReadBuffer(on_second, c, CL_TRUE, 0, 4, host, 0, NULL, NULL));
        release(a), release(b), release(c);
    """
    report = harness.c(body, env={"POCL_DEVICES": "pthread pthread"})
    peaks = {name: space["peak_bytes"] for name, space in report.spaces.items()}
    assert peaks == {"opencl:0": MIB, "opencl:1": 6 * MIB}


@pytest.mark.parametrize(
    ("wait", "peak"),
    [
        ("OK(clWaitForEvents(1, &second));", 3),
        ("OK(clWaitForEvents(1, &first));", 2),
        (
            "clEnqueueBarrier(loose); OK(clEnqueueReadBuffer(loose, k, 1, 0, 4, host, 0, 0, 0));",
            2,
        ),
        ("OK(clEnqueueReadBuffer(loose, k, 1, 0, 4, host, 1, &second, NULL));", 3),
        ("OK(clEnqueueReadBuffer(loose, k, 1, 0, 4, host, 1, &first, &first));", 2),
        ("for (cl_int s = 1; s;) clGetEventInfo(first, 0x11D3, sizeof s, &s, NULL);", 2),
        ("OK(clSetEventCallback(first, CL_COMPLETE, told, NULL)); while (!heard) {}", 2),
    ],
    ids=["other", "own", "barrier", "other's follower", "own follower", "polling", "callback"],
)
def test_an_out_of_order_queue_is_ordered_only_by_events_and_barriers(harness, wait, peak):
    before = (
        "static _Atomic int heard;\nstatic void told(cl_event e, cl_int s, void *p) { heard = 1; }"
    )
    body = f"""
        cl_command_queue loose =
            clCreateCommandQueue(context, devices[0], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
        cl_event first, second;
        cl_mem k = make(KIB), a = make(MIB);
        OK(clEnqueueFillBuffer(loose, a, host, 4, 0, KIB, 0, NULL, &first));
        OK(clEnqueueFillBuffer(loose, k, host, 4, 0, KIB, 0, NULL, &second));
        OK(clFlush(loose));
        release(a);
        {wait}
        release(make(2 * MIB));
        OK(clFinish(loose));
    """
    assert harness.c(body, before=before).space["peak_bytes"] == peak * MIB + KIB


def test_threads_are_all_recorded(harness):
    before = """
        static pthread_barrier_t all;
        static void *work(void *unused) {
            cl_command_queue own = clCreateCommandQueue(context, devices[0], 0, NULL);
            cl_mem a = make(MIB);
            pthread_barrier_wait(&all);
            for (int i = 0, word; i < 500; i++)
                OK(clEnqueueReadBuffer(own, a, CL_TRUE, 0, 4, &word, 0, NULL, NULL)); // @read
            release(a);
            return NULL;
        }
    """
    body = """
        pthread_t threads[16];
        pthread_barrier_init(&all, NULL, 16);
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < 16; i++)
                pthread_create(&threads[i], NULL, work, NULL);
            for (int i = 0; i < 16; i++)
                pthread_join(threads[i], NULL);
        }
    """
    report = harness.c(body, before=before)
    (row,) = report.space["at_peak"]
    assert (row["bytes"], row["count"]) == (16 * MIB, 16)
    assert report.line("read")["transfer_bytes"] == 2 * 16 * 500 * 4
    assert report["findings"] == []


def test_device_time_is_the_drivers_own_and_a_wait_names_what_it_waited_for(harness):
    report = harness.c("""
        cl_command_queue timed =
            clCreateCommandQueue(context, devices[0], CL_QUEUE_PROFILING_ENABLE, NULL);
        cl_mem a = make(128 * MIB);
        cl_event events[5];
        size_t all = 32 * MIB; // Enough for the wait to be among the first screen's lines.
        OK(clSetKernelArg(touch_kernel, 0, sizeof a, &a));
        for (int i = 0; i < 5; i++)
            OK(clEnqueueNDRangeKernel(timed, touch_kernel, 1, 0, &all, 0, 0, 0, events + i)); // @go
        OK(clFinish(timed)); // @wait
        cl_ulong total = 0, from, to;
        for (int i = 0; i < 5; i++, total += to - from) {
            OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, 8, &from, NULL));
            OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, 8, &to, NULL));
        }
        printf("%lu", total);
        release(a);
    """)
    launch, wait = report.line("go"), report.line("wait")
    assert round(launch["device_s"] * 1e9) == int(report.result.stdout)
    assert (launch["kernels"], launch["operations"]) == (["touch"], 5)
    assert [place["line"] for place in wait["waits_for"]] == [report.lines["go"]]
    assert wait["wait_s"] > 0 == wait["device_s"]
    assert f"waits for kernels from :{report.lines['go']}" in report.result.stderr


def test_the_program_cannot_tell_that_profiling_was_turned_on(harness):
    program = harness.build("""
        cl_queue_properties asked[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
        cl_command_queue queues[] = {queue,
            clCreateCommandQueueWithProperties(context, devices[0], NULL, NULL),
            clCreateCommandQueueWithProperties(context, devices[0], asked, NULL)};
        cl_mem a = make(MIB);
        for (int i = 0; i < 3; i++) {
            cl_ulong value = 0, list[8] = {0};
            size_t size = 99;
            cl_event event;
            OK(clGetCommandQueueInfo(queues[i], CL_QUEUE_PROPERTIES, sizeof value, &value, NULL));
            int status = clGetCommandQueueInfo(queues[i], CL_QUEUE_PROPERTIES_ARRAY, 64, list, &size);
            printf("%lu %d %zu %lu %lu\\n", value, status, size, list[0], list[1]);
            errno = 1234;
            OK(clEnqueueReadBuffer(queues[i], a, CL_TRUE, 0, MIB, host, 0, NULL, &event)); // @read
            printf("%d\\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &value, NULL));
        }
        printf("%d %d\\n", clReleaseMemObject(NULL), clEnqueueReadBuffer(queue, a, 1, MIB, 4, host, 0, 0, 0));
        printf("%d\\n", clEnqueueReadBufferRect(queue, a, 1, 0, 0, 0, 0, 0, 0, 0, host, 0, 0, 0));
        printf("%p next descriptor %d\\n", dlsym(RTLD_DEFAULT, "pl_enter"), dup(0));
        release(a);
    """, before="#include <dlfcn.h>\n#include <errno.h>")  # noqa: E501  # fmt: skip
    report = harness.profile(program)
    assert report.result.stdout == harness.execute(program).stdout
    assert report.line("read")["device_s"] > 0


COUNTED = """
    cl_mem a = make(MIB);
    cl_mem spare = make(2 * MIB);
    for (int i = 0; i < 3; i++)
        OK(clEnqueueReadBuffer(queue, a, CL_TRUE, 0, KIB, host, 0, NULL, NULL)); // @read
    release(a);
    release(spare);
"""


def assert_counted_once(report):
    assert report.space["peak_bytes"] == 3 * MIB
    assert report.line("read")["transfer_bytes"] == 3 * KIB
    assert report.one("unused_allocation")["name"] == "spare"


@pytest.mark.parametrize(
    "wrapper", [(), ("env", "-u", "OPENCL_LAYERS"), ("env", "-u", "LD_PRELOAD")]
)
def test_either_route_alone_or_both_count_each_call_once(harness, wrapper):
    assert_counted_once(harness.profile(*wrapper, harness.build(COUNTED)))


def test_a_library_without_layers_or_symbol_versions_is_interposed(harness):
    library = harness.folder / "libOpenCL-plain.so"
    source = PROGRAMS / "plain_loader.c"
    assert harness.execute("cc", "-shared", "-fPIC", source, "-o", library).returncode == 0
    assert_counted_once(harness.profile(harness.build(COUNTED, libraries=[library])))


def test_nvidias_loader_which_has_no_layers_is_interposed(harness):
    loader = vendor_file("opencl", "libOpenCL.so.1")
    assert b"OPENCL_LAYERS" not in loader.read_bytes()
    (icd,) = pocl_only().values()
    harness.write("vendors/pocl.icd", Path(icd).read_text())
    env = {
        "LD_LIBRARY_PATH": str(loader.parent),
        "OCL_ICD_VENDORS": f"{harness.folder}/vendors/",
    }
    program = harness.build(COUNTED, libraries=[loader])
    assert str(loader) in harness.execute("ldd", program, env=env).stdout
    assert_counted_once(harness.profile(program, env=env))


def test_pyopencls_private_loader_is_interposed_without_the_layer(harness):
    harness.pyopencl("a = cla.to_device(queue, host)\nprint(a.get().sum())")
    python = harness.report(harness.folder / "run1")["command"]
    report = harness.profile("env", "-u", "OPENCL_LAYERS", *python)
    assert report.space["peak_bytes"] == MIB


def test_a_program_without_opencl_does_not_find_any(harness):
    source = harness.write(
        "program.c",
        """
        #include <dlfcn.h>
        extern void clFinish(void) __attribute__((weak));
        int main(void) { return clFinish || dlsym(RTLD_DEFAULT, "clCreateBuffer"); }
        """,
    )
    assert harness.profile(harness.compile(source, "-D_GNU_SOURCE", libraries=())).spaces == {}


def test_a_command_that_only_a_callback_waits_for_has_its_time(harness):
    before = (
        "static _Atomic int heard;\nstatic void told(cl_event e, cl_int s, void *p) { heard = 1; }"
    )
    body = """
        cl_mem a = make(MIB);
        cl_event event;
        OK(clEnqueueFillBuffer(queue, a, host, 4, 0, MIB, 0, NULL, &event)); // @fill
        OK(clSetEventCallback(event, CL_COMPLETE, told, NULL));
        OK(clFlush(queue));
        while (!heard) {}
    """
    assert harness.c(body, before=before).line("fill")["device_s"] > 0
