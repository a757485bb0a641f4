"""Advice that would be wrong for some execution, or rests on what was not seen, is not given."""

import signal

import pytest

from support.harness import KIB, MIB


def test_a_loops_last_iteration_does_not_make_a_buffer_dead_inside_the_loop(harness):
    report = harness.c("""
        cl_mem state = make(MIB);
        for (int i = 0; i < 3; i++) {
            touch(state);
            cl_mem big = make((i + 2) * MIB);
            download(big, 0, 4);
            release(big);
        }
        release(state);
    """)
    assert report.all("late_deallocation") == report["plan"] == []
    assert report.space["floor_bytes"] == 4 * MIB
    assert report.space["planned_peak_bytes"] == 5 * MIB


@pytest.mark.parametrize("flags", [("-g",), ("-g", "-O3", "-funroll-loops")])
def test_a_loop_whose_iterations_look_different_is_still_a_loop(harness, flags):
    before = """
        static void step(int i, cl_mem a) {
            if (i == 0)
                download(a, 0, 4);
            else
                touch(a);
        }
    """
    body = """
        cl_mem a = make(MIB);
        for (int i = 0; i < 2; i++) {
            step(i, a); // @call
            if (i == 1) {
                cl_mem big = make(2 * MIB);
                download(big, 0, 4);
                release(big);
            }
        }
        release(a);
    """
    report = harness.c(body, *flags, before=before)
    assert report.lines["call"] not in [f["change_at"]["line"] for f in report.planned]


def test_a_spot_in_a_loop_that_ran_once_says_so(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        for (int i = 0; i < 1; i++) { // @loop
            download(a, 0, 4);
            cl_mem big = make(2 * MIB);
            download(big, 0, 4);
            release(big);
        }
        release(a);
    """)
    finding = report.one("late_deallocation")
    assert finding["edit"]["loop_ran_once"]
    assert f"loop at line {report.lines['loop']}, and ran only once" in finding["advice"]
    assert "ran only once" in report.result.stderr


def test_the_replay_frees_at_the_edited_line_and_not_at_the_last_use(harness):
    report = harness.c("""
        cl_mem a = make(4 * MIB);
        for (int i = 0; i < 3; i++) {
            download(a, 0, 4);
            cl_mem b = make((i + 1) * MIB);
            download(b, 0, 4);
            release(b);
        } // @end
        cl_mem c = make(5 * MIB);
        download(c, 0, 4);
        release(c);
        release(a);
    """)
    assert report.one("late_deallocation")["change_at"]["line"] == report.lines["end"]
    assert report.space["floor_bytes"] == 6 * MIB
    assert report.space["planned_peak_bytes"] == 7 * MIB


SOLVE = """
    static void solve(int again) {
        cl_mem a = make(MIB);
        download(a, 0, 4);
        cl_mem b = make(2 * MIB);
        download(b, 0, 4);
        if (again) {
            download(a, 0, 4); // @again
        }
        release(b);
        release(a);
    }
"""


def test_one_call_with_a_later_use_rejects_the_edit_for_all_calls(harness):
    report = harness.c("solve(0);\nsolve(1);", before=SOLVE)
    assert report.all("late_deallocation", "a") == []


def test_an_edit_in_a_function_is_one_finding_and_names_the_branch_not_taken(harness):
    report = harness.c("solve(0);\nsolve(0);", before=SOLVE)
    finding = report.one("late_deallocation", "a")
    assert finding["count"] == 2
    assert f"Check program.c:{report.lines['again']}" in finding["advice"]


@pytest.mark.parametrize(
    "loop",
    [
        "int i = 0;\nagain:\nBODY\nif (++i < 2) goto again;",
        "#define TWICE for (int i = 0; i < 2; i++)\nTWICE {\nBODY\n}",
        "#define BEGIN for (int i = 0; i < 2; i++) {\n#define END }\nBEGIN;\nBODY\nEND;",
    ],
    ids=["goto", "macro", "hidden braces"],
)
def test_a_loop_in_disguise_gets_no_release_inside_it(harness, loop):
    body = "download(a, 0, 4);\nb = make((i + 2) * MIB);\ndownload(b, 0, 4);\nrelease(b);"
    report = harness.c(f"cl_mem a = make(MIB), b;\n{loop.replace('BODY', body)}\nrelease(a);")
    assert report.all("late_deallocation") == []


DYING = """
    cl_mem waiting = make(3 * MIB);
    cl_mem finished = make(MIB);
    download(finished, 0, 4);
    cl_mem busy = make(2 * MIB);
    download(busy, 0, 4);
    {}
"""
FAIL = "EXPECT(!clCreateBuffer(context, 0, (size_t)1 << 50, NULL, NULL)); // @failed\n"
CLEAN_UP = "release(waiting), release(finished), release(busy);"


@pytest.mark.parametrize(
    ("ending", "status", "complete"),
    [
        (FAIL + "exit(1);", 1, True),
        (FAIL + CLEAN_UP, 0, True),
        (CLEAN_UP + "exit(3);", 3, True),
        ("*(volatile int *)0 = 1;", -signal.SIGSEGV, False),
        ("kill(getpid(), SIGKILL);", -signal.SIGKILL, False),
    ],
    ids=["failed allocation", "failure with clean-up", "error status", "crash", "kill"],
)
def test_what_is_alive_when_a_run_breaks_off_gets_no_advice(harness, ending, status, complete):
    report = harness.c(DYING.format(ending), status=status)
    assert report["findings"] == []
    assert report["complete"] == complete
    assert [row["name"] for row in report.space["at_peak"]] == ["waiting", "busy", "finished"]
    assert report.space["floor_bytes"] is None
    assert "smaller run" in report.notes
    assert "never used" not in report.result.stderr


def test_after_a_failed_allocation_the_answer_opens_with_it(harness):
    report = harness.c(DYING.format(FAIL + "exit(1);"), status=1)
    (failure,) = report["failures"]
    assert (failure["bytes"], failure["alive_bytes"]) == (1 << 50, 6 * MIB)
    assert failure["asked_at"]["line"] == report.lines["failed"]
    opening = " ".join(report.result.stderr.split()[:60])
    assert "Allocation failed: 1.0 PiB asked for on opencl:0" in opening
    assert "6.0 MiB alive" in opening
    assert "waiting" in opening


def test_python_that_dies_of_a_failed_allocation_is_not_told_of_unused_buffers(harness):
    body = "a = cla.to_device(queue, host)\nb = cla.empty(queue, 1 << 48, np.float32)"
    report = harness.pyopencl(body, status=1)
    assert report["findings"] == []
    assert report["failures"][0]["alive_bytes"] == MIB


def test_completed_iterations_still_get_advice_when_a_later_one_dies(harness):
    body = """
        for (int i = 0; i < 4; i++) {
            cl_mem a = make(MIB);
            download(a, 0, 4);
            cl_mem b = make(2 * MIB);
            if (i == 3)
                abort();
            download(b, 0, 4);
            release(b);
            release(a);
        }
    """
    report = harness.c(body, status=-signal.SIGABRT)
    assert report.patterns == ["late_deallocation"]
    assert report.space["planned_peak_bytes"] == 2 * MIB


def test_lost_events_leave_the_program_alone_and_end_all_advice(harness):
    body = """
        cl_mem spare = make(MIB);
        cl_mem a = make(KIB);
        download(a, 0, 4);
        OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 * KIB, 64 * KIB}));
        for (int i = 0; i < 5000; i++)
            download(a, 0, 4);
        download(spare, 0, 4);
        puts("done");
    """
    report = harness.c(body, before="#include <sys/resource.h>")
    assert report.result.stdout == "done\n"
    assert not report["complete"]
    assert "events were lost" in report.notes
    assert report["findings"] == []


@pytest.mark.parametrize(
    "escape",
    [
        "a = make(MIB);\nEXPECT(clEnqueueMapBuffer(queue, a, 1, CL_MAP_READ, 0, 4, 0, 0, 0, 0));",
        "a = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, MIB, host, NULL);",
    ],
    ids=["mapped", "host pointer"],
)
def test_an_object_whose_address_escaped_is_never_called_dead(harness, escape):
    rest = "cl_mem b = make(MIB);\ntouch(b);\nfinish();\nrelease(b);\nrelease(a);"
    report = harness.c(f"cl_mem a;\n{escape}\n{rest}")
    assert report["findings"] == []
    assert report.space["floor_bytes"] == 2 * MIB
    assert "No lifetime advice for 1 object" in report.notes


def test_svm_that_is_reached_through_a_pointer_table_is_not_unused(harness):
    report = harness.c("""
        void *table = clSVMAlloc(context, CL_MEM_READ_WRITE, KIB, 0);
        void *target = clSVMAlloc(context, CL_MEM_READ_WRITE, MIB, 0);
        void *spare = clSVMAlloc(context, CL_MEM_READ_WRITE, MIB, 0);
        OK(clEnqueueSVMMemcpy(queue, CL_TRUE, table, &target, sizeof target, 0, NULL, NULL));
        OK(clSetKernelArgSVMPointer(look_kernel, 0, table));
        OK(clSetKernelExecInfo(look_kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof target, &target));
        enqueue(queue, look_kernel);
        finish();
        clSVMFree(context, table);
        clSVMFree(context, target);
        clSVMFree(context, spare);
    """)
    assert [finding["name"] for finding in report["findings"]] == ["spare"]


def test_a_pools_segments_get_no_lifetime_advice_and_no_floor(harness):
    report = harness.pyopencl("""
        import pyopencl.tools
        pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
        a = cla.to_device(queue, host, allocator=pool)
        a.get()
        del a
        b = cla.zeros(queue, MIB, np.float32, allocator=pool)
        b.get()
        print(pool.managed_bytes)
    """)
    assert report.space["peak_bytes"] == int(report.result.stdout)
    assert [finding["pattern"] for finding in report["findings"]] == ["pool_slack"]
    assert report.space["floor_bytes"] is None


def test_uses_that_an_extension_could_hide_end_all_advice(harness):
    report = harness.c("""
        cl_platform_id platform;
        clGetPlatformIDs(1, &platform, NULL);
        EXPECT(clGetExtensionFunctionAddressForPlatform(platform, "clCommandNDRangeKernelKHR"));
        cl_mem a = make(MIB);
        release(a);
    """)
    assert report["findings"] == []
    assert (report.space["peak_bytes"], report.space["floor_bytes"]) == (MIB, None)
    assert "clCommandNDRangeKernelKHR" in report.notes


def test_a_possible_use_lengthens_a_life(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        download(a, 0, 4);
        cl_mem b = make(2 * MIB);
        add(b, b, a);
        finish();
        release(a), release(b);
    """)
    assert report["findings"] == []


def test_asking_a_buffer_for_its_size_needs_it_alive(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        download(a, 0, 4);
        cl_mem b = make(2 * MIB);
        download(b, 0, 4);
        release(b);
        size_t size;
        OK(clGetMemObjectInfo(a, CL_MEM_SIZE, sizeof size, &size, NULL));
        release(a);
    """)
    assert report["findings"] == []


PENDING = """
    cl_command_queue other = clCreateCommandQueue(context, devices[0], 0, NULL); // @other
    cl_event event;
    cl_mem a = make(MIB);
    touch_on(other, a);
    OK(clEnqueueMarker(other, &event));
    release(a);
    OK(clFlush(other));
    usleep(100000);
    {}
    cl_mem b = make(2 * MIB);
    download(b, 0, 4);
    release(b);
    OK(clFinish(other));
"""


@pytest.mark.parametrize(
    ("wait", "peak"),
    [
        ("", 3),
        ("finish();", 3),
        ("OK(clFinish(other));", 2),
        ("OK(clWaitForEvents(1, &event));", 2),
        ("OK(clEnqueueBarrierWithWaitList(queue, 1, &event, NULL)); finish();", 2),
        ("OK(clEnqueueBarrierWithWaitList(queue, 1, &event, NULL));", 3),
    ],
)
def test_a_released_buffer_counts_until_a_wait_covers_its_commands(harness, wait, peak):
    report = harness.c(PENDING.format(wait))
    assert report.space["peak_bytes"] == peak * MIB
    assert report.space["planned_peak_bytes"] == 2 * MIB
    waits = [queue["line"] for f in report["findings"] for queue in f["edit"]["wait_for"]]
    assert waits == ([report.lines["other"]] if peak == 3 else [])


def test_advice_includes_the_wait_only_when_the_saving_needs_it(harness):
    body = """
        cl_mem a = make(MIB);
        touch(a);
        {}
        cl_mem b = make(2 * MIB);
        download(b, 0, 4);
        release(b);
        release(a);
    """
    needed = harness.c(body.format("")).one("late_deallocation")
    assert "wait for the queue" in needed["advice"]
    assert "wait" not in harness.c(body.format("finish();")).one("late_deallocation")["advice"]


def test_writes_on_unordered_queues_prove_no_overwrite(harness):
    body = """
        cl_command_queue other = clCreateCommandQueue(context, devices[0], 0, NULL);
        cl_mem a = make(MIB);
        OK(clEnqueueWriteBuffer(other, a, {}, 0, KIB, host, 0, NULL, NULL));
        fill(a, 0, KIB);
        OK(clFinish(other));
        download(a, 0, KIB);
        release(a);
    """
    assert harness.c(body.format("CL_FALSE")).patterns == []
    assert harness.c(body.format("CL_TRUE")).patterns == ["dead_write"]


def test_no_wait_is_advised_where_a_user_event_could_make_it_hang(harness):
    report = harness.c("""
        cl_event gate = clCreateUserEvent(context, NULL);
        cl_mem a = make(MIB);
        OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
        touch(a);
        cl_mem b = make(2 * MIB);
        touch(b);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        finish();
        release(b);
        release(a);
    """)
    assert all(finding["edit"]["wait_for"] == [] for finding in report["findings"])
    assert report["plan"] == []
    assert "user events" in report.notes


def test_moving_an_upload_warns_about_its_source_and_keeps_its_wait(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        OK(clEnqueueReadBuffer(queue, a, CL_FALSE, 0, KIB, host + KIB, 0, NULL, NULL));
        cl_mem late = make(2 * MIB);
        upload(late, 0, KIB);
        printf("%u\\n", host[KIB] & 0);
        download(a, 0, 4);
        release(a);
        download(late, 0, 4);
        release(late);
    """)
    finding = report.one("early_allocation")
    assert "must stay unchanged" in finding["advice"]
    assert finding["edit"]["keep_wait"]


def test_an_object_that_two_threads_use_gets_no_release(harness):
    before = "static void *work(void *a) { download(a, 0, 4); return NULL; }"
    body = """
        cl_mem a = make(MIB);
        pthread_t thread;
        pthread_create(&thread, NULL, work, a);
        usleep(50000);
        download(a, 0, 4);
        cl_mem b = make(2 * MIB);
        download(b, 0, 4);
        release(b);
        pthread_join(thread, NULL);
        release(a);
    """
    report = harness.c(body, before=before)
    assert report["findings"] == []
    assert "several threads" in report.notes


def test_python_is_never_told_to_del_a_name_or_to_make_it_after_it_is_read(harness):
    report = harness.pyopencl("""
        out = cla.to_device(queue, host)
        later = cla.empty(queue, MIB, np.float32)
        out.get()
        print(later.shape)
        big = cla.zeros(queue, 2 * MIB, np.float32)
        big.get()
        print(out.shape) # @shape
        later.get()
    """)
    assert report.all("early_allocation") == []
    advice = report.one("late_deallocation", "out")["advice"]
    assert "del " not in advice
    assert f"Check program.py:{report.lines['shape']}" in advice


def test_swapped_names_are_pointed_out(harness):
    report = harness.pyopencl("""
        old = cla.to_device(queue, host)
        new = cla.empty_like(old)
        for _ in range(3):
            cl.enqueue_copy(queue, new.data, old.data)
            old, new = new, old # @swap
        queue.finish()
        big = cla.zeros(queue, MIB, np.float32)
        big.get()
    """)
    assert (
        f"called old, which program.py:{report.lines['swap']} reassigns"
        in report.one("late_deallocation", "old")["advice"]
    )


def test_a_loop_of_temporaries_that_never_waits_is_told_to_wait_once(harness):
    source = """
        total = cla.zeros(queue, 256, np.float32)
        for step in range(8):
            total += total * 2 + 1 # @line
            {}
        total.get()
    """
    report = harness.pyopencl(source.format("pass"))
    (finding,) = report.planned
    assert (finding["edit"]["action"], finding["change_at"]["line"]) == (
        "wait",
        report.lines["line"],
    )
    mended = harness.pyopencl(source.format("queue.finish()"))
    assert report.space["planned_peak_bytes"] == mended.space["peak_bytes"] == 3 * KIB
