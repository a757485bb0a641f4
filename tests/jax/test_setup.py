"""The probe starts only with JAX, and leaves alone one that it does not understand."""

import shutil

from support.harness import MIB, PEAKLINE


def test_jax_is_not_imported_for_a_program_that_does_not(harness):
    source = (
        "import sys, peakline, jaxprof\nprint([m for m in sys.modules if m.startswith('jaxl')])"
    )
    report = harness.run(harness.write("program.py", source))
    assert (report.result.stdout, report.spaces) == ("[]\n", {})


def test_an_extension_that_lacks_a_part_gets_a_note(harness):
    """Another extension module is imported under jaxlib's name."""
    source = """
        import importlib.util, sys, types
        sys.modules["jaxlib"] = types.ModuleType("jaxlib")
        spec = importlib.util.spec_from_file_location("jaxlib._jax", "_jax.so")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        print(module.__name__)
    """
    extension = """
        #include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_jax"};
        PyMODINIT_FUNC PyInit__jax(void) { return PyModuleDef_Init(&module); }
    """
    include = harness.plain("-c", "import sysconfig; print(sysconfig.get_path('include'))").strip()
    built = harness.compile(harness.write("_jax.c", extension), "-shared", "-fPIC", f"-I{include}")
    built.rename(built.with_suffix(".so"))
    report = harness.run(harness.write("program.py", source))
    assert (report.result.stdout, report.spaces) == ("jaxlib._jax\n", {})
    assert "This version of JAX is not understood" in report.notes


def with_describer_edited(harness, old, new):
    """Runs a program with a copy of Peakline whose view of JAX's objects differs."""
    prefix = harness.folder / "prefix"
    shutil.copytree(PEAKLINE.parents[1] / "lib" / "peakline", prefix / "lib" / "peakline")
    (prefix / "bin").mkdir()
    command = shutil.copy(PEAKLINE, prefix / "bin")
    (describer,) = prefix.rglob("jax/describe.py")
    assert old in describer.read_text()
    describer.write_text(describer.read_text().replace(old, new))
    source = "import jax.numpy as jnp\na = jnp.ones(1 << 20)\nprint((a + a).sum())"
    result = harness.execute(
        command, "run", "-o", "run", harness.python, harness.write("program.py", source)
    )
    assert (result.returncode, result.stdout) == (0, "2.097152e+06\n")
    return harness.report("run", result=result)


def test_arrays_that_cannot_be_described_get_a_note(harness):
    report = with_describer_edited(harness, "_internal_device_list", "_renamed_since")
    assert "did not describe some of its arrays" in report.notes
    assert report.own_findings == []


def test_preallocated_memory_is_a_pool_and_not_use(harness):
    """The CPU stands in for a GPU, whose allocator has taken 3 GiB."""
    stand_in = """
_space = space
def space(*arguments): return _space(*arguments)[0], False
def reserved(*arguments): return 3 << 30
def _unused("""
    report = with_describer_edited(harness, "\ndef reserved(", stand_in)
    assert report.space["peak_bytes"] // MIB == 8
    assert report.space["pool"]["reserved_bytes"] == 3 << 30
    assert report.space["pool"]["live_bytes"] == report.space["peak_bytes"]
    assert "XLA_PYTHON_CLIENT_PREALLOCATE" in harness.peakline("report", "--all", "run").stdout
