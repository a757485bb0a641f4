"""Whatever is missing or in the way, the program runs as it would, and a note says so."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from support.cuda_fixtures import real_cupti
from support.harness import MIB

WORK = """
    cl_mem a = make(MIB);
    touch(a);
    finish();
    release(a);
    puts("done");
"""
SUBSCRIBE = """
    #include <cupti.h>
    static int heard;
    static CUpti_SubscriberHandle own;
    static void hear(void *unused, CUpti_CallbackDomain d, CUpti_CallbackId id, const void *data) {
        heard++;
    }
    static void subscribe(void) {
        EXPECT(cuptiSubscribe(&own, hear, NULL) == CUPTI_SUCCESS);
        cuptiEnableDomain(1, own, CUPTI_CB_DOMAIN_DRIVER_API);
    }
"""


def unharmed(harness, program, **options):
    plain = harness.execute(program, env=options.get("env"))
    report = harness.profile(program, status=plain.returncode, **options)
    assert report.result.stdout == plain.stdout != ""
    return report


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"PEAKLINE_CUPTI": "/nowhere/libcupti.so.13"}, "no libcupti"),
        ({"PEAKLINE_CUPTI": "libm.so.6"}, "no libcupti"),
        ({"STAND_IN_DRIVER": "11080"}, "driver for CUDA 12 or later"),
        ({"STAND_IN_REFUSAL": "39"}, "another profiler or a debugger"),
        ({"STAND_IN_REFUSAL": "15"}, "refused with error 15"),
        ({"CUDA_INJECTION64_PATH": "libm.so.6"}, "did not name Peakline"),
    ],
)
def test_what_prevents_recording_is_named(harness, env, words):
    report = unharmed(harness, harness.build(WORK), env=env)
    assert report.spaces == {}
    assert words in report.notes


@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_the_real_cupti_refuses_a_driver_that_is_none(harness, version):
    env = {"PEAKLINE_CUPTI": str(real_cupti(version))}
    notes = unharmed(harness, harness.build(WORK), env=env).notes
    assert re.search(r"refused with error \d+ \(CUPTI_ERROR_", notes)


def test_each_class_of_refusal_has_its_own_remedy(harness):
    program = harness.build(WORK)
    remedies = {
        35: "(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES): run as root",
        40: "enable profiling for this virtual GPU",
        41: "confidential computing",
        43: "without MIG",
    }
    for error, words in remedies.items():
        env = {"STAND_IN_REFUSAL": str(error)}
        notes = harness.profile(program, env=env).notes
        assert words in notes
        assert "pip install" not in notes
    assert "without MIG" in " ".join(harness.peakline("doctor", env=env).stdout.split())
    assert "pip install" in harness.profile(program, env={"STAND_IN_REFUSAL": "15"}).notes


def test_a_program_that_subscribed_first_keeps_cupti(harness):
    before = SUBSCRIBE + "__attribute__((constructor)) static void early(void) { subscribe(); }"
    program = harness.build(
        WORK + 'printf("%d", heard > 0);', before=before, libraries=[harness.cupti]
    )
    assert "another profiler" in unharmed(harness, program).notes


def test_a_program_that_subscribes_later_is_given_cupti(harness):
    body = f'cl_mem kept = make(3 * MIB);\nsubscribe();\n{WORK}release(kept);printf("%d", heard);'
    report = unharmed(harness, harness.build(body, before=SUBSCRIBE, libraries=[harness.cupti]))
    assert "gave CUPTI up" in report.notes
    assert (report.space["peak_bytes"], report.space["floor_bytes"]) == (3 * MIB, None)
    assert (report["findings"], report["complete"]) == ([], False)


@pytest.mark.parametrize("function", ["cuptiSubscribe", "cuptiSubscribe_v2"])
def test_a_profiler_that_finds_cupti_with_dlsym_is_given_it_too(harness, function):
    """As JAX's and ctypes do."""
    body = f"""
        int (*look_up)(void *, void *, void *, void *) =
            dlsym(dlopen("libcupti.so.13", RTLD_NOW), "{function}");
        printf("%d\\n", look_up(&own, hear, NULL, NULL));
    """
    before = "#include <dlfcn.h>\n" + SUBSCRIBE
    program = harness.build(body + WORK, before=before, libraries=[harness.cupti])
    report = unharmed(harness, program)
    assert report.result.stdout == "0\ndone\n"
    assert "gave CUPTI up" in report.notes


def test_a_profiler_with_its_own_clock_gets_every_kernel_on_that_clock(harness):
    """As torch.profiler does, it drops the kernels that lie outside its window."""
    before = (
        SUBSCRIBE
        + """
        static int kept;
        static uint64_t own_clock(void) { return (uint64_t)1 << 40; }
        static void lend(uint8_t **buffer, size_t *size, size_t *most) {
            *buffer = malloc(*size = MIB), *most = 0;
        }
        static void take(CUcontext c, uint32_t s, uint8_t *buffer, size_t size, size_t used) {
            for (CUpti_Activity *at = NULL; !cuptiActivityGetNextRecord(buffer, used, &at);)
                kept += ((CUpti_ActivityKernel9 *)at)->end < 2 * own_clock();
        }
    """
    )
    body = """
        subscribe();
        cuptiActivityRegisterTimestampCallback(own_clock);
        cuptiActivityRegisterCallbacks(lend, take);
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        cl_mem a = make(MIB);
        for (int i = 0; i < 5; i++)
            touch(a);
        finish();
        cuptiActivityFlushAll(0);
        printf("%d", kept);
    """
    program = harness.build(body, before=before, libraries=[harness.cupti])
    assert unharmed(harness, program).result.stdout == "5"


def test_a_cupti_that_gives_no_more_times_is_named_and_stopped(harness):
    body = """
        cl_mem a = make(MIB);
        for (int round = 0; round < 4; round++) {
            for (int i = 0; i < 6000; i++)
                run_for(1, 0, touch_kernel, (void *[]){&a});
            finish();
            cuptiActivityFlushAll(0);
            finish();
        }
        release(make(2 * MIB));
        printf("%zu", stand_in_records);
    """
    program = harness.build(body, before='#include "stand_in.h"', libraries=[harness.cupti])
    report = harness.profile(program, env={"STAND_IN_TIMED": "6000"})
    assert report.result.stdout == str(3 * 6000)
    assert "18000 operations have no device time" in report["notes"]
    assert "CUPTI gave no times" in report.notes
    assert "After 12000 of CUPTI's records" in report.notes
    assert sum(row["device_s"] or 0 for row in report["lines"]) == pytest.approx(6000e-6)
    assert report.space["peak_bytes"] == 3 * MIB


@pytest.mark.parametrize(
    ("callback", "words"),
    [
        (
            "CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,"
            '&(CUpti_StateData){.notification = {8, "no memory"}}',
            "CUPTI stopped with error 8 (no memory)",
        ),
        (
            "CUPTI_CB_DOMAIN_DRIVER_API, 2000, &(CUpti_CallbackData){CUPTI_API_EXIT,"
            '"cuMemcpyOfTheFuture", .functionReturnValue = &(CUresult){0}}',
            "cuMemcpyOfTheFuture, which this Peakline does not know",
        ),
    ],
)
def test_once_uses_may_be_missing_there_is_no_advice(harness, callback, words):
    body = f"cl_mem spare = make(MIB);\nstand_in_attached.callback({callback});\n{WORK}"
    report = harness.c(body, before='#include "stand_in.h"')
    assert words in report.notes
    assert report["findings"] == []


@pytest.mark.parametrize("function", ["cuptiActivityEnable", "cuptiGetDeviceId"])
def test_a_fatal_error_within_the_probes_own_call_is_heard(harness, function):
    report = unharmed(harness, harness.build(WORK), env={"STAND_IN_FATAL": function})
    assert "CUPTI stopped with error 8" in report.notes
    assert report["findings"] == []


def test_a_destructor_that_runs_after_cuptis_own_may_still_use_cuda(harness):
    before = """
        static cl_mem global;
        __attribute__((destructor)) static void clean_up(void) {
            usleep(1050000);
            release(global);
            use_device(1);
            OK(cuCtxSynchronize());
            OK(cuDevicePrimaryCtxReset(0));
        }
    """
    report = harness.c("global = make(MIB);\ntouch(global);", before=before)
    assert report.all("memory_leak") == []


def test_a_signal_handler_may_exit_from_within_the_probe(harness):
    """The stand-in reads no kernel's arguments, so the fault comes under the probe's lock."""
    body = """
        touch(make(MIB));
        signal(SIGSEGV, exit);
        run_for(1, 0, touch_kernel, (void *[]){(void *)8});
    """
    harness.profile(harness.build(body), status=signal.SIGSEGV, timeout=20)


def test_times_are_fetched_before_their_context_goes(harness):
    report = harness.c(WORK + "OK(cuDevicePrimaryCtxReset(0));")
    assert sum(row["device_s"] for row in report["lines"]) == pytest.approx(10e-6)


UNREADABLE = {
    "a module's variable": 'OK(cuModuleGetGlobal(&source, NULL, module, "s"));',
    "the host's memory, mapped for the device alone": "CUmemGenericAllocationHandle handle;"
    "OK(cuMemCreate(&handle, MIB, &(CUmemAllocationProp){"
    ".location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA}, 0));"
    "OK(cuMemAddressReserve(&source, MIB, 0, 0, 0)); OK(cuMemMap(source, MIB, 0, handle, 0));",
}


@pytest.mark.parametrize("source", UNREADABLE)
def test_an_upload_may_come_from_what_the_host_cannot_read(harness, source):
    body = f"cl_mem source;{UNREADABLE[source]}OK(cuMemcpyHtoD(make(KIB), (void *)source, KIB));"
    unharmed(harness, harness.build(body + WORK))


def test_another_devices_registers_are_not_read(harness):
    body = """
        cl_mem spare = make(MIB), copy = make(KIB);
        memcpy(host, &spare, 8);
        OK(cuMemHostRegister(host, KIB, CU_MEMHOSTREGISTER_IOMEMORY));
        upload(copy, 0, KIB);
    """
    assert "No lifetime advice" not in harness.c(body).notes


@pytest.mark.parametrize("calls_cuda", [False, True])
def test_a_forked_child_leaves_cupti_alone(harness, calls_cuda):
    body = f"""
        cl_mem kept = make(2 * MIB), none;
        touch(kept);
        int status;
        if (fork() == 0)
            exit({int(calls_cuda)} ? cuMemAlloc(&none, MIB) : 0);
        wait(&status);
        printf("%d\\n", status);
    """
    report = unharmed(harness, harness.build(body + WORK))
    assert report.space["peak_bytes"] == 3 * MIB
    assert ("forked child called CUDA" in report.notes) == calls_cuda


@pytest.mark.parametrize(("visible", "card"), [("1,0", 1), ("0", 0)])
def test_visible_devices_are_numbered_as_the_program_sees_them(harness, visible, card):
    report = unharmed(harness, harness.build(WORK), env={"CUDA_VISIBLE_DEVICES": visible})
    assert report.spaces["cuda:0"]["device"] == f"Stand-in card {card}"
    uuid = "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadae01"
    assert (f"cuda:0 is {uuid}" in report.notes) == (card == 1)


def test_a_killed_program_keeps_the_times_of_what_it_waited_for(harness):
    body = """
        cl_mem a = make(MIB);
        run_for(1100000, 0, touch_kernel, (void *[]){&a});
        finish();
        raise(SIGKILL);
    """
    report = harness.c(body, status=-9)
    assert sum(row["device_s"] for row in report["lines"]) == pytest.approx(1.1)


def test_what_has_not_finished_at_exit_is_called_untimed(harness):
    report = harness.c("cl_mem a = make(MIB);\nrun_for(60000000, 0, touch_kernel, (void *[]){&a});")
    assert "1 operation has no device time" in report.notes


def test_cpu_only_leaves_cupti_alone(harness):
    harness.environment["STAND_IN_ENABLED"] = "enabled"
    report = harness.profile(harness.build(WORK), options=["--cpu-only"])
    assert report.spaces == {}
    assert not (harness.folder / "enabled").exists()


@pytest.mark.parametrize(
    ("driver", "variable", "place"),
    [
        ("13000", "VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13"),
        (
            "12080",
            "VIRTUAL_ENV",
            "lib/python3.10/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
        ),
        ("13000", "CONDA_PREFIX", "lib/libcupti.so.13"),
        ("12040", "CUDA_HOME", "extras/CUPTI/lib64/libcupti.so.12"),
    ],
)
def test_the_libcupti_for_the_driver_is_found(harness, driver, variable, place):
    path = harness.folder / "prefix" / place
    path.parent.mkdir(parents=True)
    shutil.copy(harness.cupti.with_name(path.name), path)
    env = {
        "LD_LIBRARY_PATH": str(harness.driver.parent),
        "STAND_IN_DRIVER": driver,
        variable: str(harness.folder / "prefix"),
    }
    assert harness.c(WORK, env=env).space["peak_bytes"] == MIB
    assert f"ok CUPTI {path}" in " ".join(harness.peakline("doctor", env=env).stdout.split())


def test_the_libcupti_among_the_programs_own_packages_comes_first(harness):
    packages = harness.folder / "site-packages"
    (packages / "nvidia" / "cu13" / "lib").mkdir(parents=True)
    shutil.copy(harness.cupti, packages / "nvidia" / "cu13" / "lib")
    shutil.copy(harness.driver.with_name("libcudart.so.13"), packages / "extension.so")
    env = {"LD_LIBRARY_PATH": f"{harness.driver.parent}:{real_cupti('13.0').parent}"}
    env["LD_PRELOAD"] = str(packages / "extension.so")
    assert harness.c(WORK, env=env).space["peak_bytes"] == MIB


@pytest.mark.parametrize(
    ("env", "line"),
    [
        ({}, "ok CUDA device cuda:1 is Stand-in card 1, 1.0 GiB"),
        ({"STAND_IN_DRIVER": "12020"}, "missing CUDA driver for CUDA 12.2, which does not show"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "missing CUDA device CUDA_VISIBLE_DEVICES leaves none"),
        ({"STAND_IN_REFUSAL": "39"}, "another profiler or a debugger has CUPTI"),
        ({"PEAKLINE_CUPTI": "/nowhere"}, "missing CUPTI there is no libcupti"),
        ({"LD_LIBRARY_PATH": ""}, "missing CUDA driver there is no libcuda.so.1"),
    ],
)
def test_doctor_says_what_it_found_and_what_to_do(harness, env, line):
    result = harness.peakline("doctor", env=env)
    assert result.returncode == 0
    has_driver = Path("/dev/nvidiactl").exists() and "LD_LIBRARY_PATH" in env
    assert (line in " ".join(result.stdout.split())) != has_driver
