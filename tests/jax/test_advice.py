"""JAX's findings, their near misses, and whether their edits do as they say."""

import pytest

from support.forms import assert_forms_agree
from support.harness import MIB, ROOT
from support.patches import patched


def test_the_list_of_old_parameters_is_named_and_the_plan_comes_true(each_harness):
    example = ROOT / "examples" / "descent.py"
    report = each_harness.run(example)
    (finding,) = report.planned
    assert (finding["pattern"], finding["held_by"]) == ("growth", "history")
    assert finding["bytes_per_s"] > 0
    held = [row["bytes"] for row in report.space["at_peak"] if row["held_by"].startswith("history")]
    assert sum(held) >= 112 * MIB
    scratch = report.space["peak_bytes"] - int(124.5 * MIB)
    assert 0 <= scratch < 5 * MIB
    planned = report.space["planned_peak_bytes"]
    assert planned == pytest.approx(8.5 * MIB + scratch, abs=1024)
    mended = each_harness.run(
        each_harness.write("mended.py", patched(each_harness, report)[example])
    )
    assert mended.space["peak_bytes"] == pytest.approx(planned, rel=0.05)
    assert mended.result.stdout == report.result.stdout
    assert mended.planned == []


def test_a_list_whose_arrays_are_used_later_stays(harness):
    report = harness.jax("""
        def main():
            state, history = mib(1), []
            for _ in range(24):
                state = state * 2
                history.append(state)
            print(sum(old.sum() for old in history))

        main()
    """)
    assert [f["advice"] for f in report.own_findings if f["edit"]] == []


def test_a_list_that_is_passed_to_a_function_is_still_one_list(harness):
    report = harness.jax("""
        def latest(states):
            return (states[-1] + 1).sum()

        def main():
            state, history = mib(1), []
            for _ in range(24):
                state = (state * 2).block_until_ready()
                history.append(state)  # @store
            print(latest(history))

        main()
    """)
    (finding,) = (f for f in report.planned if f["held_by"] == "history")
    assert finding["change_at"]["line"] == report.lines["store"]
    assert "store here only what line" in finding["advice"]
    assert report.space["planned_peak_bytes"] < 4 * MIB < 24 * MIB <= report.space["peak_bytes"]


def test_an_array_that_is_finished_with_is_deleted_unless_numpy_has_it(each_harness):
    report = each_harness.jax("""
        def main():
            raw, lent, asked = mib(8), mib(4) + 1, mib(2)
            view = np.asarray(lent)
            total = raw.sum() + lent.sum() + asked.sum()
            large = jnp.ones(16 * MIB, jnp.int8)
            print(total, large[0], view[0, 0], asked.shape)

        main()
    """)
    assert [(f["pattern"], f["edit"]["code"]) for f in report.planned] == [
        ("late_deallocation", "del raw")
    ]
    source = patched(each_harness, report)[each_harness.folder / "program.py"]
    mended = each_harness.run(each_harness.write("mended.py", source))
    assert mended.space["peak_bytes"] == report.space["planned_peak_bytes"]
    assert mended.result.stdout == report.result.stdout


DONATION = """
    dropped = jax.jit(lambda state, fixed: state * 2 + fixed)  # @dropped
    aliased = jax.jit(lambda state: state * 3)
    listed = jax.jit(lambda state: state * 4)
    twice = jax.jit(lambda a, b: a * b)
    lent = jax.jit(lambda state: state * 5)
    reshaped = jax.jit(lambda state: jnp.tile(state, 2))
    called_elsewhere = jax.jit(lambda state: state * 6)
    already = jax.jit(lambda state: state * 7, donate_argnums=0)

    def main():
        fixed, state = mib(8), mib(8) + 1
        for _ in range(4):
            state = dropped(state, fixed)
        del fixed
        first = state
        for _ in range(4):
            state = aliased(state)
        print(first.sum())
        del first
        for i in range(4):
            kept = [state] if i == 2 else []
            state = listed(state)
            print(len(kept))
        for _ in range(4):
            state = twice(state, state)
        for _ in range(4):
            view = np.asarray(state)
            state = lent(state)
        del view
        for _ in range(4):
            state = called_elsewhere(state)
            state = already(state)
        if state is None:
            print(called_elsewhere(state) + state)
        state = state[:256]
        for _ in range(2):
            state = reshaped(state)
        print(state.sum())

    main()
"""


def test_only_an_argument_that_nothing_else_holds_is_to_be_donated(each_harness):
    report = each_harness.jax(DONATION)
    finding = report.one("undonated_argument")
    assert finding["change_at"]["line"] == report.lines["dropped"]
    assert finding["edit"]["code"] == "donate_argnums=0"


def test_a_donation_gives_the_peak_of_the_plan(harness):
    source = """
        @jax.jit
        def step(weights, rate):
            return weights * rate

        def main():
            weights = jnp.ones((2048, 1024))
            for _ in range(5):
                weights = step(weights, 0.5)
            print(weights[0, 0])

        main()
    """
    report = harness.jax(source)
    finding = report.one("undonated_argument")
    assert (report.planned, report.space["peak_bytes"] // MIB) == ([finding], 16)
    assert_forms_agree(harness, report)
    edited = patched(harness, report)[harness.folder / "program.py"]
    mended = harness.run(harness.write("mended.py", edited))
    assert mended.space["peak_bytes"] == pytest.approx(8 * MIB, abs=1024)
    assert report.space["planned_peak_bytes"] == pytest.approx(8 * MIB, abs=1024)
    assert (mended.result.stdout, mended.own_findings) == (report.result.stdout, [])


def test_recompilation_is_told_by_line_with_its_time_and_reason(each_harness):
    report = each_harness.jax("""
        work = jax.jit(lambda a: jnp.sort(jnp.sin(a)).sum())
        steady = jax.jit(lambda a, rate: a * rate)
        fixed = jnp.ones(8)
        spent = 0
        for size in range(10, 16):
            batch = np.ones(size, np.float32)
            start = time.perf_counter()
            work(batch)  # @shapes
            spent += time.perf_counter() - start
            jax.jit(lambda a: a + size)(fixed)  # @anew
            steady(fixed, size / 10)
        print(spent)
    """)
    found = {f["change_at"]["line"]: f for f in report.all("recompilation")}
    assert sorted(found) == [report.lines["shapes"], report.lines["anew"]]
    shapes, anew = found[report.lines["shapes"]], found[report.lines["anew"]]
    assert shapes["count"] == anew["count"] == 6
    assert shapes["compile_s"] == pytest.approx(float(report.result.stdout), rel=0.3)
    assert "from ndarray[14] to ndarray[15]" in shapes["advice"]
    assert "made anew" in anew["advice"]


def test_shapes_that_were_not_seen_are_not_said_to_stay_the_same(harness):
    report = harness.jax("arrays = [jnp.array(np.ones((size, 9))) for size in range(2, 9)]")
    assert "stay the same" not in report.one("recompilation")["advice"]


def test_lines_that_leave_no_event_stop_a_donation_or_are_pointed_out(harness):
    report = harness.jax("""
        looked_at = jax.jit(lambda p: p * 2)
        stored = jax.jit(lambda p: p * 3)
        saved = jax.jit(lambda p: p * 4)  # @saved
        mixed = jax.jit(lambda p, *, opt: (p * 5, opt + 1), donate_argnames="opt")  # @mixed

        def make(rate):
            return jax.jit(lambda p: p * rate)

        def main():
            made, p, opt = make(6), mib(8) + 1, mib(1) + 1
            for _ in range(4):
                p, where = looked_at(p), p.devices()
            for i in range(4):
                p = stored(p)
                if i == 9:
                    best = {"p": p}
                if i == 99:
                    print(best)
            for i in range(4):
                p = saved(p)
                if i == 9:
                    np.save("p", p)  # @doubt
            for _ in range(4):
                p = made(p)
            if opt is None:
                print(made(p) - p)
            for _ in range(4):
                p, opt = mixed(p, opt=opt)

        main()
    """)
    found = {f["change_at"]["line"]: f for f in report.all("undonated_argument")}
    assert sorted(found) == [report.lines["saved"], report.lines["mixed"]]
    assert f":{report.lines['doubt']}, which names" in found[report.lines["saved"]]["advice"]
    assert found[report.lines["saved"]]["safety"] == "check"
    assert found[report.lines["mixed"]]["edit"]["code"] == "donate_argnums=0"


def test_a_line_that_takes_a_containers_owner_is_pointed_out(harness):
    report = harness.jax("""
        class Log:
            def __init__(self):
                self.states = []

        log, x = Log(), mib(4)
        for _ in range(8):
            x = x * 2
            log.states.append(x)
        print(len(jax.tree.leaves(vars(log))))  # @whole
    """)
    (finding,) = (f for f in report.own_findings if f["held_by"] == "states")
    assert f"program.py:{report.lines['whole']}, which takes all of log." in finding["advice"]
    assert (finding["safety"], report.planned) == ("check", [])


def test_setting_a_model_up_is_neither_growth_nor_recompilation(harness):
    report = harness.jax("""
        import optax, flax.linen as nn
        model = nn.Sequential([nn.Dense(size) for size in (512, 256, 128, 64, 10)])
        params = model.init(jax.random.key(0), jnp.ones((1, 784)))
        half = jax.tree.map(lambda p: p.astype(jnp.bfloat16), params)
        state = optax.adam(1e-3).init(params)
    """)
    assert not {"growth", "recompilation"} & {f["pattern"] for f in report.own_findings}


OTHER_HOLDERS = """
    import sys
    LONG = len(sys.argv) > 1
    for_caller = jax.jit(lambda p: p + 1)  # @for_caller
    for_helper = jax.jit(lambda p: p + 2)  # @for_helper
    for_branch = jax.jit(lambda p: p + 3)  # @for_branch
    for_method = jax.jit(lambda p: p + 4)  # @for_method
    for_source = jax.jit(lambda p: p + 5)  # @for_source
    for_tie = jax.jit(lambda p: jax.tree.map(jnp.negative, p))  # @for_tie
    for_target = jax.jit(lambda p, target: (p + 7, target + 7))  # @for_target
    alone = jax.jit(lambda p: p + 6)  # @alone
    KEPT = {}

    def train(p):
        for _ in range(4):
            p = for_caller(p)
        return p

    def note(step, p):
        if step > 9:
            KEPT["best"] = p  # @helper
        return float(p.sum())

    def with_helper():
        p = mib(8) + 1
        for step in range(4):
            p = for_helper(p)
            note(step, p)

    def with_branch():
        p = mib(8) + 1
        if LONG:
            first = p  # @branch
        for _ in range(4):
            p = for_branch(p)
        if LONG:
            print(first)

    def with_source():
        p = mib(8) + 1
        if LONG:
            p = KEPT["start"]  # @source
        for _ in range(4):
            p = for_source(p)

    def with_tie():
        p = {"embed": mib(4) + 1, "head": mib(4) + 2}
        if LONG:
            p["head"] = p["embed"]  # @tie
        for _ in range(4):
            p = for_tie(p)

    def with_target():
        p, target = mib(4) + 1, mib(4) + 2
        for step in range(4):
            p, target = for_target(p, target)
            if step > 9:
                target = p  # @target

    class Trainer:
        def remember(self):
            self.best = self.weights  # @method

        def fit(self):
            self.weights = mib(8) + 1
            for step in range(4):
                self.weights = for_method(self.weights)
                if step > 9:
                    self.remember()

    def train_alone(p):
        for step in range(4):
            p = alone(p)
            if step > 9:
                print("step", step)
        return p

    train(mib(8) + 1)
    train_alone(mib(8) + 1)
    with_helper(), with_branch(), with_source(), with_tie(), with_target(), Trainer().fit()
    if LONG:
        start = mib(8) + 1
        print((train(start) - start).sum())  # @caller
"""


def test_a_donation_names_the_unseen_line_that_may_hold_its_argument(harness):
    report = harness.jax(OTHER_HOLDERS)
    found = {f["change_at"]["line"]: f for f in report.all("undonated_argument")}
    assert found[report.lines["alone"]]["safety"] == "safe"
    for holder in ("caller", "helper", "branch", "method", "source", "tie", "target"):
        finding = found[report.lines[f"for_{holder}"]]
        assert finding["safety"] == "check"
        assert f"Check program.py:{report.lines[holder]}," in finding["advice"]


def test_a_store_is_dropped_only_if_no_unseen_line_can_read_the_list(harness):
    report = harness.jax("""
        import sys

        def main(log):
            x, plain, read = mib(1), [], []
            shared = log["states"]
            for _ in range(12):
                x = x * 2
                plain.append(x)
                y = x + 1
                read.append(y)
                z = x + 2
                shared.append(z)
            if len(sys.argv) > 1:
                print(sum(read))  # @read

        main({"states": []})
    """)
    edits = [f for f in report.own_findings if f["edit"]]
    stores = {f["held_by"]: f for f in edits if f["edit"]["action"] == "drop_store"}
    assert stores["plain"] in report.planned
    assert f"Check program.py:{report.lines['read']}," in stores["read"]["advice"]
    assert [name for name, store in stores.items() if store["safety"] == "safe"] == ["plain"]


FORMS_OF_JIT = """
    import jax
    import jax.numpy as jnp

    @jax.jit
    def bare(weights):
        return weights * 2

    def plain(weights, rate):
        return weights * rate

    called = jax.jit(plain)
    again = jax.jit(lambda weights, other: (weights * 2, other * 2), donate_argnums=1)

    def main():
        weights, other = jnp.ones((2048, 1024)), jnp.ones((1024, 1024))
        for _ in range(3):
            weights = bare(weights)
            weights = called(weights, 0.5)
            weights, other = again(weights, other)
        print(weights[0, 0], other[0, 0])

    main()
"""


def test_a_donation_is_patched_into_each_form_of_jit(harness):
    script = harness.write("program.py", FORMS_OF_JIT)
    report = harness.run(script)
    text = patched(harness, report)[script]
    for line in (
        "import jax.numpy as jnp\nimport functools\n",
        "@functools.partial(jax.jit, donate_argnums=0)\n",
        "jax.jit(plain, donate_argnums=0)\n",
        "other * 2), donate_argnums=(0, 1))\n",
    ):
        assert line in text
    mended = harness.run(harness.write("mended.py", text))
    assert mended.result.stdout == report.result.stdout
    assert mended.space["peak_bytes"] == pytest.approx(12 * MIB, abs=1024)
