"""Launches, copies, fills, streams and waits."""

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from support.harness import KIB, MIB

PER_THREAD = ("-g", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")

USES = """
    cl_mem used = make(MIB);
    cl_mem spare = make(MIB);
    struct {{ int tag; cl_mem data; size_t count; }} view = {{1, used + 40, 7}};
    size_t size = sizeof view;
    {} // @launch
    finish();
    release(used), release(spare);
"""
LAUNCHES = {
    "struct": 'run_for(5, 0, kernel_named("mixed"), (void *[]){&(int){1}, &view});',
    "kernel handle": 'CUkernel k; OK(cuLibraryGetKernel(&k, (CUlibrary)module, "touch"));'
    "run_for(5, 0, (CUfunction)k, (void *[]){&used});",
    "packed": "OK(cuLaunchKernel(touch_kernel, 5, 1, 1, 1, 1, 1, 0, 0, NULL, (void *[]){"
    "CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &view, NULL}));",
    "configured": "OK(cuLaunchKernelEx(&(CUlaunchConfig){5}, touch_kernel, (void *[]){&used}, 0));",
    "cooperative": "OK(cuLaunchCooperativeKernel(touch_kernel, 5, 1, 1, 1, 1, 1, 0, 0,"
    "(void *[]){&used}));",
}


@pytest.mark.parametrize("form", LAUNCHES)
def test_a_launch_uses_what_its_arguments_point_into(harness, form):
    report = harness.c(USES.format(LAUNCHES[form]), *PER_THREAD if form == "configured" else ["-g"])
    (finding,) = report["findings"]
    assert (finding["pattern"], finding["name"]) == ("unused_allocation", "spare")
    assert finding["evidence"] == "possible"
    assert "rests on scanned arguments" in finding["advice"]
    assert sum(row["device_s"] for row in report["lines"]) == pytest.approx(5e-6)


@pytest.mark.parametrize(
    ("launch", "env"),
    [
        ('run_for(5, 0, kernel_named("bare"), NULL);', {}),
        ("OK(cuLaunchGrid(touch_kernel, 1, 1));", {}),
        ("touch(used);", {"STAND_IN_DRIVER": "12020"}),
        ("touch(used);", {"PEAKLINE_CUDA": "no-queries"}),
    ],
)
def test_a_launch_whose_arguments_cannot_be_read_may_use_everything(harness, launch, env):
    report = harness.c(USES.format(launch), env=env)
    assert report["findings"] == []
    assert "taken to use every object" in report.notes


def test_a_handle_that_comes_again_after_an_unload_is_described_anew(harness):
    report = harness.c("""
        cl_mem a = make(MIB), b = make(MIB);
        OK(cuModuleLoadData(&module, ".entry again(.param .u64 a, .param .u64 b)"));
        run_for(1, 0, kernel_named("again"), (void *[]){&a, &b});
        OK(cuModuleUnload(module));
        OK(cuModuleLoadData(&module, ".entry again(.param .u64 a)"));
        run_for(1, 0, kernel_named("again"), (void *[]){&a, (void *)8});
        finish();
        release(a), release(b);
    """)
    assert sum(row["operations"] for row in report["lines"]) == 2


def test_after_a_failed_launch_nothing_is_called_unused(harness):
    failing = "EXPECT(cuLaunchKernel(touch_kernel, 0, 1, 1, 1, 1, 1, 0, 0, (void *[]){&used}, 0));"
    report = harness.c(USES.format(failing))
    assert report.all("unused_allocation") == []
    assert "Some commands failed" in report.notes


def box(kind, x=""):
    return (
        f"&(CUDA_MEMCPY{kind}){{.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = b,"
        ".srcPitch = 16, .dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = a, .dstPitch = 64,"
        f".dstXInBytes = 8, .dstY = 1, .WidthInBytes = 16, .Height = 2, {x}}}"
    )


DEEP = ".dstHeight = 4, .srcHeight = 2, .dstZ = 1, .Depth = 2"
POINTER = "{{CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {{{}}}}}"
# Each writes this many bytes into the first 1024 of `a`, of which so many lie in the first 128.
WRITES = {
    "cuMemcpy(a + 100, b, 50)": (50, 28),
    "cuMemcpyAsync(a + 100, b, 51, 0)": (51, 28),
    "cuMemcpyHtoD(a + 100, host, 52)": (52, 28),
    "cuMemcpyHtoDAsync(a + 100, host, 53, 0)": (53, 28),
    "cuMemcpyDtoD(a + 100, b, 54)": (54, 28),
    "cuMemcpyDtoDAsync(a + 100, b, 55, 0)": (55, 28),
    "cuMemcpyPeer(a + 100, context, b, context, 56)": (56, 28),
    "cuMemcpyPeerAsync(a + 100, context, b, context, 57, 0)": (57, 28),
    "cuMemcpyAtoD(a + 100, array, 4, 60)": (60, 28),
    f"cuMemcpy2D({box('2D')})": (32, 16),
    f"cuMemcpy2DUnaligned({box('2D')})": (32, 16),
    f"cuMemcpy2DAsync({box('2D')}, 0)": (32, 16),
    f"cuMemcpy3D({box('3D', DEEP)})": (64, 0),
    f"cuMemcpy3DAsync({box('3D', '.Depth = 1')}, 0)": (32, 16),
    f"cuMemcpy3DPeer({box('3D_PEER', DEEP)})": (64, 0),
    f"cuMemcpy3DPeerAsync({box('3D_PEER', '.Depth = 1')}, 0)": (32, 16),
    "cuMemcpyBatchAsync((cl_mem[]){a, a + 125}, (cl_mem[]){b, b},"
    "(size_t[]){5, 6}, 2, 0, 0, 0, 0)": (11, 8),
    f"cuMemcpy3DBatchAsync(1, &(CUDA_MEMCPY3D_BATCH_OP){{{POINTER.format('b')},"
    f"{POINTER.format('a, 100')}, {{10, 3, 1}}}}, 0, 0)": (30, 20),
    "cuMemcpyWithAttributesAsync(a + 100, b, 58, NULL, 0)": (58, 28),
    "cuMemsetD8(a + 120, 0, 9)": (9, 8),
    "cuMemsetD16(a + 120, 0, 9)": (18, 8),
    "cuMemsetD32(a + 120, 0, 9)": (36, 8),
    "cuMemsetD8Async(a + 120, 0, 10, 0)": (10, 8),
    "cuMemsetD16Async(a + 120, 0, 10, 0)": (20, 8),
    "cuMemsetD32Async(a + 120, 0, 10, 0)": (40, 8),
    "cuMemsetD2D8(a, 100, 0, 3, 5)": (15, 6),
    "cuMemsetD2D16(a, 100, 0, 3, 5)": (30, 12),
    "cuMemsetD2D32(a, 100, 0, 3, 5)": (60, 24),
    "cuMemsetD2D8Async(a, 100, 0, 4, 5, 0)": (20, 8),
    "cuMemsetD2D16Async(a, 100, 0, 4, 5, 0)": (40, 16),
    "cuMemsetD2D32Async(a, 100, 0, 4, 5, 0)": (80, 32),
}
NEW_ARRAY = "OK(cuArrayCreate(&{}, &(CUDA_ARRAY_DESCRIPTOR){{256, 0, CU_AD_FORMAT_FLOAT, 1}}));\n"


@pytest.mark.parametrize("flags", [["-g"], PER_THREAD], ids=["legacy", "per thread"])
def test_every_copy_and_fill_has_its_range(harness, flags):
    """What a write leaves dead shows its size, and what a shorter overwrite kills shows where."""
    body = "cl_mem a, b = make(KIB);\nCUarray array;\n" + NEW_ARRAY.format("array")
    expected = {}
    for i, (call, sizes) in enumerate(WRITES.items()):
        for cover, dead in zip((KIB, 128), sizes, strict=True):
            body += f"a = make(KIB);\nOK({call}); // @w{i}_{cover}\n"
            body += f"OK(cuMemsetD8(a, 0, {cover}));\ntouch(a);\nrelease(a);\n"
            expected[f"w{i}_{cover}"] = dead
    report = harness.c(body, *flags)
    found = {f["change_at"]["line"]: f["bytes"] for f in report.all("dead_write")}
    assert found == {report.lines[mark]: dead for mark, dead in expected.items() if dead}
    assert all(report.line(mark)["device_s"] == pytest.approx(100e-6) for mark in expected)


def test_copies_with_arrays_have_their_ranges_and_directions(harness):
    report = harness.c(f"""
        CUarray a, b;
        {NEW_ARRAY.format("a").strip()}
        {NEW_ARRAY.format("b").strip()}
        cl_mem linear = make(KIB);
        OK(cuMemcpyHtoA(a, 0, host, 40)); // @up
        OK(cuMemcpyHtoAAsync(a, 32, host, 100, 0)); // @async
        OK(cuMemcpyDtoA(a, 120, linear, 80));
        OK(cuMemcpyAtoA(b, 0, a, 0, 200));
        OK(cuMemcpyAtoH(host, b, 0, 12)); // @down
        OK(cuMemcpyAtoHAsync(host, b, 12, 16, 0)); // @later
    """)
    dead = {f["change_at"]["line"]: f["bytes"] for f in report.all("dead_write")}
    assert dead == {report.lines["up"]: 8, report.lines["async"]: 12}
    moved = [report.line(mark)["transfer_bytes"] for mark in ("up", "async", "down", "later")]
    assert moved == [40, 100, 12, 16]


ORDER = """
    CUstream first = {first}, second = {second};
    cl_mem a = make(MIB);
    OK(cuMemsetD8Async(a, 0, MIB, first));
    {between}
    OK(cuMemsetD8Async(a, 1, MIB, second));
    OK(cuCtxSynchronize());
    download(a, 0, MIB);
    release(a);
"""
FREE, BLOCKING = "new_stream(CU_STREAM_NON_BLOCKING)", "new_stream(0)"


@pytest.mark.parametrize(
    ("first", "between", "second", "ordered"),
    [
        (FREE, "", FREE, False),
        (BLOCKING, "", BLOCKING, False),
        (FREE, "", "NULL", False),
        ("NULL", "", FREE, False),
        (BLOCKING, "", "NULL", True),
        (BLOCKING, "OK(cuStreamDestroy(first));", "NULL", True),
        ("NULL", "", BLOCKING, True),
        ("CU_STREAM_PER_THREAD", "", "CU_STREAM_LEGACY", True),
        ("CU_STREAM_PER_THREAD", "", BLOCKING, False),
        (FREE, "OK(cuStreamSynchronize(first));", FREE, True),
        (FREE, "OK(cuStreamSynchronize(second));", FREE, False),
        (FREE, "OK(cuStreamDestroy(first)); OK(cuCtxSynchronize());", FREE, True),
        (FREE, "OK(cuEventSynchronize(event_after(first)));", FREE, True),
        (FREE, "CUevent e = event_after(first); while (cuEventQuery(e));", FREE, True),
        (FREE, "while (cuStreamQuery(first));", FREE, True),
        (FREE, "use_device(1); OK(cuCtxSynchronize()); use_device(0);", FREE, False),
    ],
)
def test_a_write_is_dead_only_if_the_streams_are_ordered(harness, first, between, second, ordered):
    report = harness.c(ORDER.format(first=first, between=between, second=second))
    assert len(report.all("dead_write")) == ordered


def test_a_wait_covers_what_its_stream_waited_for(harness):
    report = harness.c(f"""
        CUstream first = {FREE}, second = {FREE};
        cl_mem a = make(MIB);
        void *values[] = {{&a}};
        OK(cuLaunchKernel(touch_kernel, 200000, 1, 1, 1, 1, 1, 0, first, values, 0)); // @launch
        OK(cuStreamWaitEvent(second, event_after(first), 0));
        OK(cuStreamSynchronize(second)); // @wait
        release(a);
    """)
    assert report.line("launch")["device_s"] == pytest.approx(0.2)
    assert 0.1 < report.line("wait")["wait_s"] < report["processes"][0]["wall_s"]
    assert [place["line"] for place in report.line("wait")["waits_for"]] == [report.lines["launch"]]
    assert report.line("wait")["hidden_wait_s"] == 0


@pytest.mark.parametrize(("stream", "waits"), [("NULL", False), (FREE, True)])
def test_a_moved_pageable_upload_is_waited_for_if_another_stream_uses_it(harness, stream, waits):
    report = harness.c(f"""
        CUstream stream = {stream};
        cl_mem late = make(2 * MIB);
        upload(late, 0, MIB);
        cl_mem first = make(3 * MIB);
        touch(first);
        OK(cuCtxSynchronize());
        release(first);
        touch_on(stream, late);
        OK(cuCtxSynchronize());
        release(late);
    """)
    assert bool(report.one("early_allocation")["edit"]["wait_for"]) == waits


def test_stream_ordered_memory_that_another_stream_uses_gets_no_advice(harness):
    report = harness.c(f"""
        CUstream first = {FREE}, second = {FREE};
        cl_mem late;
        OK(cuMemAllocAsync(&late, MIB, first));
        cl_mem other = make(MIB);
        touch(other);
        OK(cuCtxSynchronize());
        release(other);
        touch_on(second, late);
        OK(cuMemFreeAsync(late, second));
    """)
    assert report["findings"] == []
    assert "used in another" in report.notes


@pytest.mark.parametrize(
    "gate",
    [
        "cuStreamWaitValue32(0, flag, 1, 0)",
        "cuLaunchHostFunc(0, free, NULL)",
        "cuStreamAddCallback(0, (CUstreamCallback)sync, NULL, 0)",
        "cuGraphAddHostNode(NULL, NULL, NULL, 0, NULL)",
    ],
)
def test_no_wait_is_advised_where_a_stream_may_wait_for_the_host(harness, gate):
    report = harness.c(f"""
        cl_mem flag = make(4), a = make(MIB);
        OK({gate});
        touch(a);
        cl_mem b = make(2 * MIB);
        touch(b);
        finish();
        release(a), release(b), release(flag);
    """)
    assert report.all("late_deallocation") == []
    assert "could hang" in report.notes


def test_hidden_waits_and_pageable_transfers_are_named_by_line(harness):
    """Nothing is left unused or unreleased, so that the first screen has room for the times."""
    report = harness.c("""
        void *pinned;
        OK(cuMemAllocHost(&pinned, MIB));
        cl_mem a = make(MIB);
        OK(cuMemcpyHtoDAsync(a, pinned, MIB, 0)); // @pinned
        for (int i = 0; i < 1000; i++)
            OK(cuMemcpyAsync(a, (cl_mem)host, KIB, 0)); // @pageable
        run_for(200000, 0, touch_kernel, (void *[]){&a});
        OK(cuMemcpyDtoHAsync(host, a, 2 * KIB, 0)); // @copy
        cl_mem b = make(MIB);
        run_for(200000, 0, add_kernel, (void *[]){&a, &a, &b});
        OK(cuMemFree(b)); // @free
        OK(cuMemFree(a));
        OK(cuMemFreeHost(pinned));
    """)
    pageable = [report.line(mark)["pageable_bytes"] for mark in ("pinned", "pageable", "copy")]
    assert pageable == [0, 1000 * KIB, 2 * KIB]
    assert report.line("pinned")["transfer_bytes"] == MIB
    assert report.line("pinned")["hidden_wait_s"] == 0
    (note,) = (note for note in report["notes"] if note.startswith("Hidden waits"))
    for mark in ("copy", "free"):
        assert 0.1 < report.line(mark)["hidden_wait_s"] <= report.line(mark)["wait_s"]
        assert f"program.c:{report.lines[mark]}" in note
    assert "hidden wait" in report.result.stderr
    assert ", pageable" in report.result.stderr


def test_threads_that_free_and_allocate_at_once_lose_nothing(harness):
    before = """
        static void *churn(void *unused) {
            OK(cuCtxSetCurrent(context));
            for (int i = 0; i < 500; i++) {
                cl_mem a = make(MIB);
                touch_on(CU_STREAM_PER_THREAD, a);
                release(a);
            }
            return unused;
        }
    """
    body = """
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, churn, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    """
    report = harness.c(body, before=before)
    assert MIB <= report.space["peak_bytes"] <= 4 * MIB
    assert report.all("memory_leak") == report.all("unused_allocation") == []
    assert sum(row["device_s"] for row in report["lines"]) == pytest.approx(2000 * 10e-6)


def test_a_launch_that_finds_the_queue_full_is_a_wait_and_not_the_hosts_work(harness):
    body = """
        cl_mem a = make(MIB);
        void *values[] = {&a};
        for (int i = 0; i < 1000; i++)
            OK(cuLaunchKernel(touch_kernel, 400, 1, 1, 1, 1, 1, 0, 0, values, 0)); // @launch
        finish();
        printf("%lu", stand_in_blocked_ns);
    """
    report = harness.c(body, before='#include "stand_in.h"', env={"STAND_IN_QUEUE": "1000"})
    blocked = int(report.result.stdout) / 1e9
    assert "waited for room in the device's queue" in report.notes
    harness.environment["PEAKLINE_DETAIL"] = "500"
    compacted = harness.report(report.folder)
    assert compacted["detail_from_s"]
    for line in (report.line("launch"), compacted.line("launch")):
        assert line["hidden_wait_s"] == pytest.approx(blocked)
        assert line["cpu_s"] < blocked / 4


def test_the_timeline_has_each_kernel_where_it_ran(harness):
    """CUPTI's clock is not Peakline's. Left unconverted, both would seem to end at the exit."""
    body = """
        cl_mem a = make(MIB);
        run_for(30000, 0, touch_kernel, (void *[]){&a});
        run_for(30000, 0, add_kernel, (void *[]){&a, &a, &a});
        finish();
    """
    report = harness.c(body)
    harness.peakline("export", "--format", "perfetto", "-o", "trace", report.folder)
    packets = Trace.FromString((harness.folder / "trace").read_bytes()).packet
    begun = [(p.timestamp, p.track_event.name) for p in packets if p.track_event.name]
    first, second = (max(time for time, name in begun if name == own) for own in ("touch", "add"))
    assert second - first >= 30e6


NCCL = """
    #include "device.h"
    void make_communicator(cl_mem state) {
        void *flag;
        OK(cuMemAllocHost(&flag, 8));
        OK(cuMemcpyHtoD(state, &flag, sizeof flag));
    }
    void all_reduce(CUfunction kernel, cl_mem state) {
        run_for(1, 0, kernel, (void *[]){&state});
    }
"""


@pytest.mark.parametrize(("maker", "unused"), [("libnccl", ["spare"]), ("libown", [])])
def test_a_librarys_pinned_pointer_lets_only_its_own_kernels_use_everything(harness, maker, unused):
    library = harness.compile(harness.write(f"{maker}.c", NCCL), "-shared")
    body = """
        cl_mem state = make(KIB);
        make_communicator(state);
        cl_mem sent = make(MIB);
        all_reduce(touch_kernel, state);
        cl_mem spare = make(MIB);
        touch(state);
        finish();
        release(sent), release(spare), release(state);
    """
    before = "void make_communicator(cl_mem), all_reduce(CUfunction, cl_mem);"
    report = harness.c(body, before=before, libraries=[library])
    assert [finding["name"] for finding in report.all("unused_allocation")] == unused
