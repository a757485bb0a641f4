"""The OpenCL tests of patterns and of safe advice, with their programs built against CUDA.

Left out are those that call OpenCL by name or start threads without a context, the one that needs a
`const` parameter, and the one that leaves a wait out, which advice for CUDA never does.
"""

import importlib.util
import inspect
import re

import pytest

from support.harness import MIB, ROOT


def load(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "tests" / "analysis" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


originals = load("test_patterns")
NEEDS_CONST = "test_offloading_what_kernels_only_read_costs_one_transfer"
TWINS = {
    name: test
    for name, test in (vars(originals) | vars(load("test_safe_advice"))).items()
    if name.startswith("test_")
    and name not in (NEEDS_CONST, "test_advice_includes_the_wait_only_when_the_saving_needs_it")
    and not re.search(r"\bcl[A-Z]|pyopencl|WRITES|FAIL|pthread", inspect.getsource(test))
}
globals().update(TWINS)


def test_most_scenarios_have_a_twin():
    assert len(TWINS) >= 18


def test_without_const_an_offload_costs_both_transfers(harness):
    scenario = inspect.getsource(getattr(originals, NEEDS_CONST)).split('"""')[1]
    finding = harness.c(scenario).one("temporary_idleness")
    assert (finding["edit"]["transfer_bytes"], finding["evidence"]) == (2 * 2 * MIB, "possible")


WRITES = """
    cl_mem a = make(MIB);
    cl_mem b = make(MIB);
    CUDA_MEMCPY2D box = {{.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host, .srcPitch = 512,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = a, .dstPitch = KIB,
        .WidthInBytes = 512, .Height = 8}}, beside = box;
    beside.dstXInBytes = 512;
    {first} // @first
    {between}
    {second}
    add(a, a, b);
    finish();
    release(a), release(b);
"""
IN_CUDA = {
    originals.RECT.format("corner"): "OK(cuMemcpy2D(&box));",
    originals.RECT.format("beside"): "OK(cuMemcpy2D(&beside));",
    "OK(clEnqueueCopyBuffer(queue, b, a, 0, 0, KIB, 0, 0, 0));": "OK(cuMemcpyDtoD(a, b, KIB));",
}


def writes(first, between, second):
    return WRITES.format(
        first=IN_CUDA.get(first, first), between=between, second=IN_CUDA.get(second, second)
    )


@pytest.mark.parametrize(*originals.test_dead_write.pytestmark[0].args)
def test_dead_write(harness, first, between, second, dead, action):
    report = harness.c(writes(first, between, second))
    finding = report.one("dead_write")
    assert finding["change_at"]["line"] == report.lines["first"]
    assert (finding["bytes"], finding["edit"]["action"]) == (dead, action)


@pytest.mark.parametrize(*originals.test_no_dead_write.pytestmark[0].args)
def test_no_dead_write(harness, first, between, second):
    assert harness.c(writes(first, between, second)).all("dead_write") == []
