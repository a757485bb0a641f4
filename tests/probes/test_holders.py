"""What keeps the host's memory alive, in every interpreter. Tensors' holders are in tests/torch."""

import sys

import pytest

from support.harness import AMPLE_TIME, MIB, PROGRAMS, ROOT, interpreter_name, interpreters

with_gil = [python for python in interpreters() if not interpreter_name(python).endswith("t")]
every_python = pytest.mark.parametrize("python", with_gil, ids=interpreter_name)

# A new peak asks for a search, which runs at the next call.
PRELUDE = """\
import gc, time

def peak():
    for size in (64, 96):
        block = bytes(size << 20)
        time.sleep(0)

"""


@pytest.fixture(autouse=True)
def ample_time(harness):
    harness.environment |= AMPLE_TIME


def holders_of(report):
    """By the marked line that made them: the holder, and the bytes to within a few samples."""
    marks = {line: mark for mark, line in report.lines.items()}
    return {
        marks[row["line"]]: (row["held_by"], pytest.approx(row["bytes"], abs=MIB / 2))
        for row in report.host["at_peak"]
        if row["line"] in marks and row["bytes"] >= MIB
    }


@every_python
def test_layouts_match_the_interpreters_headers(harness, python):
    ask = "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))"
    include = harness.execute(python, "-c", ask).stdout.strip()
    folders = [f"-I{path}" for path in (include, f"{include}/internal/mimalloc", ROOT / "src")]
    result = harness.execute(
        harness.compile(PROGRAMS / "check_locals_layout.c", *folders, libraries=[])
    )
    assert (result.returncode, result.stdout) == (0, "")


@every_python
def test_each_kind_of_holder(harness, python):
    source = """
class Store:
    shared = {"key": bytes(2 << 20)}  # @of_class

    def __init__(self):
        self.history = [None, {"loss": bytearray(3 << 20)}]  # @attribute

def make_closure():
    captured = bytes(4 << 20)  # @closure
    return lambda: captured

def fails():
    scratch = bytes(5 << 20)  # @traceback
    raise ValueError

def main():
    local = bytes(6 << 20)  # @local
    store, function = Store(), make_closure()
    try:
        fails()
    except ValueError as caught:
        error = caught
    peak()

everywhere = [0] * (1 << 20)  # @global
main()
"""
    report = harness.profile(python, harness.write("program.py", PRELUDE + source))
    assert holders_of(report) == {
        "of_class": ('Store.shared["key"]', 2 * MIB),
        "attribute": ('store.history[1]["loss"]', 3 * MIB),
        "closure": ("function.__closure__[0], through a closure", 4 * MIB),
        "traceback": ('error.__traceback__.f_locals["scratch"], through a traceback', 5 * MIB),
        "local": ("local", 6 * MIB),
        "global": ("everywhere", 8 * MIB),
    }


@every_python
def test_naming_an_attribute_leaves_the_instance_as_it_was(harness, python):
    """An instance that is given a __dict__ is slower from then on."""
    source = """
class Slotted:
    __slots__ = ("slot",)

class Mixed(Slotted):
    pass

class Plain:
    def __init__(self):
        self.gone, self.first = 1, 2

bare, opened, mixed, wide = Plain(), Plain(), Mixed(), Plain()
bare.data = bytes(2 << 20)  # @bare
del bare.gone
vars(opened)["entry"] = bytes(3 << 20)  # @opened
mixed.slot = bytes(4 << 20)  # @slot
mixed.other = bytes(5 << 20)  # @other
for i in range(100):
    setattr(wide, f"name{i}", i)
wide.last = bytes(6 << 20)  # @wide
peak()
for one in (bare, opened, mixed, wide):
    print([type(part).__name__ for part in gc.get_referents(one)])
"""
    script = harness.write("program.py", PRELUDE + source)
    report = harness.profile(python, script)
    assert holders_of(report) == {
        "bare": ("bare.data", 2 * MIB),
        "opened": ("opened.entry", 3 * MIB),
        "slot": ("mixed.slot", 4 * MIB),
        "other": ("mixed.other", 5 * MIB),
        "wide": ("wide.last", 6 * MIB),
    }
    assert report.result.stdout == harness.execute(python, script).stdout


@pytest.mark.parametrize(("name", "growth"), [("picture", 0), ("picture", 1), ("box.picture", 1)])
def test_a_name_is_not_said_to_hold_what_it_was_once_bound_to(harness, name, growth):
    source = f"""
class Box:
    pass

box = Box()
gc.unseen = []  # The search enters no library's module.
for i in range(6):
    {name} = bytes((8 << 20) + i * {growth})  # @picture
    gc.unseen.append({name})
peak()
"""
    report = harness.profile(sys.executable, harness.write("program.py", PRELUDE + source))
    rows = [row for row in report.host["at_peak"] if row["line"] == harness.lines["picture"]]
    assert sum(row["bytes"] for row in rows) // MIB == 48
    assert sum(row["bytes"] for row in rows if row["held_by"] == name) // MIB <= 8


@every_python
def test_a_reference_cycle(harness, python):
    source = """
class Node:
    pass

gc.disable()
node = Node()
node.own, node.data = node, bytes(200 << 20)  # @cycle
del node
peak()
"""
    report = harness.profile(python, harness.write("program.py", PRELUDE + source))
    assert holders_of(report) == {"cycle": ("a reference cycle, through Node.data", 200 * MIB)}


@every_python
def test_the_search_runs_no_user_code_and_keeps_nothing_alive(harness, python):
    source = """
import sys, weakref

calls = []

class Touchy(dict):
    def __getattribute__(self, name): calls.append(name)
    def __iter__(self): calls.append("iter")
    def __len__(self): calls.append("len")
    def __repr__(self): calls.append("repr")

class Key(str):
    def __hash__(self): return 1
    def __eq__(self, other): calls.append("eq")

class function:  # The name of a built-in type must not mislead.
    pass

def main():
    touchy = Touchy({Key("k"): bytes(8 << 20)})  # @touchy
    plain = function()
    plain.data = bytes(8 << 20)  # @plain
    gone, count = weakref.ref(plain), sys.getrefcount(plain)
    peak()
    same = sys.getrefcount(plain) == count
    del plain
    print(calls, same, gone(), gc.isenabled())

main()
"""
    report = harness.profile(python, harness.write("program.py", PRELUDE + source))
    assert report.result.stdout == "[] True None True\n"
    assert holders_of(report) == {
        "touchy": ("touchy[…]", 8 * MIB),
        "plain": ("plain.data", 8 * MIB),
    }


@every_python
def test_a_search_within_a_specialised_call_of_a_class(harness, python):
    """The interpreter puts a half-made frame where `litter` had its locals."""
    source = """
class Model:
    def __init__(self, size):
        self.data = bytes(size)  # @data
        if size:
            peak()

def make(size):
    return Model(size)

def litter():
    a = b = c = d = e = f = g = h = i = j = k = l = m = n = o = p = 0
    del a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

for _ in range(100):
    make(0)
litter()
make(8 << 20)
"""
    report = harness.profile(python, harness.write("program.py", PRELUDE + source))
    assert holders_of(report) == {"data": ("self.data", 8 * MIB)}


def test_numpy_arrays_their_views_and_the_one_that_makes_the_peak(harness):
    source = """
import numpy as np

def main():
    rows = {"head": np.ones((1024, 1024))[:4]}  # @view
    total = np.ones(4 << 20)  # @last
    time.sleep(0)

main()
"""
    report = harness.profile(sys.executable, harness.write("program.py", PRELUDE + source))
    assert holders_of(report) == {
        "view": ('rows["head"].base', 8 * MIB),
        "last": ("total", 32 * MIB),
    }
    assert 'kept by rows["head"].base (line 12' in harness.peakline("report", report.folder).stdout


def test_growth_names_its_holder_and_the_line_that_stores(harness):
    """With only the searches that the program's own second earns."""
    del harness.environment["PEAKLINE_HEAD_START"]
    source = """
class Cache:
    def __init__(self):
        self.entries = {}

    def put(self, key, value):
        self.entries[key] = value  # @store

cache = Cache()
for key in range(100):
    cache.put(key, bytes(1 << 20))
    time.sleep(0.01)
"""
    report = harness.profile(sys.executable, harness.write("program.py", PRELUDE + source))
    finding = report.one("growth")
    assert finding["advice"].startswith("cache.entries keeps growing, by ")
    assert finding["change_at"]["line"] == report.lines["store"]


def test_a_huge_heap_does_not_hide_a_small_holder(harness):
    source = """
many = [[index] for index in range(1_000_000)]
wanted = {"it": bytes(8 << 20)}  # @wanted
peak()
"""
    report = harness.profile(sys.executable, harness.write("program.py", PRELUDE + source))
    assert holders_of(report) == {"wanted": ('wanted["it"]', 8 * MIB)}
