"""Donation is in the first plan of ordinary training loops, and the plan's peak comes true."""

import textwrap

import pytest

from support.harness import MIB, ROOT
from support.jax_fixtures import PRELUDE, JaxHarness
from support.patches import patched

LINEN = """
    import flax.linen as nn, optax
    from flax.training.train_state import TrainState

    @jax.jit
    def train_step(state, x):
        loss, grads = jax.value_and_grad(lambda p: (state.apply_fn(p, x) ** 2).mean())(state.params)
        return state.apply_gradients(grads=grads), loss

    def train_epoch(state, batches):
        losses = []
        for x in batches:
            state, loss = train_step(state, x)
            losses.append(loss)
        return state, np.mean(losses)

    def main():
        model = nn.Sequential([nn.Dense(1024), nn.relu, nn.Dense(512)])
        batches = [np.full((16, 512), i, np.float32) for i in range(3)]
        params = model.init(jax.random.key(0), batches[0])
        optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))
        state = TrainState.create(apply_fn=model.apply, params=params, tx=optimizer)
        for epoch in range(3):
            state, loss = train_epoch(state, batches)
            print(loss, float(model.apply(state.params, batches[1]).sum()))

    main()
"""
NNX = """
    import optax
    from flax import nnx

    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Linear(512, 1024, rngs=rngs), nnx.Linear(1024, 512, rngs=rngs))
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)

    @nnx.jit
    def train_step(model, optimizer, x):
        loss, grads = nnx.value_and_grad(lambda m: ((m(x) - x) ** 2).mean())(model)
        optimizer.update(model, grads)
        return loss

    x = jnp.ones((16, 512))
    for i in range(4):
        print(float(train_step(model, optimizer, x)))
"""


@pytest.mark.parametrize(
    ("version", "source", "code"),
    [("newest", LINEN, "donate_argnums=0"), ("older", NNX, "donate_argnums=(0, 1)")],
    ids=["linen", "nnx"],
)
def test_a_flax_loop_gets_donation_and_the_scratch_memory_is_foreseen(
    tmp_path, version, source, code
):
    harness = JaxHarness(tmp_path, version)
    report = harness.jax(source)
    assert [finding["edit"]["code"] for finding in report.planned] == [code]
    assert report["plan"][0]["estimated"]
    edited = patched(harness, report)[harness.folder / "program.py"]
    mended = harness.run(harness.write("mended.py", edited))
    assert mended.result.stdout == report.result.stdout
    state_bytes = 3 * 4 * MIB  # The parameters, and Adam's two moments.
    assert state_bytes + MIB < mended.space["peak_bytes"] < report.space["peak_bytes"] - 4 * MIB
    assert report.space["planned_peak_bytes"] == pytest.approx(mended.space["peak_bytes"], rel=0.01)


# Each function takes the first array from a variable. Only in the first three is that one dead.
FIRST_ARRAYS = """
    import sys
    LONG = len(sys.argv) > 1
    KEPT = []

    def compile_step():
        return jax.jit(lambda p: p + 1)  # @made

    for_unused = jax.jit(lambda p: p + 2)  # @unused
    for_rebound = jax.jit(lambda p: p + 3)  # @rebound
    for_read = jax.jit(lambda p: p + 4)  # @read
    for_handler = jax.jit(lambda p: p + 5)  # @handler
    for_closure = jax.jit(lambda p: p + 6)  # @closure
    for_swap = jax.jit(lambda p: p + 7)  # @swap
    for_stored = jax.jit(lambda p: p + 8)  # @stored

    def run(step, p):
        for _ in range(3):
            p = step(p)
        return p

    def loop_rebound(p):
        for _ in range(3):
            p = for_rebound(p)
        return p

    def loop_handler(p):
        for _ in range(3):
            p = for_handler(p)
        return p

    def made():
        run(compile_step(), mib(8) + 1)

    def unused():
        first = p = mib(8) + 1
        for _ in range(3):
            p = for_unused(p)

    def rebound():
        p = mib(8) + 1
        for _ in range(2):
            p = loop_rebound(p)

    def read():
        first = p = mib(8) + 1
        for _ in range(3):
            p = for_read(p)
        if LONG:
            print(first)

    def handler():
        p = mib(8) + 1
        try:
            p = loop_handler(p)
        except KeyboardInterrupt:
            print(p)

    def closure():
        first = p = mib(8) + 1
        show = lambda: print(first)
        for _ in range(3):
            p = for_closure(p)
        if LONG:
            show()

    def swap():
        p = mib(8) + 1
        for _ in range(3):
            old, p = p, for_swap(p)
            if LONG:
                print(old)

    def stored():
        first = mib(8) + 1
        p = jax.block_until_ready(first)
        if LONG:
            KEPT.append(first)  # @keeps
        for _ in range(3):
            p = for_stored(p)

    for function in (made, unused, rebound, read, handler, closure, swap, stored):
        function()
"""


def test_another_variable_allows_a_donation_only_if_it_is_dead(harness):
    report = harness.jax(FIRST_ARRAYS)
    marks = {line: mark for mark, line in report.lines.items()}
    found = {marks[f["change_at"]["line"]]: f for f in report.all("undonated_argument")}
    assert {name: finding["safety"] for name, finding in found.items()} == {
        "made": "safe",
        "unused": "safe",
        "rebound": "safe",
        "stored": "check",
    }
    assert f"Check program.py:{report.lines['keeps']}," in found["stored"]["advice"]


SCRATCH = """
    import runpy, sys

    def layers(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return (x**2).mean()

    def scanned(weights, x):
        return (jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0] ** 2).mean()

    def descend(loss):
        def step(weights, x):
            grads = jax.grad(loss)(weights, x)
            norm = sum((g**2).sum() for g in jax.tree.leaves(grads))
            return jax.tree.map(lambda w, g: w - g / norm, weights, grads)
        return step

    foresee = runpy.run_path(sys.argv[1])["donated_scratch"]
    shape = partial(jax.ShapeDtypeStruct, dtype="float32")
    x = shape((64, 512))
    for loss, weights in (layers, [shape((512, 512))] * 4), (scanned, shape((4, 512, 512))):
        plain, donating = (
            jax.jit(descend(loss), donate_argnums=donated).lower(weights, x).compile()
            for donated in ((), 0)
        )
        print(foresee(plain.runtime_executable()), donating.memory_analysis().temp_size_in_bytes)
"""


def test_the_scratch_memory_of_a_donation_is_what_xla_compiles(each_harness):
    script = each_harness.write("scratch.py", PRELUDE + textwrap.dedent(SCRATCH))
    lines = each_harness.plain(script, ROOT / "src/probes/jax/runtime/describe.py").splitlines()
    assert len(lines) == 2
    for line in lines:
        foreseen, compiled = map(int, line.split())
        assert compiled >= 4 * MIB  # All four gradients are needed for their norm.
        assert foreseen == pytest.approx(compiled, rel=0.05)
