"""Every way to get memory is counted, and every way to lose sight of it ends the advice."""

import pytest

from support.harness import KIB, MIB

LOCATION = "(CUmemLocation){{CU_MEM_LOCATION_TYPE_DEVICE, {}}}"
SHAPE = "(CUDA_ARRAY3D_DESCRIPTOR){{{}, CU_AD_FORMAT_{}, {}, {}}}"

WAYS = {
    "plain": ("OK(cuMemAlloc(&p, 1000));", "OK(cuMemFree(p));", "cuda:0", 1000),
    "pitched": ("OK(cuMemAllocPitch(&p, &pitch, 1000, 3, 4));", "release(p);", "cuda:0", 3 * 1024),
    "managed": ("OK(cuMemAllocManaged(&p, 2000, 1));", "release(p);", "cuda:0", 2000),
    "ordered": ("OK(cuMemAllocAsync(&p, 3000, 0));", "OK(cuMemFreeAsync(p, 0));", "cuda:0", 3000),
    "another device's pool": (
        "CUmemoryPool pool;"
        f"OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){{.location = {LOCATION.format(1)}}}));"
        "OK(cuMemAllocFromPoolAsync(&p, 4000, pool, 0));",
        "OK(cuMemFreeAsync(p, 0));",
        "cuda:1",
        4000,
    ),
    "pinned": ("OK(cuMemAllocHost(&h, 5000));", "OK(cuMemFreeHost(h));", "cuda:pinned", 5000),
    "with flags": (
        "OK(cuMemHostAlloc(&h, 6000, 2));",
        "OK(cuMemFreeHost(h));",
        "cuda:pinned",
        6000,
    ),
    "registered": (
        "OK(cuMemHostRegister(host, 7000, 0));",
        "OK(cuMemHostUnregister(host));",
        "cuda:pinned",
        7000,
    ),
    "array": (
        "OK(cuArrayCreate(&a, &(CUDA_ARRAY_DESCRIPTOR){10, 20, CU_AD_FORMAT_HALF, 4}));",
        "OK(cuArrayDestroy(a));",
        "cuda:0",
        10 * 20 * 2 * 4,
    ),
    "compressed array": (
        f"OK(cuArray3DCreate(&a, &{SHAPE.format('16, 16, 2', 'BC1_UNORM', 4, 0)}));",
        "OK(cuArrayDestroy(a));",
        "cuda:0",
        2 * 4 * 4 * 8,
    ),
    "layered mipmap": (
        f"OK(cuMipmappedArrayCreate(&m, &{SHAPE.format('4, 4, 3', 'FLOAT', 1, 1)}, 9));",
        "OK(cuMipmappedArrayDestroy(m));",
        "cuda:0",
        (16 + 4 + 1) * 3 * 4,
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_memory_counts_from_its_line_until_it_is_freed(harness, way):
    get, give_back, space, size = WAYS[way]
    report = harness.c(f"""
        for (int i = 0; i < 3; i++) {{
            CUdeviceptr p; size_t pitch; void *h; CUarray a; CUmipmappedArray m;
            {get} // @made
            {give_back}
        }}
    """)
    (row,) = report.spaces[space]["at_peak"]
    assert (row["line"], row["bytes"], row["count"]) == (report.lines["made"], size, 1)
    assert sum(each["peak_bytes"] for each in report.spaces.values()) == size


def test_virtual_memory_lives_until_its_handle_and_its_mappings_have_gone(harness):
    report = harness.c(f"""
        CUmemAllocationProp on_second = {{.location = {LOCATION.format(1)}}};
        CUmemGenericAllocationHandle first, second, third;
        CUdeviceptr base;
        OK(cuMemAddressReserve(&base, 512 * MIB, 0, 0, 0));
        OK(cuMemCreate(&first, 2 * MIB, &on_second, 0));
        OK(cuMemMap(base, 2 * MIB, 0, first, 0));
        OK(cuMemRelease(first));
        OK(cuMemCreate(&second, 4 * MIB, &on_second, 0));
        OK(cuMemMap(base + 2 * MIB, 4 * MIB, 0, second, 0));
        touch(base);
        finish();
        OK(cuMemUnmap(base, 6 * MIB));
        OK(cuMemCreate(&third, MIB, &on_second, 0));
        OK(cuMemRelease(second));
        OK(cuMemRelease(third));
    """)
    assert report.spaces["cuda:1"]["peak_bytes"] == 6 * MIB
    assert report["findings"] == []


def test_a_freed_object_makes_room_at_once_and_the_peak_is_the_drivers(harness):
    body = """
        cl_mem held[8] = {0};
        for (unsigned i = 0, state = 1; i < 300; i++, state = state * 1103515245 + 12345) {
            cl_mem *slot = &held[state >> 16 & 7];
            if (*slot)
                release(*slot);
            touch(*slot = make(1 + (state >> 12 & 0xffff)));
        }
    """
    report = harness.c(body, env={"STAND_IN_PEAK": "peak"})
    assert report.space["peak_bytes"] == int((harness.folder / "peak").read_text())


def test_a_failed_allocation_says_what_was_alive(harness):
    body = """
        cl_mem a = make(3 * MIB), b;
        EXPECT(cuMemAlloc(&b, 2 * MIB) == CUDA_ERROR_OUT_OF_MEMORY); // @asked
        return 3;
    """
    report = harness.c(body, status=3, env={"STAND_IN_BYTES": str(4 * MIB)})
    (failure,) = report["failures"]
    assert (failure["bytes"], failure["alive_bytes"]) == (2 * MIB, 3 * MIB)
    assert failure["asked_at"]["line"] == report.lines["asked"]
    assert report["findings"] == []


def test_a_failed_free_releases_nothing(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        CUstream stream = new_stream(0);
        CUgraph graph;
        OK(cuStreamBeginCapture(stream, 0));
        EXPECT(cuMemFree(a) != CUDA_SUCCESS);
        OK(cuStreamEndCapture(stream, &graph));
        make(MIB);
    """)
    assert report.space["peak_bytes"] == 2 * MIB


def test_a_reset_makes_room_but_at_the_end_hides_no_leak(harness):
    report = harness.c("""
        touch(make(3 * MIB));
        OK(cuDevicePrimaryCtxReset(0));
        start();
        download(make(2 * MIB), 0, 4); // @leak
        OK(cuDevicePrimaryCtxReset(0));
    """)
    assert report.space["peak_bytes"] == 3 * MIB
    (finding,) = report["findings"]
    assert finding["pattern"] == "memory_leak"
    assert finding["made_at"]["function"] == "make"
    assert finding["stack"][-1]["line"] == report.lines["leak"]


HIDDEN = """
    cl_mem hidden = make(MIB);
    cl_mem spare = make(MIB);
    cl_mem table = make(MIB);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUgraphNode node;
    {}
    touch(table);
    OK(cuCtxSynchronize());
    release(hidden), release(spare), release(table);
"""
LINEAR = "&(CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_LINEAR, .res.linear.devPtr = hidden}"
KERNEL_NODE = "&(CUDA_KERNEL_NODE_PARAMS){touch_kernel, .kernelParams = (void *[]){&hidden}}"
ESCAPES = {
    "pointer table": "OK(cuMemcpyHtoD(table, (cl_mem[]){0, hidden + 64}, 16));",
    "end pointer": "release(spare); OK(cuMemcpyHtoD(table, (cl_mem[]){hidden + MIB}, 8));"
    "spare = make(2 * MIB);",
    "unaligned source": "memcpy((char *)host + 5, &hidden, 8);"
    "OK(cuMemcpyHtoD(table + 4, (char *)host + 1, 64));",
    "large table": "memcpy(host, &table, 8); memcpy(host + 100000, &hidden, 8);"
    "upload(table, 0, MIB);",
    "large box": "memcpy(host, &table, 8); memcpy(host + 100000, &hidden, 8);"
    "OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host,"
    ".srcPitch = KIB, .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = table, .dstPitch = KIB,"
    ".WidthInBytes = KIB, .Height = KIB}));",
    "unified copy": "OK(cuMemcpyAsync(table, (cl_mem)&hidden, 8, 0));",
    "symbol": 'cl_mem symbol; OK(cuModuleGetGlobal(&symbol, NULL, module, "s"));'
    "OK(cuMemcpy(symbol, (cl_mem)&hidden, 8)); OK(cuMemcpy(table, symbol, 8));",
    "written value": "OK(cuStreamWriteValue64(0, table, hidden, 0));",
    "reduction": "OK(cuStreamBatchMemOp(0, 1, &(CUstreamBatchMemOpParams){"
    ".atomicReduction = {CU_STREAM_MEM_OP_ATOMIC_REDUCTION, .address = hidden}}, 0));",
    "pinned for a network card": "OK(cuPointerSetAttribute(&(int){1},"
    "CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, hidden));",
    "looked up for one": "OK(cuMemGetAddressRange(NULL, NULL, hidden + 8));",
    "beside a capture": "CUstream side = new_stream(1); OK(cuStreamBeginCapture(stream, 0));"
    "touch_on(side, hidden); OK(cuStreamEndCapture(stream, &graph));",
    "texture": f"OK(cuTexObjectCreate(&(CUtexObject){{0}}, {LINEAR}, NULL, NULL));",
    "tensor map": "OK(cuTensorMapEncodeTiled(0, 0, 2, (void *)hidden, 0, 0, 0, 0, 0, 0, 0, 0));",
    "export": "OK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, hidden));",
    "capture": "OK(cuStreamBeginCapture(stream, 0)); touch_on(stream, hidden);"
    "OK(cuStreamEndCapture(stream, &graph));",
    "joined capture": "CUstream side = new_stream(1); OK(cuStreamBeginCapture(stream, 0));"
    "OK(cuStreamWaitEvent(side, event_after(stream), 0)); touch_on(side, hidden);"
    "OK(cuStreamEndCapture(stream, &graph)); touch_on(side, table);",
    "kernel node": "OK(cuGraphCreate(&graph, 0));"
    f"OK(cuGraphAddKernelNode(&node, graph, 0, 0, {KERNEL_NODE}));",
    "changed node": f"OK(cuGraphExecKernelNodeSetParams(0, 0, {KERNEL_NODE}));",
    "fill node": "OK(cuGraphCreate(&graph, 0)); OK(cuGraphAddNode(&node, graph, 0, 0, 0,"
    "&(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEMSET, .memset.dst = hidden}));",
}


@pytest.mark.parametrize("way", ESCAPES)
def test_an_object_that_has_escaped_gets_no_advice_and_its_neighbour_does(harness, way):
    report = harness.c(HIDDEN.format(ESCAPES[way]))
    assert report.all(name="hidden") == []
    assert report.all("unused_allocation", "spare")
    assert "No lifetime advice for" in report.notes


def test_a_kernel_that_is_given_managed_memory_may_use_everything(harness):
    report = harness.c(
        HIDDEN.format("cl_mem m; OK(cuMemAllocManaged(&m, 8, 1)); touch(m); release(m);")
    )
    assert report.all("unused_allocation") == []
    assert "may hold pointers" in report.notes


BY_THE_HOST = """
    CUstream stream = new_stream(0);
    CUgraph graph;
    CUgraphExec executable;
    cl_mem managed, alias = 0, *pinned;
    OK(cuMemAllocManaged(&managed, 8, 1));
    OK(cuMemAllocHost((void **)&pinned, 8));
    {}
    cl_mem hidden = make(MIB);
    *pinned = hidden;
    {}
    OK(cuCtxSynchronize());
    release(hidden);
"""
CAPTURE = (
    "OK(cuStreamBeginCapture(stream, 0)); {} OK(cuStreamEndCapture(stream, &graph));"
    "OK(cuGraphInstantiate(&executable, graph, 0));"
)
TABLE, REPLAY = "cl_mem table = make(8);", "OK(cuGraphLaunch(executable, stream));"
HOSTS_TABLES = {
    "uploaded by a graph": (
        TABLE + CAPTURE.format("OK(cuMemcpyHtoDAsync(table, pinned, 8, stream));"),
        REPLAY + "touch(table);",
    ),
    "read by a graph": (CAPTURE.format("touch_on(stream, managed);"), REPLAY),
    "copied from managed memory": (TABLE, "OK(cuMemcpy(table, managed, 8)); touch(table);"),
    "behind a symbol": (
        'cl_mem symbol; OK(cuModuleGetGlobal(&symbol, NULL, module, "s"));'
        "OK(cuMemcpyHtoD(symbol, &pinned, 8));",
        "touch(0);",
    ),
    "a managed variable": ('OK(cuLibraryGetManaged(NULL, NULL, NULL, "v"));', "touch(0);"),
    "under another address": ("OK(cuMemHostGetDevicePointer(&alias, pinned, 0));", "touch(alias);"),
}


@pytest.mark.parametrize("way", [*HOSTS_TABLES, None])
def test_a_table_that_the_host_fills_in_unseen_may_point_to_anything(harness, way):
    report = harness.c(BY_THE_HOST.format(*HOSTS_TABLES.get(way, ("", "touch(0);"))))
    assert bool(report.all("unused_allocation", "hidden")) == (way is None)


def test_a_unified_upload_is_searched_where_reading_other_processes_is_forbidden(harness):
    before = """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        static struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    """
    forbid = (
        "prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);"
        "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});"
    )
    report = harness.c(HIDDEN.format(forbid + ESCAPES["unified copy"]), before=before)
    assert report.all(name="hidden") == []


@pytest.mark.parametrize(("name", "is_users"), [("libcublas.so.13", False), ("libown.so", True)])
def test_the_handle_of_a_library_whose_workspace_lay_idle_is_not_called_unused(
    harness, name, is_users
):
    source = """
        #include <cuda.h>
        void create(CUdeviceptr *handle) { cuMemAlloc(handle, 4 << 20); }
    """
    library = harness.compile(harness.write("library.c", source), "-shared").rename(
        harness.folder / name
    )
    body = "cl_mem handle;\ncreate(&handle);\ntouch(make(MIB));\nfinish();\nrelease(handle);"
    report = harness.c(body, libraries=[library])
    assert report.space["peak_bytes"] == 5 * MIB
    assert bool(report.all("unused_allocation")) == is_users


def test_imported_memory_is_not_counted_twice(harness):
    report = harness.c("""
        cl_mem theirs, own = make(KIB);
        OK(cuIpcOpenMemHandle(&theirs, (CUipcMemHandle){0}, 0));
        OK(cuMemcpy(own, theirs, KIB));
    """)
    assert report.space["peak_bytes"] == KIB
    assert "counted only where it was made" in report.notes


def test_a_graph_allocates_when_it_runs_and_not_when_it_is_captured(harness):
    body = """
        CUstream stream = new_stream(0);
        CUgraph graph;
        CUgraphExec executable;
        cl_mem scratch, early = make(3 * MIB);
        OK(cuStreamBeginCapture(stream, 0));
        OK(cuMemAllocAsync(&scratch, 4 * MIB, stream));
        touch_on(stream, scratch);
        OK(cuMemFreeAsync(scratch, stream));
        OK(cuStreamEndCapture(stream, &graph));
        OK(cuGraphInstantiate(&executable, graph, 0));
        OK(cuGraphDestroy(graph));
        release(early);
        for (int i = 0; i < 3; i++)
            OK(cuGraphLaunch(executable, stream)); // @launch
    """
    report = harness.c(body)
    (row,) = report.space["at_peak"]
    assert (row["line"], row["bytes"]) == (report.lines["launch"], 4 * MIB)
    assert report.all("memory_leak") == []


def test_each_device_has_its_own_peak(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        use_device(1);
        cl_mem b = make(2 * MIB);
        OK(cuMemcpyPeer(b, 0, a, 0, KIB)); // @peer
        OK(cuCtxSynchronize());
        release(a), release(b);
    """)
    spaces = {name: (each["device"], each["peak_bytes"]) for name, each in report.spaces.items()}
    assert spaces == {"cuda:0": ("Stand-in card 0", MIB), "cuda:1": ("Stand-in card 1", 2 * MIB)}
    assert report.line("peer")["device_s"] == pytest.approx(100e-6)
    assert report["findings"] == []
    assert "several devices" not in report.notes


@pytest.mark.parametrize("several", [False, True])
def test_an_allocation_that_moves_among_several_devices_needs_its_own_to_be_current(
    harness, several
):
    report = harness.c(f"""
        cl_mem late = make(MIB);
        use_device({int(several)});
        cl_mem first = make(2 * MIB);
        touch(first);
        finish();
        release(first);
        use_device(0);
        touch(late);
        finish();
        release(late);
    """)
    assert ("must be current" in report.one("early_allocation", "late")["advice"]) == several
