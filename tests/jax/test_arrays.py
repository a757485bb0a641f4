"""What is alive in JAX's spaces, held against JAX's own accounts and against arithmetic."""

import json

import pytest

from support.harness import MIB, PROGRAMS
from support.jax_fixtures import JaxHarness

COUNTED = f"""
import json, sys
sys.path.insert(0, {str(PROGRAMS)!r})
from jax_counts import count, print_counts
"""


def agree_at_each_count(harness, report):
    """Each count was taken in the middle of a pause."""
    counts = json.loads(report.result.stdout.splitlines()[-1])
    (start,) = (
        space["peak_s"] - counts["marked"] for space in report["spaces"] if space["name"] == "host"
    )
    for count in counts["counts"]:
        printed = harness.peakline("report", "--json", "--at", start + count["time"], report.folder)
        spaces = json.loads(printed.stdout)["spaces"]
        found = {s["name"]: s["at_bytes"] for s in spaces if s["at_bytes"] and s["name"] != "host"}
        assert found == count["live_arrays"], count["label"]
        assert sum(found.values()) == count["profile"], count["label"]
    return len(counts["counts"])


def test_live_bytes_are_jaxs_own_at_each_step_of_training(each_harness):
    report = each_harness.jax(f"""{COUNTED}
def loss_of(layers, x):
    for weights, bias in layers:
        x = jnp.tanh(x @ weights + bias)
    return (x**2).mean()

@partial(jax.jit, donate_argnums=1)
def step(layers, momenta, x):
    loss, slopes = jax.value_and_grad(loss_of)(layers, x)
    momenta = jax.tree.map(lambda m, g: 0.9 * m + g, momenta, slopes)
    return jax.tree.map(lambda p, m: p - m / 100, layers, momenta), momenta, loss

key = jax.random.key(0)
layers = [(jax.random.normal(key, (256, 256)), jnp.zeros(256, jnp.bfloat16)) for _ in range(3)]
momenta, kept = jax.tree.map(jnp.zeros_like, layers), []
for i in range(6):
    key, part = jax.random.split(key)
    batch = np.ones((32, 256), np.float32) if i % 2 else jax.random.normal(part, (32, 256))
    layers, momenta, loss = step(layers, momenta, batch)
    kept += [loss, layers[0][0]][: 1 + i % 2]
    count(i)
print_counts()
""")
    assert agree_at_each_count(each_harness, report) == 6
    assert "JAX" not in report.notes


def test_shards_copies_and_transformations_are_counted_as_jax_counts_them(each_harness):
    body = f"""{COUNTED}
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()), ("rows",))
split = mib(8, NamedSharding(mesh, P("rows")))
whole = mib(1, NamedSharding(mesh, P()))
count("put")
shards = [shard.data for shard in split.addressable_shards]
same = jax.device_put(shards[1], jax.devices()[1])
count("shared")
moved = jax.device_put(shards[0], jax.devices()[3])
doubled = jax.jit(lambda a: a * 2)(split)
count("moved")
del split, same
shards = shards[2:]
count("two shards left")
joined = jax.make_array_from_single_device_arrays(
    (2048, 1024), doubled.sharding, [jax.device_put(mib(2), one) for one in jax.devices()])
gathered = jax.device_put(doubled, NamedSharding(mesh, P()))
count("joined")
doubled.delete()
donated = jax.jit(lambda a: a + 1, donate_argnums=0)(joined)
count("donated")
small = jnp.arange(4096.0).reshape(4, 1024)
results = [jax.vmap(jnp.sin)(small), jax.grad(lambda a: jnp.cos(a).sum())(small), small.T]
results += [jax.lax.scan(lambda c, x: (c + x, c), small[0], small), jnp.array(small)]
results += [jax.jit(jnp.exp).lower(small).compile()(small), jax.pmap(jnp.negative)(small)]
count("transformed")
print_counts()
"""
    assert agree_at_each_count(each_harness, each_harness.jax(body, devices=4)) == 7


def test_each_array_has_its_form_sharding_line_and_holder(each_harness):
    body = """
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

        class Model:
            def __init__(self):
                self.layers = [{"w": jnp.ones((512, 2048), jnp.bfloat16)}]  # @attribute

        def main():
            model = Model()
            split = mib(8, NamedSharding(Mesh(jax.devices(), ("rows",)), P("rows")))  # @split
            last = jnp.zeros(6 * MIB, jnp.int8)  # @last

        main()
    """
    report = each_harness.jax(body, devices=2)
    assert report.spaces["jax:cpu:1"]["peak_bytes"] == 4 * MIB
    rows = report.by_mark(r for r in report.spaces["jax:cpu:0"]["at_peak"] if r["bytes"] > 64)
    found = {
        mark: (row["held_by"], *(row["tensors"][0][k] for k in ("bytes", "dtype", "shape")))
        for mark, (row,) in rows.items()
    }
    assert found == {
        "attribute": ('model.layers[0]["w"]', 2 * MIB, "bfloat16", [512, 2048]),
        "split": ("split", 4 * MIB, "float32", [2048, 1024]),
        "last": ("the operator that is running", 6 * MIB, "int8", [6 * MIB]),
    }
    assert rows["split"][0]["tensors"][0]["sharding"] == "P('rows') over 2 devices"


@pytest.mark.parametrize("donated", ["()", "0"])
def test_a_calls_peak_is_that_of_xlas_analysis(each_harness, donated):
    """The last call stays in C++, and has another shape than the one before it."""
    report = each_harness.jax(f"""
        work = jax.jit(lambda a, b: jnp.tanh(a @ b) @ b + jnp.sort(a), donate_argnums={donated})
        b = mib(4)
        work(mib(8), b).block_until_ready()
        work(mib(1), b).block_until_ready()
        ballast = mib(2)
        work(mib(8), b).block_until_ready()
        stats = work.lower(mib(8), b).compile().memory_analysis()
        assert stats.temp_size_in_bytes >= 8 * MIB
        print(stats.argument_size_in_bytes + stats.output_size_in_bytes
              + stats.temp_size_in_bytes - stats.alias_size_in_bytes)
    """)
    assert report.space["peak_bytes"] == int(report.result.stdout) + 2 * MIB


def test_threads_and_a_forked_child_leave_the_account_right(harness):
    report = harness.jax(f"""{COUNTED}
import os, warnings
from concurrent.futures import ThreadPoolExecutor
double = jax.jit(lambda a: a * 2)

def work(seed):
    a = jnp.full(1000 + seed % 2, seed)
    for _ in range(300):
        a = double(a) - a
    return a

results = list(ThreadPoolExecutor(4).map(work, range(8)))
assert [int(a[0]) for a in results] == list(range(8))
warnings.simplefilter("ignore")
if not os.fork():
    del results
    os._exit(3)
assert os.wait()[1] == 3 << 8
count("after")
print_counts()
""")
    report["spaces"] = [s for s in report["spaces"] if s["pid"] == report["processes"][0]["pid"]]
    assert agree_at_each_count(harness, report) == 1


def test_a_failed_allocation_is_shown_with_what_was_alive(each_harness):
    body = """
        kept = mib(4)  # @kept
        jnp.ones(1 << 48, jnp.int8).block_until_ready()  # @asks
    """
    report = each_harness.jax(body, status=1)
    (failure,) = (f for f in report["failures"] if f["space"] == "jax:cpu:0")
    assert (failure["bytes"], failure["asked_at"]["line"]) == (1 << 48, report.lines["asks"])
    assert failure["alive_bytes"] // MIB == 4
    assert "Out of memory" in report.result.stderr
    assert report.own_findings == []


def test_flax_and_optax_train_as_they_do_alone(tmp_path):
    """Flax's nnx imports JAX's private names, so it is tried in a pair of versions that match."""
    harness = JaxHarness(tmp_path, "older")
    report = harness.jax(f"""{COUNTED}
import optax
from flax import nnx

rngs = nnx.Rngs(0)
model = nnx.Sequential(nnx.Linear(64, 512, rngs=rngs), nnx.gelu, nnx.Linear(512, 1, rngs=rngs))
optimizer = nnx.Optimizer(model, optax.adamw(1e-3), wrt=nnx.Param)

@nnx.jit
def step(model, optimizer, x):
    loss, slopes = nnx.value_and_grad(lambda model: ((model(x) - 1) ** 2).mean())(model)
    optimizer.update(model, slopes)
    return loss

losses = [float(step(model, optimizer, jnp.ones((128, 64)) * i)) for i in range(20)]
print(losses)
count("trained")
print_counts()
""")
    assert agree_at_each_count(harness, report) == 1
    assert report.result.stdout.splitlines()[0] == harness.plain("program.py").splitlines()[0]
    assert [finding["pattern"] for finding in report.own_findings] == ["undonated_argument"]


def test_static_values_choose_the_executable_and_closed_over_arrays_count_once(each_harness):
    report = each_harness.jax("""
        import inspect
        table = mib(16) + 1

        @partial(jax.jit, static_argnums=0)
        def look(share):
            return jnp.sort(table[: int(4096 * share)] * 2)[7, 7]

        look(float("1")), look(float("0.01"))
        ballast, litter = mib(16), [i / 2 for i in range(50)]
        look(float("1")).block_until_ready()
        print(look.lower(1.0).compile().memory_analysis().temp_size_in_bytes)
        inspect.signature(table.block_until_ready)
    """)
    scratch = int(report.result.stdout)
    assert report.space["peak_bytes"] == pytest.approx(32 * MIB + scratch, abs=64)
