"""Lines that keep nothing in a short run, but would keep or read an array in a longer one."""

HELPERS = """
    from types import SimpleNamespace

    KEPT = {}

    class Stopper:
        def __call__(self, step, given):
            if step > 9:
                self.best = given  # @called_object

        def see(self, step, given):
            if step > 9:
                self.best, self.at = given, step  # @pair

        def snapshot(self, step, given):
            if step > 9:
                self.best = given.copy()  # @copy

        def measure(self, step, given):
            self.size = float(given.sum())

    def keep(given, step):
        if step > 9:
            KEPT["best"] = given  # @hook

    def better(best, given, step):
        if step > 9:
            return given  # @returned
        return best

    def log(step, **values):
        if step > 9:
            KEPT.update(values)  # @keywords

    def through_a_local(step, given):
        mine = given
        if step > 9:
            KEPT["last"] = mine  # @local

    keep_at_once = lambda given, step: step > 9 and KEPT.update(last=given)  # @lambda

    def keep_a_part(step, state):
        if step > 9:
            KEPT["best"] = state.params  # @attribute

    def loss_of(given, step):
        return given.sum()

    evaluate, gradient_of = jax.jit(loss_of), jax.grad(loss_of)
"""
LOOP = """
    step_{0} = jax.jit(lambda p: p + {1})  # @step_{0}
    def with_{0}(hook, kind):
        stopper, best, start = Stopper(), (-9, None), mib(8).astype(jnp.int32)
        p = {2}
        for step in range(4):
            p = step_{0}(p)
            {3}
        return best
    with_{0}(keep, "float32")
"""
# What the loop does after each step. The line of the same mark is the one to check.
KEEPERS = {
    "called_object": "stopper(step, p)",
    "pair": "stopper.see(step, p)",
    "copy": "stopper.snapshot(step, p)",
    "hook": "hook(p, step)",
    "returned": "best = better(best, p, step)",
    "keywords": "log(step, params=p)",
    "local": "through_a_local(step, p)",
    "lambda": "keep_at_once(p, step)",
    "attribute": "keep_a_part(step, SimpleNamespace(params=p))",
    "same_leaves": "if step == 3: best = jax.tree.map(lambda a: a, p)  # @same_leaves",
}
HARMLESS = {
    "measured": "stopper.measure(step, p)",
    "evaluated": "best = evaluate(p, step)",
    "reduced": "best = min(0, float(jnp.min(p)))",
    "dead_alias": "mine = p; evaluate(mine, step)",
    "new_leaves": "best = jax.tree.map(lambda a: a / 2, p)",
    "rarely_evaluated": "if step > 9: best = evaluate(p, step), p.shape",
}


def test_a_donation_is_safe_only_if_no_call_of_the_loop_may_keep_the_array(harness):
    lines = KEEPERS | HARMLESS | {"least": "best = min(best, (-step, p))"}
    loops = [
        LOOP.format(name, number, "mib(8) + 1", line)
        for number, (name, line) in enumerate(lines.items(), 1)
    ]
    loops.append(LOOP.format("same_type", 99, "start.astype(kind)  # @same_type", "pass"))
    report = harness.jax(HELPERS + "".join(loops))
    by_line = {f["change_at"]["line"]: f for f in report.all("undonated_argument")}
    found = {name: by_line.get(report.lines[f"step_{name}"]) for name in [*lines, "same_type"]}
    for name in [*KEEPERS, "same_type"]:
        assert found[name]["safety"] == "check", name
        assert report.lines[name] in [doubt["line"] for doubt in found[name]["doubts"]], name
    assert [found[name]["safety"] for name in HARMLESS] == ["safe"] * len(HARMLESS)
    assert found["least"] is None


def test_a_container_that_is_computed_from_itself_keeps_its_store(harness):
    report = harness.jax("""
        def main():
            x, states, halved, emptied = mib(1), {0: mib(1)}, [], []
            for i in range(12):
                states[i + 1] = states[i] * 2  # @states
                x = x + 1
                halved.append(x)
                y = x + 1
                emptied.append(y)
                if i > 99:
                    halved = [old / 2 for old in halved]  # @halved
                    emptied = []

        main()
    """)
    edits = [f for f in report.own_findings if f["edit"]]
    stores = {f["held_by"]: f for f in edits if f["edit"]["action"] == "drop_store"}
    assert [name for name, store in stores.items() if store["safety"] == "safe"] == ["emptied"]
    for name in ("states", "halved"):
        assert f"Check program.py:{report.lines[name]}," in stores[name]["advice"]
