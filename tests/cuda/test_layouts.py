"""The probe's ids and layouts, against NVIDIA's headers and libraries."""

import re
import sys

import pytest

from support.cuda_fixtures import (
    VERSIONS,
    callback_ids,
    original_of,
    parameters,
    real_cupti,
    vendor_file,
)
from support.harness import ROOT

NAMES = """
import ctypes, sys
cupti, name = ctypes.CDLL(sys.argv[1]), ctypes.c_char_p()
for id in sys.argv[2:]:
    failed = cupti.cuptiGetCallbackName(1, int(id), ctypes.byref(name))
    print("-" if failed else name.value.decode())
"""

# The calls that bear on memory and need no hook: those of CUDA 3.1 and earlier, which have 32-bit
# sizes, and two that no library has.
# The last two are newer than CUDA 13.0, and end the advice by their names.
NEEDS_NO_HOOK = re.compile(
    r"cu(Memcpy([HDA]to[HDA]|[23]D(Unaligned)?)|MemsetD(2D)?\d+|MemAlloc(Pitch|Host)?|MemFree"
    r"|Array(3D)?Create)$|cuMemcpy([HDA]to[HDA]|[23]D)Async$|(Memcpy|HostAlloc)_v2"
    r"|ToCig|LaunchWithArguments"
)
BEARS_ON_MEMORY = re.compile(
    r"cu(Memcpy|Memset|MemAlloc|MemFree|MemHostAlloc|MemCreate|Launch|GraphLaunch|StreamBeginCapture"
    r"|(Mipmapped)?Array\w*Create|\w+Synchronize|TensorMap|Graph\w*(Kernel|Memcpy|Memset)Node(Set\w*s)?(_v2)?$)"
)


@pytest.fixture
def hooked(harness):
    harness.c("", env={"STAND_IN_ENABLED": "enabled"})
    pairs = [line.split() for line in (harness.folder / "enabled").read_text().splitlines()]
    ids = {int(id_) for domain, id_ in pairs if domain == "1"}
    return {name: id_ for name, id_ in callback_ids().items() if id_ in ids}


@pytest.mark.parametrize("version", VERSIONS[:-1])
def test_the_real_cupti_gives_each_id_the_same_name(harness, hooked, version):
    """The newest gives no names without a real driver."""
    newest = max(callback_ids(vendor_file(version, "cupti_driver_cbid.h")).values())
    known = {name: id_ for name, id_ in hooked.items() if id_ <= newest}
    printed = harness.execute(sys.executable, "-c", NAMES, real_cupti(version), *known.values())
    assert printed.stdout.split() == list(known)
    assert len(known) > 190


def test_no_call_that_bears_on_memory_is_missed(hooked):
    wanted = {name for name in callback_ids() if BEARS_ON_MEMORY.match(name)}
    assert {name for name in wanted - set(hooked) if not NEEDS_NO_HOOK.search(name)} == set()
    twins = {name for name in callback_ids() if original_of(name) in hooked}
    assert twins == set(hooked)


def test_calls_that_share_a_reader_lay_their_parameters_out_alike(hooked):
    """A twin has its original's parameters, and a call without a stream all but the last."""
    declared = parameters()
    for name in set(hooked) & set(declared):
        assert types_of(declared[name]) == types_of(declared[original_of(name)])
        if re.match(r"cuMem(cpy|set)", name) and "Async" not in name and name == original_of(name):
            stem = name.replace("_v2", "").replace("Unaligned", "")
            longer = declared.get(f"{stem}Async_v2", declared.get(f"{stem}Async"))
            assert longer is None or longer[:-1] == declared[name]


def test_a_hook_reads_only_fields_that_all_of_its_calls_have_at_that_place():
    declared = parameters()
    checked = 0
    for path in (ROOT / "src" / "probes" / "cuda").glob("*.c"):
        text = path.read_text()
        for name, hook in re.findall(r"PL_CU_(?:HOOK|TWINS)\((cu\w+),[^)]*?(after_\w+)", text):
            body = re.search(rf"void {hook}\(.*?\n\}}", text, re.DOTALL)
            read_as = body and re.search(r"const (cu\w+)_params \*", body[0])
            if not read_as or name not in declared:
                continue
            fields = re.findall(r"(?:\bis|parameters\))->(\w+)", body[0])
            for place, field in enumerate(declared[read_as[1]]):
                if re.split(r"[ *]", field)[-1] in fields:
                    own = declared[name][place]
                    assert width_of(own) == width_of(field), (name, own, field)
                    checked += 1
    assert checked > 100


def types_of(fields):
    return [re.sub(r"\w+$", "", field) for field in fields]


def width_of(field):
    narrow = re.match(r"(unsigned int|int|CUdevice|cuuint32_t|CUmemAllocationType) \w", field)
    return (4 if narrow else 8, field.count("*"))


@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_the_real_cupti_walks_the_records_that_the_probe_reads(harness, version):
    """The stand-in writes the records of these versions."""
    body = """
        cl_mem a = make(MIB), b = make(MIB);
        for (int i = 0; i < 6000; i++)
            OK(cuLaunchKernel(touch_kernel, 3, 1, 1, 1, 1, 1, 0, 0, (void *[]){&a}, 0)); // @kernel
        OK(cuMemsetD8(a, 0, 1)); // @fill
        OK(cuMemcpyPeer(a, 0, b, 0, 1)); // @peer
        OK(cuMemcpyDtoH(host, a, 1)); // @copy
    """
    env = {"STAND_IN_WALKER": str(real_cupti(version)), "STAND_IN_DRIVER": f"{version[:2]}040"}
    report = harness.c(body, env=env)
    times = [report.line(mark)["device_s"] for mark in ("kernel", "fill", "peer", "copy")]
    assert times == pytest.approx([6000 * 3e-6, 100e-6, 100e-6, 100e-6])
