"""`del` for the host's arrays and data frames: each plan is applied, and measured again."""

import linecache
import re
import sys
import textwrap

import pytest

from support.harness import AMPLE_TIME, MIB
from support.patches import patched

PRELUDE = "import sys\nimport numpy as np\nMIB = 1 << 20\nLONG = len(sys.argv) > 1\n"


def profile(harness, source, name="program.py"):
    script = harness.write(name, source)
    return harness.profile(sys.executable, script, env=AMPLE_TIME)


def imported_bytes(report):
    """What imports allocate is sampled, and so differs by some MiB from one run to the next."""
    return sum(
        row["bytes"]
        for row in report.host["at_peak"]
        if row["line"] and "import" in linecache.getline(row["file"], row["line"])
    )


def plan_and_outcome(harness, body):
    """Returns the report, and its peak as measured once the plan is applied."""
    source = PRELUDE + textwrap.dedent(body)
    report = profile(harness, source)
    edited = patched(harness, report)[harness.folder / "program.py"]
    mended = profile(harness, edited, "mended.py")
    assert mended.result.stdout == report.result.stdout
    return report, mended.host["peak_bytes"] - imported_bytes(mended) + imported_bytes(report)


def codes(findings):
    return sorted(finding["edit"]["code"] for finding in findings if finding["edit"])


def test_an_array_is_deleted_only_if_nothing_else_needs_it(harness):
    report, peak = plan_and_outcome(
        harness,
        """
        import tempfile

        def main():
            dead = np.ones(8 * MIB, np.uint8)
            shared = np.ones(9 * MIB, np.uint8)
            alias = shared[::2]
            viewed = np.ones(10 * MIB, np.uint8)
            view = viewed[:10]
            lent = np.ones(11 * MIB, np.uint8)
            sys.kept = memoryview(lent)
            rarely_read = np.ones(12 * MIB, np.uint8)
            with_file = [np.ones(13 * MIB, np.uint8), tempfile.TemporaryFile()]
            print(dead.sum(), alias.sum(), len(with_file))
            large = np.ones(64 * MIB, np.uint8)
            print(large.sum(), view.sum())
            if LONG:
                print(rarely_read.sum())

        main()
        """,
    )
    assert codes(report.planned) == ["del alias", "del dead", "del shared"]
    assert report.host["peak_bytes"] - report.host["planned_peak_bytes"] == pytest.approx(
        17 * MIB, abs=MIB
    )
    assert peak == pytest.approx(report.host["planned_peak_bytes"], abs=3 * MIB)
    assert not any(step["estimated"] for step in report["plan"])
    assert report["withheld"] == []


def test_the_last_iterations_array_is_deleted_before_the_next_is_made(harness):
    report, peak = plan_and_outcome(
        harness,
        """
        total = 0
        for i in range(12):
            image = np.full(16 * MIB, i, np.uint8)
            edges = np.abs(np.diff(image))
            total += int(edges.sum())
        print(total)
        """,
    )
    assert codes(report.planned) == ["del edges"]
    assert report.host["peak_bytes"] - report.host["planned_peak_bytes"] == pytest.approx(
        16 * MIB, abs=MIB
    )
    assert peak == pytest.approx(report.host["planned_peak_bytes"], abs=3 * MIB)


def test_a_variable_is_not_deleted_if_a_reference_cycle_would_keep_its_array(harness):
    report, peak = plan_and_outcome(
        harness,
        """
        class Job:
            def __init__(self, size, is_cyclic):
                self.rows = np.ones(size * MIB, np.uint8)
                self.on_end = self.total if is_cyclic else None
                self.parts = [[self.rows]] * 2

            def total(self):
                return self.rows.sum()

        cyclic = Job(16, True)
        plain = Job(8, False)
        large = np.ones(64 * MIB, np.uint8)
        """,
    )
    assert codes(report.planned) == ["del plain"]
    assert peak == pytest.approx(report.host["planned_peak_bytes"], abs=3 * MIB)


def test_a_line_that_takes_an_address_is_to_be_checked(harness):
    report = profile(
        harness,
        PRELUDE
        + textwrap.dedent("""
            def address_of(array):
                return array.ctypes.data  # @address

            buffer = np.ones(16 * MIB, np.uint8)
            address = address_of(buffer)
            large = np.ones(32 * MIB, np.uint8)
        """),
    )
    (finding,) = (f for f in report["findings"] if f["held_by"] == "buffer")
    assert (finding["safety"], report.planned) == ("check", [])
    assert [doubt["line"] for doubt in finding["doubts"]] == [report.lines["address"]]


DEAD = "raw = load()\nlarge = np.ones(32 * MIB, np.uint8)\n"
LOAD = "def load():\n    return np.ones(16 * MIB, np.uint8)\n"
# In each, «this|that» is what differs between the risky program and the safe one.
RELIANCES = {
    "a weak cache": """
        import weakref
        cache = «weakref.WeakValueDictionary()|{}»  # @doubt
        def load():
            array = np.ones(16 * MIB, np.uint8)
            if LONG:
                cache["raw"] = array
            return array
    """,
    "a library that may keep a pointer": """
        from ctypes import CDLL, c_int
        library = «CDLL(None)|c_int(0)»  # @doubt
        load = lambda: np.ones(16 * MIB, np.uint8)
    """,
    "a folder that another run would have": """
        import tempfile
        class load:
            def __init__(self):
                self.rows = np.ones(16 * MIB, np.uint8)
                if LONG:
                    self.folder = tempfile.«TemporaryDirectory|mkdtemp»()  # @doubt
    """,
}


@pytest.mark.parametrize("is_risky", [True, False])
@pytest.mark.parametrize("name", RELIANCES)
def test_what_relies_on_a_variable_without_holding_it_is_to_be_checked(harness, name, is_risky):
    body = re.sub("«(.*)\\|(.*)»", r"\1" if is_risky else r"\2", textwrap.dedent(RELIANCES[name]))
    report = profile(harness, PRELUDE + body + DEAD)
    (finding,) = (f for f in report["findings"] if f["held_by"] == "raw")
    assert [doubt["line"] for doubt in finding["doubts"]] == [report.lines["doubt"]] * is_risky


@pytest.mark.parametrize("other", ["np.load('saved.npz')", "{'x': 1, 'y': 1}"])
def test_an_entry_is_set_only_in_what_is_surely_a_dictionary(harness, other):
    body = f"""
        data = dict(x=np.ones(16 * MIB, np.uint8), y=1)
        if LONG:
            data = {other}
        print(data["x"].sum())
        large = np.ones(32 * MIB, np.uint8)
        print(data["y"])
    """
    report = profile(harness, PRELUDE + textwrap.dedent(body))
    assert codes(report.planned) == ([] if "load" in other else ['data["x"] = None'])


@pytest.mark.parametrize("rare", ["work(np.load('saved.npz'))", "pass"])
def test_nor_in_what_a_caller_that_did_not_run_passes(harness, rare):
    body = f"""
        def work(data):
            print(data["x"].sum())
            print(np.ones(32 * MIB, np.uint8).sum())
            print(data["y"])

        work(dict(x=np.ones(16 * MIB, np.uint8), y=1))
        if LONG:
            {rare}
    """
    report = profile(harness, PRELUDE + textwrap.dedent(body))
    assert codes(report.planned) == ([] if "load" in rare else ['data["x"] = None'])


def test_a_global_stays_for_the_prompt_that_follows_the_script(harness):
    script = harness.write("program.py", PRELUDE + LOAD + DEAD)
    report = harness.profile(sys.executable, script, env={**AMPLE_TIME, "PYTHONINSPECT": "1"})
    assert report.planned == []


def test_a_patch_is_for_the_file_that_a_link_leads_to(harness):
    script = harness.write("program.py", PRELUDE + LOAD + DEAD)
    link = harness.folder / "link.py"
    link.symlink_to(script)
    report = harness.profile(sys.executable, link, env=AMPLE_TIME)
    assert "\n+++ b/program.py\n" in report["patch"]
    assert "\n+del raw\n" in report["patch"]


def test_a_raw_frame_of_pandas_is_deleted_unless_its_columns_are_shared(harness):
    report, peak = plan_and_outcome(
        harness,
        """
        import pandas as pd

        def load():
            rows = np.arange(MIB)
            return pd.DataFrame({"user": rows % 1000, "price": rows * 0.5, "count": rows % 7})

        raw = load()
        kept = load()
        renamed = kept.rename(columns={"price": "cost"})
        users = pd.DataFrame({"user": np.arange(1000), **dict.fromkeys("abcdef", 1.0)})
        clean = raw[raw["count"] > 0]
        merged = clean.merge(users, on="user")
        print(merged.price.sum(), renamed.cost.sum())
        """,
    )
    assert codes(report.planned) == ["del raw"]
    assert report.host["peak_bytes"] - report.host["planned_peak_bytes"] == pytest.approx(
        24 * MIB, abs=MIB
    )
    assert peak == pytest.approx(report.host["planned_peak_bytes"], abs=3 * MIB)


POLARS = """
    import polars as pl

    def load():
        frame = pl.select(**{name: pl.int_range(2 * MIB) * 3 for name in "abcd"})
        return frame

    raw = load()
    kept = load()
    wide = kept.with_columns(e=pl.lit(1))
    clean = raw.filter(pl.col("a") % 2 == 0)
    longer = pl.concat([load(), load()], rechunk=False)
    print(longer["a"].sum(), clean["a"].sum(), wide["a"].sum())
"""
ARROW = """
    import pyarrow as pa, pyarrow.compute as pc

    def load(rows):
        return pa.table({name: pa.repeat(3, rows) for name in "abcd"})

    raw = load(2 * MIB)
    kept = load(2 * MIB)
    wide = kept.rename_columns(list("efgh"))
    clean = raw.take(np.arange(MIB))
    longer = pa.concat_tables([load(2 * MIB), load(2 * MIB)])
    print(pc.sum(longer["a"]), pc.sum(clean["a"]), pc.sum(wide["e"]))
"""


@pytest.mark.parametrize("body", [POLARS, ARROW], ids=["polars", "arrow"])
def test_columns_in_a_librarys_allocator_give_an_estimate(harness, body):
    report, peak = plan_and_outcome(harness, body)
    assert codes(report.planned) == ["del raw"]
    assert report.planned[0]["estimated"] and report["plan"][0]["estimated"]
    assert " → ~" in report.result.stderr
    raw_bytes = 4 * 2 * MIB * 8
    for after in (report.host["planned_peak_bytes"], peak):
        assert report.host["peak_bytes"] - after == pytest.approx(raw_bytes, rel=0.5)
