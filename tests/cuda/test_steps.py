"""NVTX ranges, through NVIDIA's own headers."""

from support.harness import MIB

NVTX = "#include <nvtx3/nvToolsExt.h>"


def test_every_form_of_range_is_a_step_with_its_own_peak(harness):
    body = """
        nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
        nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        event.message.registered = nvtxDomainRegisterStringA(domain, "sweep");
        cl_mem kept = make(MIB);
        printf("%d ", nvtxRangePushA("outer"));
        nvtxDomainRangePushEx(domain, &event);
        for (int i = 1; i <= 3; i++) {
            nvtxRangePushW(L"\\u00e9tape \\u2192");
            release(make(i * MIB));
            usleep(20000);
            nvtxRangePop();
        }
        nvtxRangeId_t id = nvtxRangeStartA("across");
        printf("%d ", nvtxRangePop());
        release(make(5 * MIB));
        nvtxDomainRangePop(domain);
        release(make(6 * MIB));
        nvtxRangeEnd(id);
        nvtxRangePop();
        nvtxRangePushA("open at exit");
    """
    program = harness.build(body, before=NVTX)
    report = harness.profile(program)
    assert report.result.stdout == harness.execute(program).stdout
    steps = {step["name"]: step for step in report["steps"]}
    assert {name: (s["count"], s["peak_bytes"]["cuda:0"] // MIB) for name, s in steps.items()} == {
        "outer": (1, 4),
        "étape →": (3, 4),
        "solver: sweep": (1, 6),
        "across": (1, 7),
        "open at exit": (1, 1),
    }
    assert 0.06 <= steps["étape →"]["total_s"] <= steps["outer"]["total_s"]
    assert "solver: sweep" in report.result.stderr


def test_threads_nest_their_own_ranges(harness):
    before = (
        NVTX
        + """
        static void *work(void *unused) {
            nvtxRangePop();
            nvtxRangePushA("worker");
            nvtxRangePop();
            return unused;
        }
    """
    )
    body = """
        pthread_t thread;
        nvtxRangePushA("main");
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
        release(make(MIB));
        nvtxRangePop();
    """
    steps = harness.c(body, before=before)["steps"]
    assert {s["name"]: s["peak_bytes"]["cuda:0"] for s in steps} == {"main": MIB, "worker": 0}


def test_a_registered_string_costs_far_less_than_a_page(harness):
    body = """
        char name[32];
        for (int i = 0; i < 50000; i++) {
            sprintf(name, "step %d", i);
            nvtxDomainRegisterStringA(NULL, name);
        }
    """
    assert harness.c(body, before=NVTX)["processes"][0]["peak_rss_bytes"] < 50000 * 1024


def test_the_ranges_of_libraries_are_no_steps_and_xla_is_not_asked_for_any(harness):
    body = """
        nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        event.messageType = NVTX_MESSAGE_TYPE_ASCII;
        event.message.ascii = "work";
        const char *names[] = {"CCCL", "NCCL", "cuBLAS", "own"};
        nvtxRangePushA("outer");
        for (int i = 0; i < 4; i++) {
            nvtxDomainHandle_t domain = nvtxDomainCreateA(names[i]);
            nvtxDomainRangePushEx(domain, &event);
            nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
            nvtxDomainRangePop(domain);
        }
        release(make(MIB));
        nvtxRangePop();
        printf("%d", nvtxDomainCreateA("TSL") == NULL);
    """
    report = harness.c(body, before=NVTX)
    assert {s["name"]: (s["count"], s["peak_bytes"]["cuda:0"]) for s in report["steps"]} == {
        "outer": (1, MIB),
        "own: work": (2, 0),
    }
    assert report.result.stdout == "1"
