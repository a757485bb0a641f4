"""The probe is compiled against one version of CUDA and runs with all. So each layout, number and
function that it uses is held against NVIDIA's headers and libraries of each supported version."""

import functools
import re
import subprocess

import pytest

from support.cuda_fixtures import (
    INCLUDE,
    SOURCES,
    VERSIONS,
    callback_ids,
    real_cupti,
    sanitizer_flags,
    vendor_file,
)
from support.harness import ROOT

PROBE = ROOT / "src" / "probes" / "cuda"
TEXT = "".join(path.read_text() for path in PROBE.glob("*.[ch]"))
WORDS = set(re.findall(r"\w+", TEXT)) - {"reserved"}
RECORDS = ["Kernel", "Memcpy", "MemcpyPtoP", "Memset", "Overhead"]


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def folders_of(version):
    return [vendor_file(version, name).parent for name in ("cupti.h", "cuda.h")]


class Declarations:
    """What cupti.h and cuda.h declare, as the compiler's debugging information has it."""

    def __init__(self, folders, compiled):
        flags = [f"-isystem{folder}" for folder in (*folders, INCLUDE)]
        flags += ["-g", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled]
        output_of("cc", *flags, "-xc", "-", input="#include <cupti.h>")
        self.entries, parents = {}, {}
        for text in re.split(r"\n <", output_of("readelf", "--debug-dump=info", compiled))[1:]:
            if head := re.match(r"(\d+)><(\w+)>.*DW_TAG_(\w+)", text):
                entry = dict(re.findall(r"DW_AT_(\w+) *:.* <?(-?\w+)>?$", text, re.MULTILINE))
                entry |= {"tag": head[3], "children": []}
                self.entries[f"0x{head[2]}"] = parents[int(head[1])] = entry
                parents.get(int(head[1]) - 1, {"children": []})["children"].append(entry)
        every = self.entries.values()
        self.types = {e["name"]: e for e in every if e["tag"] == "typedef"}
        self.numbers = {
            e["name"]: int(e["const_value"], 0) for e in every if e["tag"] == "enumerator"
        }

    def beneath(self, entry):
        while entry["tag"] in ("typedef", "const_type", "member") and "type" in entry:
            entry = self.entries[entry["type"]]
        return entry

    def fields(self, entry, path, offset=0):
        """The offset and size of each field, also within unions and behind pointers."""
        entry = self.beneath(entry)
        if entry["tag"] == "pointer_type" and "type" in entry and path.count("->") < 2:
            yield from self.fields(self.entries[entry["type"]], f"{path}->")
        for member in (child for child in entry["children"] if child["tag"] == "member"):
            inner = f"{path}.{member['name']}" if "name" in member else path
            place = offset + int(member.get("data_member_location", "0"), 0)
            is_whole = self.beneath(member)["tag"] in ("structure_type", "union_type")
            if member.get("name") in WORDS and not is_whole:
                yield inner, (place, self.beneath(member).get("byte_size"))
            yield from self.fields(member, inner, place)

    def used(self):
        """Everything that the probe names, and the parameters of the calls that it names."""
        found = {}
        for name, entry in self.types.items():
            is_nvidias = name.lower().startswith("cu") and not name.startswith("CUpti_Activity")
            if is_nvidias and {name, name.removesuffix("_params")} & WORDS:
                found |= self.fields(entry, name)
        for name, number in self.numbers.items():
            if name.removeprefix("CUPTI_DRIVER_TRACE_CBID_") in WORDS:
                found[name] = number
        return found

    def record(self, kind, names):
        """The fields that are read, in the newest of some names for a kind of record."""
        newest = max(
            (name for name in names if re.fullmatch(rf"CUpti_Activity{kind}\d+", name)),
            key=lambda name: int(re.search(r"\d+", name)[0]),
        )
        read = ("kind", "start", "end", "correlationId", "overheadKind", "overheadData")
        return {name: at for name, at in self.fields(self.types[newest], "") if name[1:] in read}


@pytest.fixture(scope="module")
def declarations(tmp_path_factory):
    compiled = tmp_path_factory.mktemp("versions") / "cupti.o"
    return functools.cache(lambda *folders: Declarations(folders, compiled))


@pytest.mark.parametrize("version", VERSIONS)
def test_what_the_probe_reads_lies_where_it_does_in_the_build(declarations, version):
    built, real = declarations(), declarations(*folders_of(version))
    ours, theirs = built.used(), real.used()
    shared = ours.keys() & theirs.keys()
    assert {name: theirs[name] for name in shared} == {name: ours[name] for name in shared}
    assert len(shared) > 600
    assert ours["cuLaunchKernelEx_params.config->.hStream"] == (32, "8")
    for kind in RECORDS:
        assert real.record(kind, real.types) == built.record(kind, WORDS), kind
        assert len(built.record(kind, WORDS)) >= 4


@pytest.mark.parametrize("version", VERSIONS)
def test_the_errors_have_the_numbers_that_their_remedies_assume(version):
    header = vendor_file(version, "cupti_result.h").read_text()
    names = {number: name for name, number in re.findall(r"CUPTI_ERROR_(\w+) *= (\d+)", header)}
    assumed = re.findall(r"case (\d+): /\* (\w+) \*/", (PROBE / "search.c").read_text())
    known = [(number, name) for number, name in assumed if number in names]
    assert [(number, names[number]) for number, _ in known] == known
    assert len(known) >= 8


@pytest.mark.parametrize("version", VERSIONS)
def test_the_libraries_have_every_function(version):
    cupti = output_of("nm", "-D", "--without-symbol-versions", real_cupti(version)).split()
    assert set(re.findall(r"X\((cupti\w+)\)", TEXT)) <= set(cupti)
    sanitizer = output_of("nm", "-D", vendor_file(version, "libsanitizer-public.so"))
    wanted = re.findall(r"X\((\w+),", (PROBE / "sanitizer_api.h").read_text())
    assert [name for name in wanted if f"T sanitizer{name}" not in sanitizer] == []


@pytest.mark.parametrize("version", VERSIONS)
def test_the_sanitizer_api_is_as_the_probe_declares_it(version):
    flags = [f"-I{ROOT}/src", *sanitizer_flags(version), f"-isystem{folders_of(version)[1]}"]
    subprocess.run(["cc", *flags, "-fsyntax-only", SOURCES / "check_sanitizer.c"], check=True)
    text = vendor_file(version, "sanitizer_driver_cbid.h").read_text()
    ids = {name: int(id_) for name, id_ in re.findall(r"DRIVER_API_(cu\w+) *= *(\d+)", text)}
    shared = ids.keys() & callback_ids().keys()
    assert len(shared) > 700
    assert {name: ids[name] for name in shared}.items() <= callback_ids().items()
